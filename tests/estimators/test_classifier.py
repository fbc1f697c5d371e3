import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB

from skbn import BNClassifier

EDGES = [("a", "c"), ("b", "c"), ("c", "d"), ("a", "d")]


def random_table(rng, n_rows, missing):
    X = pd.DataFrame(rng.integers([2, 3, 2, 4], size=(n_rows, 4)), columns=list("abcd"))
    return X.mask(rng.random(X.shape) < missing), rng.choice(["x", "y", "z"], n_rows)


def enumerated_joint(network):
    """Every complete row, and its probability as a product of table entries."""
    grid = pd.DataFrame(itertools.product(*map(range, [2, 3, 2, 4])), columns=list("abcd"))
    joint = np.ones(len(grid))
    for node in grid:
        parents = list(network.parents[node])
        table = network.table(node).to_numpy()
        table = table.reshape([len(network.states[name]) for name in [*parents, node]])
        joint *= table[tuple(grid[[*parents, node]].to_numpy().T)]
    return grid.to_numpy(), joint


@pytest.mark.parametrize(
    "structure", [EDGES, "tree", "search", {"x": EDGES, "y": [], "z": EDGES[:1]}]
)
@pytest.mark.parametrize("seed", range(3))
def test_predictions_match_enumeration(structure, seed):
    X, y = random_table(np.random.default_rng(seed), 120, missing=0.4)
    classifier = BNClassifier(structure).fit(X, y)
    cells = X.to_numpy()[:, None, :]
    joint = []
    for label, prior in zip(classifier.classes_, classifier.class_prior_, strict=True):
        grid, chances = enumerated_joint(classifier.networks_[label])
        joint.append(prior * (((cells == grid) | np.isnan(cells)).all(axis=2) @ chances))
    joint = np.transpose(joint)
    posterior = joint / joint.sum(axis=1, keepdims=True)
    close = {"rtol": 0, "atol": 1e-10}
    np.testing.assert_allclose(classifier.predict_proba(X), posterior, **close)
    np.testing.assert_allclose(classifier.predict_joint_log_proba(X), np.log(joint), **close)
    np.testing.assert_allclose(classifier.score_samples(X), np.log(joint.sum(axis=1)), **close)


def test_naive_equals_categorical_nb():
    X, y = random_table(np.random.default_rng(0), 200, missing=0)
    ours, theirs = BNClassifier("naive", alpha=1).fit(X, y), CategoricalNB(alpha=1).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    assert ours.n_iter_ == 1


def test_every_observed_cell_counts_when_no_row_is_complete():
    X = [[1, None], [1, None], [0, None], [None, 1], [None, 0]]
    network = BNClassifier("naive", alpha=0).fit(X, ["x"] * 5).networks_["x"]
    np.testing.assert_allclose(network.table(0), [[1 / 3, 2 / 3]])
    np.testing.assert_allclose(network.table(1), [[1 / 2, 1 / 2]])


@pytest.mark.parametrize("structure", ["auto", "tree"])
def test_the_prior_answers_a_blank_row_and_changes_without_a_refit(structure, patients):
    X, y = patients
    classifier, blank = BNClassifier(structure, random_state=0).fit(X, y), X[:1].map(lambda _: None)
    shares = [np.mean(y == "ill"), np.mean(y == "well")]
    np.testing.assert_allclose(classifier.predict_proba(blank), [shares])
    likelihood = classifier.predict_proba(X) / shares
    for prior, share in [("uniform", 0.5), ([1, 3], 0.25), ({"well": 9, "ill": 1}, 0.1)]:
        expected = likelihood * [share, 1 - share]
        probabilities = classifier.set_params(class_prior=prior).predict_proba(X)
        np.testing.assert_allclose(probabilities, expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("prior", ["flat", [1], [-1, 2], [0, 0], {"ill": 1}, [np.nan, 1]])
def test_bad_priors(prior, patients):
    with pytest.raises(ValueError, match="class_prior must be"):
        BNClassifier("naive", class_prior=prior).fit(*patients)


@pytest.mark.parametrize("structure", ["auto", "tree", "search"])
def test_units_do_not_matter(structure, patients):
    X, y = patients
    scaled = X.assign(level=X["level"] * 1e6)
    answers = [
        BNClassifier(structure, random_state=0).fit(Z, y).predict_proba(Z) for Z in (X, scaled)
    ]
    np.testing.assert_allclose(*answers, atol=1e-6)


@pytest.mark.parametrize(
    "y",
    [
        ["a", "b", None, None],
        [3, 5, np.nan, np.nan],
        np.array([3, 5, np.nan, np.nan]),
        np.ma.array([3, 5, 5, 5], mask=[0, 0, 1, 1]),
        pd.Series([3, 5, None, None], dtype="Int64"),
        pd.Series([False, True, None, None], dtype="boolean"),
        pd.Categorical(["a", "b", None, None]),
    ],
)
def test_unlabelled_rows_join_the_fit(y):
    X = pd.DataFrame({"marker": [0, 1, 0, 1], "only_unlabelled": [None, None, "p", "q"]})
    classifier = BNClassifier("naive", alpha=0.1).fit(X, y)
    assert classifier.predict(X.assign(marker=[0, 1, None, None])).tolist() == [y[0], y[1]] * 2
    assert classifier.score(X, y) == 1


@pytest.mark.parametrize(
    ("y", "message"),
    [([None, None], "no label"), (["a", 1], "only text or only numbers"), ([0], "2 rows.*has 1")],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        BNClassifier("naive").fit([[0], [1]], y)


def test_a_target_node_gives_one_network(patients):
    X, y = patients
    edges = [("site", "health"), ("health", "TP53"), ("health", "level")]
    classifier = BNClassifier(edges, target="health").fit(X, y)
    expected = classifier.network_.marginals(X)["health"]
    np.testing.assert_allclose(classifier.predict_proba(X), expected, atol=1e-10)


def test_an_impossible_row_is_named():
    X = pd.DataFrame({"a": [0, 1], "b": [0, 1]})
    classifier = BNClassifier("naive", alpha=0).fit(X, ["x", "y"])
    rows = pd.concat([X.iloc[[0] * 9000], pd.DataFrame({"a": 0, "b": 1}, ["odd one"])])
    assert classifier.score_samples(rows)[-1] == -np.inf
    for method in ("predict", "predict_proba", "explain", "value_of_information"):
        with pytest.raises(ValueError, match="'odd one' has probability zero"):
            getattr(classifier, method)(rows)


def test_explanations_are_labelled_and_add_up_without_edges(patients):
    X, y = patients
    classifier = BNClassifier("naive").fit(X, y)
    explanation = classifier.explain(X.iloc[:, ::-1])
    calls = explanation.calls
    np.testing.assert_array_equal(calls["called"], classifier.predict(X))
    total = explanation.effects.sum(axis=1) + calls["prior_log_odds"]
    np.testing.assert_allclose(total, calls["log_odds"])
    pd.testing.assert_frame_equal(explanation.effects.isna(), X.isna())
    assert explanation.unmeasured.tolist() == [X.columns[gaps].tolist() for gaps in X.isna().values]
    assert explanation.row(2)["value"].to_dict() == X.iloc[2].dropna().to_dict()
    pd.testing.assert_frame_equal(classifier.value_of_information(X).isna(), X.notna())


def test_partial_fit_needs_its_classes_first():
    classifier = BNClassifier("naive")
    with pytest.raises(ValueError, match="classes must be passed"):
        classifier.partial_fit([[0]], ["a"])
    classifier.partial_fit([[0]], ["a"], classes=["a", "b"]).partial_fit([[1]], ["b"])
    assert classifier.predict([[0], [1]]).tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="y holds 'c'"):
        classifier.partial_fit([[1]], ["c"])


def test_labels_in_another_order_than_the_rows_are_refused(patients):
    X, y = patients
    labels = pd.Series(y, X.index)
    classifier = BNClassifier("naive").fit(X, labels)
    for method in (classifier.fit, classifier.score, classifier.partial_fit):
        with pytest.raises(ValueError, match=r"'patient 2' would get .*'patient 10'.*reindex"):
            method(X, labels.sort_index())
    expected = classifier.score(X, y)
    assert classifier.score(X, labels.add_prefix("other ")) == expected
    stale = labels.set_axis(range(len(X))[::-1])
    assert classifier.score(X.reset_index(drop=True), stale) == expected


def test_a_text_marker_is_no_class_but_a_number_is():
    X = [[1], [2], [2], [1]]
    classifier = BNClassifier("naive", missing_values=["?", 0])
    assert classifier.fit(X, ["a", "b", "?", "a"]).classes_.tolist() == ["a", "b"]
    assert classifier.score(X, ["a", "b", "?", "?"]) == 1
    assert classifier.fit(X, [0, 1, 1, 0]).classes_.tolist() == [0, 1]


def test_a_label_left_among_the_features_is_reported(patients):
    table = patients[0].assign(label=patients[1])
    with pytest.warns(UserWarning, match="'label', the name of y"):
        BNClassifier("naive").fit(table, table["label"])


def test_text_is_not_scored_against_numbers():
    with pytest.raises(ValueError, match="convert y"):
        BNClassifier("naive").fit([[0], [1]], [0, 1]).score([[0], [1]], ["0", "1"])


def test_a_labelled_blank_row_counts_towards_the_prior():
    classifier = BNClassifier("naive").fit([[0], [1], [None], [None]], ["a", "b", "b", "b"])
    np.testing.assert_allclose(classifier.class_prior_, [0.25, 0.75])


def test_a_row_is_explained_by_name(patients):
    X, y = patients
    explanation = BNClassifier("naive").fit(X, y).explain(X.iloc[[0, 7, 0]])
    pd.testing.assert_frame_equal(explanation.row("patient 7"), explanation.row(1))
    for row, message in [("patient 0", "2 rows"), ("nobody", "0 rows"), (3, "3 rows")]:
        with pytest.raises(ValueError, match=message):
            explanation.row(row)


@pytest.mark.parametrize("structure", ["auto", "search"])
def test_a_class_for_every_row_and_a_single_class(structure, patients):
    X = patients[0].head(8)
    for y in (np.arange(8), np.zeros(8)):
        probabilities = BNClassifier(structure, random_state=0).fit(X, y).predict_proba(X)
        assert probabilities.shape == (8, len(set(y)))
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("structure", ["auto", "naive", "tree", [(1, 0)], [(0, 1)]], ids=str)
def test_a_column_that_was_constant_sways_no_call(structure):
    X = np.column_stack([np.linspace(0.5, 4.5, 12), np.full(12, 7.5)])
    classifier = BNClassifier(structure, random_state=0).fit(X, np.arange(12) >= 5)
    probabilities = classifier.predict_proba([[1.5, value] for value in (7.5, np.nan, 75e3, 1e9)])
    np.testing.assert_allclose(probabilities, probabilities[[0] * 4], atol=1e-6)


def test_probabilities_add_up_far_from_the_data():
    X = [[0.5], [1.5], [0.5], [1.5]]
    probabilities = BNClassifier("naive").fit(X, [0, 0, 1, 1]).predict_proba([[1e9], [1e30]])
    np.testing.assert_allclose(probabilities, 0.5)
