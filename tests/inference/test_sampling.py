"""The samplers, against exact answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbn import BayesianNetwork, SamplingWarning
from skbn._inference.options import Options
from tests.inference.oracle import Enumeration, evidence_of, random_network, with_gaps

FORCED = [
    {"max_table_size": 1},
    {"max_table_size": 8},
    {"method": "lbp"},
    {"method": "gibbs"},
]


def assert_within_error(network, X, **sampling):
    estimate = network.estimate(X, random_state=0, **sampling)
    error = (estimate["log_probability"] - network.log_probability(X)).abs()
    assert (error <= 4.5 * estimate["standard_error"] + 1e-9).all()
    return estimate


@pytest.mark.parametrize("sampling", FORCED, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_likelihood_marginals_and_counts(seed, sampling):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 9, density=0.5)
    X, sampling = with_gaps(network, rng, 12), sampling | {"n_samples": 10_000}
    estimate = assert_within_error(network, X, **sampling)
    assert np.isfinite(estimate["effective_sample_size"]).any()
    exact, sampled = network.marginals(X), network.marginals(X, random_state=0, **sampling)
    for node in network.nodes:
        assert_allclose(sampled[node], exact[node], atol=0.05)
    rows, weights = network._codec.encode(X), rng.random((len(X), 1))
    counts = network.block.condition(rows, Options(**sampling)).statistics(weights)[0]
    assert_allclose(
        counts, network.block.condition(rows, Options()).statistics(weights)[0], atol=0.05
    )


def test_the_standard_error_is_the_spread_between_seeds():
    rng = np.random.default_rng(0)
    network = random_network(rng, 25, density=0.4)
    row = network.sample(1, random_state=0)[[f"c{i}" for i in range(17, 25)]]
    runs = pd.concat([network.estimate(row, max_table_size=4, random_state=s) for s in range(150)])
    spread = runs["log_probability"].std()
    assert_allclose(runs["standard_error"].mean(), spread, rtol=0.2)
    assert abs(runs["log_probability"].mean() - network.log_probability(row)[0]) < spread / 3


@pytest.mark.parametrize("seed", range(4))
def test_tables_with_zeros(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 16, density=0.4, zeros=0.6)
    assert_within_error(network, with_gaps(network, rng, 20), max_table_size=4)


@pytest.mark.parametrize("sampling", FORCED, ids=str)
def test_a_row_gets_the_same_estimate_in_any_batch(sampling):
    rng = np.random.default_rng(1)
    network = random_network(rng, 8, 2, density=0.5)
    X, sampling = with_gaps(network, rng, 12), sampling | {"n_samples": 50, "random_state": 3}
    together = network.log_probability(X, **sampling)
    assert_array_equal(network.log_probability(X[::-1], n_jobs=2, **sampling), together[::-1])
    assert_array_equal(network.log_probability(X[5:7], **sampling), together[5:7])
    assert (network.log_probability(X, **sampling | {"random_state": 4}) != together).any()


@pytest.mark.parametrize("seed", range(3))
def test_mixed_subgroups_over_the_budget(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 5, 4, density=0.5)
    X, sampling = with_gaps(network, rng, 6), {"max_table_size": 6, "n_samples": 5000}
    assert_within_error(network, X, **sampling)
    exact, sampled = network.marginals(X), network.marginals(X, random_state=0, **sampling)
    for node, states in network.states.items():
        assert_allclose(
            sampled[node], exact[node], **{"atol": 0.05} if states else {"atol": 0.15, "rtol": 0.15}
        )
    evidence = X[["g2", "g3"]].mean().dropna().to_dict()
    posterior = network.query(["c1", "c0"], evidence, random_state=0, **sampling)
    assert_allclose(posterior, network.query(["c1", "c0"], evidence), atol=0.04)


def test_a_long_switching_chain_is_sampled_well():
    """Forty switches have 2**40 states. With slopes of 0 they are independent all the same."""
    states, parents, tables = {}, {}, {}
    for step in range(40):
        switch, level, reading = f"s{step}", f"x{step}", f"y{step}"
        states |= {switch: [0, 1], level: None, reading: None}
        parents |= {level: [switch] + [f"x{step - 1}"] * (step > 0), reading: [level]}
        slope = [0] * (step > 0)
        tables |= {switch: [0.5, 0.5], level: [[0, *slope, 1], [4, *slope, 1]], reading: [0, 1, 1]}
    network = BayesianNetwork.from_arrays(states, parents, tables)
    row = network.sample(1, random_state=0).filter(like="y")
    assert not network.plan(evidence_of(row)[0]).subgroups[0].exact
    y = row.to_numpy()
    expected = np.log((np.exp(-(y**2) / 4) + np.exp(-((y - 4) ** 2) / 4)) / 2 / np.sqrt(4 * np.pi))
    assert_allclose(network.log_probability(row, random_state=0), expected.sum(), atol=0.02)


def test_draws_from_a_sampled_subgroup():
    network = random_network(np.random.default_rng(2), 6, density=0.7)
    evidence = {"c5": "s0"}
    draws = network.sample(800, evidence, max_table_size=2, n_samples=50, random_state=0)
    shares = draws.groupby(["c0", "c1"], observed=False).size() / len(draws)
    assert_allclose(shares, Enumeration(network).joint(["c0", "c1"], evidence).ravel(), atol=0.05)


def test_a_poor_estimate_gets_more_draws_and_then_a_warning():
    """Thirty coins and their exact copies: independent draws almost never agree."""
    states, parents, tables = {}, {}, {}
    for pair in range(30):
        coin, copy, seen = f"a{pair}", f"b{pair}", f"c{pair}"
        states |= dict.fromkeys([coin, copy, seen], (0, 1))
        parents |= {copy: [coin], seen: [copy]}
        tables |= {coin: [0.5, 0.5], copy: np.eye(2), seen: np.full((2, 2), 0.5)}
    network = BayesianNetwork.from_arrays(states, parents, tables)
    row = network.sample(1, random_state=0).filter(like="c")
    with pytest.warns(SamplingWarning, match="6,400 draws"):
        network.log_probability(row, method="lbp", n_samples=100, random_state=0)
    assert_allclose(network.log_probability(row, max_table_size=1), 30 * np.log(0.5))
