"""EM on given graphs, against closed forms and known models."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB

from skbn import BayesianNetwork, BNClassifier, BNImputer, BNMixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MIXED_EDGES = [("a", "b"), ("a", "x"), ("x", "y"), ("y", "z"), ("w", "z")]
TEXTBOOK_EDGES = [("A", "E"), ("B", "E"), ("E", "C"), ("E", "D")]


@pytest.mark.parametrize("alpha", [None, 0, 2.5])
@pytest.mark.parametrize(
    "estimator",
    [
        BNImputer(structure=MIXED_EDGES),
        BNImputer(structure=[*MIXED_EDGES, ("h", "b"), ("h", "y")], hidden={"h": 3}),
        BNImputer(structure=[("a", "h"), *(("h", c) for c in "xywz")], hidden={"h": "continuous"}),
        BNMixture(3, structure=MIXED_EDGES),
    ],
    ids=["observed", "hidden states", "hidden factor", "clusters"],
)
def test_objective_never_falls(mixed_table, estimator, alpha):
    estimator.set_params(alpha=alpha, max_iter=25, tol=0, random_state=0)
    objective = estimator.fit(mixed_table(200, gaps=0.3)).objective_
    assert len(objective) == 25
    assert np.diff(objective).min() > -1e-10
    assert objective[-1] > objective[0]


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_objective_is_the_likelihood_without_a_prior(mixed_table, gaps):
    X = mixed_table(300, gaps)
    imputer = BNImputer(structure=MIXED_EDGES, alpha=0).fit(X)
    assert imputer.objective_[-1] == pytest.approx(imputer.score(X), abs=1e-6)
    assert (imputer.n_iter_ == 1) == (gaps == 0)


@pytest.mark.parametrize("seed", range(5))
def test_defaults_recover_the_textbook_hidden_variable_model(seed):
    rng = np.random.default_rng(seed)
    a, b, c, d = (rng.dirichlet([1, 1], size=shape) for shape in [(), (), 2, 2])
    joint = np.einsum("a,b,abe,ec,ed->abcd", a, b, rng.dirichlet([1, 1], size=(2, 2)), c, d).ravel()
    cells = pd.DataFrame(itertools.product([0, 1], repeat=4), columns=list("ABCD"))
    X = cells.iloc[rng.choice(16, 50_000, p=joint)]
    imputer = BNImputer(structure=TEXTBOOK_EDGES, hidden={"E": 2}, random_state=seed).fit(X)
    assert np.abs(np.exp(imputer.network_.log_probability(cells)) - joint).max() < 0.01


def test_regressions_are_least_squares_in_each_configuration(mixed_table):
    X = mixed_table(500)
    X["y"] = X["y"] * 1e-3 + 1e4
    edges = [("y", "z"), ("a", "z"), ("w", "z")]
    imputer = BNImputer(structure=edges, alpha=0).fit(X)
    for state, rows in X.groupby("a"):
        centre = rows["y"].mean()
        design = np.column_stack([np.ones(len(rows)), rows["y"] - centre, rows["w"]])
        (level, *slopes), (residual,), *_ = np.linalg.lstsq(design, rows["z"])
        expected = [level - slopes[0] * centre, *slopes, residual / len(rows)]
        np.testing.assert_allclose(imputer.network_.table("z").loc[state], expected, rtol=1e-6)


def test_hidden_factor_explains_the_correlations():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 1)) * [1, 2, -1, 0.5] + rng.normal(size=(4000, 4))
    edges = [("h", column) for column in range(4)]
    imputer = BNImputer(structure=edges, hidden={"h": "continuous"}, random_state=0).fit(X)
    saturated = -(np.linalg.slogdet(2 * np.pi * np.cov(X.T, bias=True))[1] + 4) / 2
    assert imputer.score(X) == pytest.approx(saturated, abs=0.005)


@pytest.mark.parametrize("alpha", [None, 0])
@pytest.mark.parametrize("structure", ["tree", "search", [("x", "twin"), ("same", "y")]])
def test_units_and_degenerate_columns_leave_class_probabilities_alone(
    mixed_table, structure, alpha
):
    X = mixed_table(300).assign(twin=lambda table: table["x"], same=0.1)
    y = X.pop("a") == "low"
    X = X.assign(flat=np.where(y, 0.5, X["w"] ** 2))

    def proba(table):
        classifier = BNClassifier(structure=structure, alpha=alpha, random_state=0)
        return classifier.fit(table, y).predict_proba(table.assign(flat=np.nan))

    expected = proba(X)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(proba(X.assign(x=X["x"] * 1e6 + 0.5)), expected, atol=1e-4)


def test_a_constant_column_favours_no_class(mixed_table):
    X = mixed_table(100)
    y = X.pop("a") == "low"
    with_constant, without = (
        BNClassifier(structure="naive").fit(table, y).predict_proba(table)
        for table in (X.assign(same=0.1), X)
    )
    np.testing.assert_allclose(with_constant, without, atol=1e-10)


def test_unseen_configuration_without_smoothing_is_finite():
    X = pd.DataFrame({"a": list("xxyy"), "b": list("ppqq"), "c": list("uvuu")})
    imputer = BNImputer(structure=[("a", "c"), ("b", "c")], alpha=0).fit(X)
    table = imputer.network_.table("c")
    np.testing.assert_allclose(table.sum(axis=1), 1)
    np.testing.assert_allclose(table.loc[("x", "p")], [0.5, 0.5])
    np.testing.assert_allclose(table.loc[("y", "q")], [1, 0])


def test_naive_with_one_pseudo_count_is_categorical_naive_bayes():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(200, 5)), rng.integers(3, size=200)
    ours = BNClassifier(structure="naive", alpha=1).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(ours, CategoricalNB().fit(X, y).predict_proba(X), atol=1e-12)


def test_target_probabilities_are_the_networks_posterior(mixed_table):
    X = mixed_table(300, gaps=0.2)
    y = X.pop("b")
    classifier = BNClassifier(structure=[*MIXED_EDGES, ("b", "w")], target="b").fit(X, y)
    network = classifier.networks_["low"]
    np.testing.assert_allclose(classifier.predict_proba(X), network.marginals(X)["b"], atol=1e-10)
    np.testing.assert_allclose(classifier.score_samples(X), network.log_probability(X), atol=1e-10)
    assert (classifier.value_of_information(X).fillna(0) > -1e-12).all(axis=None)


def test_unlabelled_rows_sharpen_a_fit_to_few_labels():
    rng = np.random.default_rng(0)
    truth = np.arange(1000) % 2
    X = rng.normal(size=(1000, 8)) + truth[:, None]
    y = np.where(np.arange(1000) < 6, truth, np.nan)
    for structure in ("naive", "search"):
        classifier = BNClassifier(structure=structure, random_state=0)
        alone = classifier.fit(X[:6], truth[:6]).score(X, truth)
        assert classifier.fit(X, y).score(X, truth) > max(alone, 0.88)


def test_a_networks_tables_start_em():
    states = {"h": ("off", "on"), "x": ("yes", "no")}
    tables = {"h": np.array([[0.3, 0.7]]), "x": np.array([[0.1, 0.9], [0.8, 0.2]])}
    network = BayesianNetwork.from_arrays(states, {"h": (), "x": ("h",)}, tables)
    X = pd.DataFrame({"x": ["no"] * 41 + ["yes"] * 59})  # what the network predicts: a fixed point
    fitted = BNImputer(structure=network, hidden={"h": 2}, alpha=0).fit(X).network_
    assert fitted.table("x").loc["on", "yes"] == pytest.approx(0.8)
    assert fitted.table("x").loc["off", "yes"] == pytest.approx(0.1)


@pytest.mark.parametrize("alpha", [None, 1])
@pytest.mark.parametrize("target", [None, "label"])
def test_batches_of_complete_rows_equal_one_fit(mixed_table, alpha, target):
    X = mixed_table(300).astype({"a": "category", "b": "category"}).sort_values("w")
    y = X["w"].to_numpy() > 0  # so the first batch shows one class
    edges = [*MIXED_EDGES, ("a", "label"), ("label", "w")] if target else MIXED_EDGES
    whole, online = (BNClassifier(structure=edges, alpha=alpha, target=target) for _ in range(2))
    for start in range(0, 300, 100):
        online.partial_fit(X[start : start + 100], y[start : start + 100], classes=[False, True])
    expected = whole.fit(X, y).predict_joint_log_proba(X)
    np.testing.assert_allclose(online.predict_joint_log_proba(X), expected, atol=1e-8)


def test_batches_with_gaps_come_close_to_one_fit(mixed_table):
    X = mixed_table(3000, gaps=0.3)
    online = BNImputer(structure=MIXED_EDGES).fit(X[:100])
    first = online.score(X)
    for start in range(100, 3000, 290):
        online.partial_fit(X[start : start + 290])
    best = BNImputer(structure=MIXED_EDGES).fit(X).score(X)
    assert best - online.score(X) < 0.002 < best - first
