"""Learned graphs hold what the data shows, and not what chance does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from skbn import BNClassifier, BNImputer

NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "mostly zero": lambda rng, shape: rng.exponential(size=shape) * (rng.random(shape) < 0.05),
    "rare states": lambda rng, shape: (rng.random(shape) < 0.02) * 1.0,
    "four states": lambda rng, shape: rng.integers(4, size=shape) * 1.0,
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("shape", "gaps"), [((20, 50), 0), ((400, 150), 0), ((200, 30), 0.3)])
def test_search_finds_next_to_no_edge_in_noise(noise, shape, gaps):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(NOISES[noise](rng, shape)).mask(rng.random(shape) < gaps)
    assert len(BNImputer("search", random_state=0).fit(X).network_.edges()) <= 1


def test_search_finds_a_modest_edge_among_heavy_tails_and_gaps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_t(3, (400, 30)))
    X[1] += 0.5 * X[0]
    network = BNImputer("search", random_state=0).fit(X.mask(rng.random(X.shape) < 0.2)).network_
    assert list(map(set, network.graph.edges)) == [{0, 1}]


@pytest.mark.parametrize("is_continuous", [False, True])
def test_trees_on_few_rows_do_as_well_as_no_edges_where_there_are_none(is_continuous):
    rng = np.random.default_rng(0)
    y = np.arange(1100) % 2
    X = rng.normal(size=(1100, 50)) + 0.3 * y[:, None]
    X = X if is_continuous else np.digitize(X, [-0.5, 0.2, 0.9])
    naive, tree, unshrunk = (
        log_loss(y[100:], each.fit(X[:100], y[:100]).predict_proba(X[100:]))
        for each in (BNClassifier("naive"), BNClassifier("tree"), BNClassifier("tree", alpha=0.5))
    )
    assert tree < 1.05 * naive
    assert unshrunk > 1.3 * naive


def test_a_strong_edge_of_a_tree_is_hardly_shrunk_and_alpha_shrinks_no_further():
    first = np.arange(400) % 2
    X = pd.DataFrame({"a": first, "b": first ^ (np.arange(400) < 40)})
    shrunk = BNImputer("tree").fit(X).network_.table("b")
    assert_allclose(shrunk, [[0.9, 0.1], [0.1, 0.9]], atol=0.01)
    counted = BNImputer("tree", alpha=2).fit(X).network_.table("b")
    assert_allclose(counted, np.array([[182, 22], [22, 182]]) / 204)
