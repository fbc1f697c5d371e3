"""Long tables on small networks go through a circuit, and must get the subgroups' answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbn import BayesianNetwork
from skbn._inference import categorical
from skbn._inference.options import Options
from tests.inference.oracle import Enumeration, evidence_of, random_network

N_ROWS = 3001  # the last lanes are left empty


@pytest.fixture
def solved(monkeypatch):
    """Whether the circuit took each task."""
    taken, solve = [], categorical.solve_by_circuit

    def recorded(layout, task):
        taken.append(solve(layout, task))
        return taken[-1]

    monkeypatch.setattr(categorical, "solve_by_circuit", recorded)
    return taken


def long_table(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 7, density=0.15 * (seed % 4), zeros=0.3 * (seed % 2))
    X = network.sample(N_ROWS, random_state=seed)
    return network, X.mask(rng.random(X.shape) < 0.6), rng


@pytest.mark.parametrize("seed", range(8))
def test_likelihood_and_marginals_match_enumeration(seed, solved):
    network, X, _ = long_table(seed)
    truth, logs, marginals = Enumeration(network), network.log_probability(X), network.marginals(X)
    assert solved[-2:] == [True, True]
    for row, evidence in enumerate(evidence_of(X.tail(18)), N_ROWS - 18):
        assert_allclose(logs[row], np.log(truth.given(evidence)[0]), atol=1e-10, rtol=0)
        for node in truth.categorical:
            assert_allclose(marginals[node][row], truth.joint([node], evidence), atol=1e-10, rtol=0)
    for node in truth.categorical:
        assert_array_equal(marginals[node][X[node].notna()].max(axis=1), 1)


@pytest.mark.parametrize("seed", range(8))
def test_counts_are_those_of_short_batches(seed, solved):
    network, X, rng = long_table(seed)
    rows, weights = network._codec.encode(X), rng.integers(0, 4, (N_ROWS, 1)).astype(float)

    def counts(part):
        return network.block.condition(rows[part], Options()).statistics(weights[part])[0]

    solved.clear()
    whole = counts(slice(None))
    parts = [counts(slice(start, start + 150)) for start in range(0, N_ROWS, 150)]
    assert solved == [True] + [False] * len(parts)
    assert_allclose(whole, sum(parts), atol=1e-9, rtol=0)


def test_rows_that_would_underflow_or_are_impossible_go_to_the_subgroups(solved):
    names = list("abcde")
    tables = {name: {"rare": 1e-90, "usual": 1.0, "never": 0.0} for name in names}
    network = BayesianNetwork([], tables)
    X = pd.DataFrame("usual", range(N_ROWS), names)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.5)
    X.loc[0] = "rare"
    assert_allclose(network.marginals(X)["a"][:2], [[1, 0, 0], [0, 1, 0]], atol=1e-12)
    X.loc[1] = "never"
    assert_allclose(network.log_probability(X)[:3], [5 * np.log(1e-90), -np.inf, 0], atol=1e-9)
    assert solved == [False, False]
