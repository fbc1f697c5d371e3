"""What no table's size, order or names may change, and what no default model may hold."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning

from skbn import BNClassifier, BNImputer, BNMixture


def linked_markers(n_rows, n_columns):
    rng = np.random.default_rng(0)
    switches = np.cumsum(rng.random((n_rows, n_columns)) < 0.05, axis=1)
    return pd.DataFrame(np.where((switches + rng.integers(2, size=(n_rows, 1))) % 2, "A", "B"))


# Each side of the sizes at which graphs are cut into blocks, rows are sampled, and families grow.
@pytest.mark.parametrize(
    ("n_rows", "n_markers", "n_numbers"),
    [
        *[(n_rows, 60, 0) for n_rows in (30, 49, 50, 99, 100, 299, 301, 4200)],
        (8100, 24, 0),
        *[(120, n_markers, 0) for n_markers in (100, 101, 134, 256, 257, 1001, 2100)],
        *[(150, 40, n_numbers) for n_numbers in (1, 30, 31, 129, 400, 1000)],
    ],
)
def test_no_size_is_a_cliff_for_markers(n_rows, n_markers, n_numbers):
    rng, X = np.random.default_rng(1), linked_markers(n_rows, n_markers).add_prefix("m")
    hidden = rng.random(X.shape) < 0.15
    numbers = pd.DataFrame(rng.normal(size=(n_rows, n_numbers))).add_prefix("x")
    filled = BNImputer(random_state=0).fit_transform(X.mask(hidden).join(numbers))
    assert (filled[X.columns] != X).to_numpy()[hidden].mean() < 0.11


@pytest.mark.parametrize(
    "shape",
    [
        *[(n_rows, 20) for n_rows in (19, 20, 59, 60, 99, 100, 101, 1499, 1501)],
        *[(60, n_columns) for n_columns in (12, 13, 59, 60, 61, 120, 128, 129, 256, 257, 1500)],
    ],
    ids=str,
)
def test_no_size_is_a_cliff_for_numbers(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1])) + rng.normal(0, 0.5, shape)
    hidden = rng.random(shape) < 0.15
    filled = BNImputer(random_state=0).fit_transform(np.where(hidden, np.nan, X))
    assert np.sqrt(np.mean((filled - X)[hidden] ** 2)) < 0.75  # 1.5 by the columns' means


@pytest.mark.parametrize(
    "shape", [(99, 9), (100, 10), (100, 11), (100, 21), (100, 51), (3999, 8), (4001, 8)], ids=str
)
def test_no_size_is_a_cliff_for_classes(shape):
    rng, (n_rows, n_columns) = np.random.default_rng(0), shape
    y = rng.integers(2, size=n_rows + 500)
    X = rng.normal(size=(len(y), n_columns))
    X[:, :8] += 3 * rng.normal(size=(len(y), 1))
    X[:, 0] += 4 * y
    classifier = BNClassifier(random_state=0).fit(X[:n_rows], y[:n_rows])
    assert classifier.score(X[n_rows:], y[n_rows:]) > 0.8  # 0.96 at best; 0.74 from one column


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True, as_frame=True)
    X = X.assign(
        **{name: pd.qcut(X[name], 3, labels=list("abc")).astype(str) for name in X.columns[:4]}
    )
    return X.mask(np.random.default_rng(0).random(X.shape) < 0.3), y


CHANGES = {
    "column order": lambda X: X[X.columns[::-1]],
    "row order": lambda X: X[::-1],
    "state names": lambda X: X.replace({"a": "z"}),
    "constant columns": lambda X: X.assign(number=1.5, text="same"),
}


def answers(kind, X, y, columns):
    model = kind(random_state=0).fit(X, y[X.index])
    if kind is BNImputer:
        return model.transform(X.sort_index())[columns]
    return model.predict_proba(X.sort_index())


@pytest.mark.parametrize("kind", [BNClassifier, BNImputer, BNMixture])
def test_irrelevant_changes_change_nothing(wine, kind):
    X, y = wine
    expected = answers(kind, X, y, X.columns[4:])
    for name, change in CHANGES.items():
        # The mixture's search for a graph draws states, so their order moves where its EM stops.
        tolerance = 0.02 if (kind, name) == (BNMixture, "state names") else 1e-3
        found = answers(kind, change(X), y, X.columns[4:])
        assert_allclose(found, expected, rtol=1e-3, atol=tolerance, err_msg=name)


def test_the_names_of_classes_change_nothing(wine):
    X, y = wine
    first, second = (BNClassifier(random_state=0).fit(X, labels) for labels in (y, 2 - y))
    assert_allclose(second.predict_proba(X)[:, ::-1], first.predict_proba(X), atol=1e-6)


def test_a_posterior_is_a_ratio_of_likelihoods():
    rng = np.random.default_rng(0)
    cells = rng.integers(2, size=(12, 15))[rng.integers(12, size=400)] ^ (
        rng.random((400, 15)) < 0.1
    )
    X = pd.DataFrame(np.where(cells, "A", "B")).rename(columns=str)
    imputer, rows = BNImputer(random_state=0).fit(X), X[:20]
    assert imputer._fitted.fit.model.n_networks > 1
    gapped = rows.assign(**{"3": None})
    expected = np.exp(
        imputer.score_samples(rows.assign(**{"3": "A"})) - imputer.score_samples(gapped)
    )
    assert_allclose([each["A"] for each in imputer.posterior(gapped)["probabilities"]], expected)


@pytest.mark.parametrize("shape", [(12, 200), (41, 600)])
def test_no_loading_is_a_patient(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 30)) @ rng.normal(size=(30, shape[1])) + rng.normal(size=shape)
    blocks = BNImputer(random_state=0).fit(X)._fitted.fit.mixture.blocks
    assert max(getattr(block, "rank", 0) for block in blocks) <= len(X) / 3


def test_a_training_row_does_not_give_back_its_random_cells():
    rng = np.random.default_rng(0)
    twins = rng.integers(4, size=(100, 25)).repeat(2, axis=0)
    X = pd.DataFrame(np.array(list("acgt"))[np.c_[twins, rng.integers(4, size=(200, 6))]])
    secret = np.broadcast_to(X.columns >= 25, X.shape)
    filled = BNImputer(random_state=0).fit(X).transform(X.mask(secret))
    assert (filled == X).to_numpy()[secret].mean() < 0.5  # as from the mode of five rows


def test_a_wide_categorical_model_is_small():
    assert len(pickle.dumps(BNImputer(random_state=0).fit(linked_markers(300, 5000)))) < 15e6


@pytest.mark.parametrize("kind", [BNClassifier, BNImputer])
def test_n_init_and_max_iter_reach_the_families(kind):
    bits = np.random.default_rng(0).integers(2, size=(400, 4))
    X, y = np.c_[bits, bits[:, 0] ^ bits[:, 1]], bits[:, 2] ^ bits[:, 3]
    one, three = (kind(n_init=n, random_state=0).fit(X, y) for n in (1, 3))
    assert one.converged_
    assert one.choices_["losses"] != three.choices_["losses"]
    with pytest.warns(ConvergenceWarning):
        assert not kind(max_iter=1, random_state=0).fit(X, y).converged_


@pytest.mark.parametrize("seed", range(6))
def test_a_table_too_small_to_hide_a_cell_is_searched(seed):
    X = pd.DataFrame({"a": list("uvwxyz") * 10, "b": list("uvwxyz") * 10})
    assert BNImputer(random_state=seed).fit_transform(X).equals(X)
