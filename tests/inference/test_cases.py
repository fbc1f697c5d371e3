"""Small networks with known answers, of the kinds that trip inference engines."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import norm

from skbn import BayesianNetwork, read_network
from skbn.datasets import make_network

COPY = np.eye(2)


def binary(parents, tables):
    return BayesianNetwork.from_arrays(dict.fromkeys(tables, (0, 1)), parents, tables)


@pytest.fixture
def copies():
    differ = [[1, 0], [0, 1], [0, 1], [1, 0]]
    parents = {"B": ["A"], "C": ["A"], "D": ["B", "C"]}
    return binary(parents, {"A": [0.5, 0.5], "B": COPY, "C": COPY, "D": differ})


@pytest.mark.parametrize("max_table_size", [1, 2**16])
def test_two_copies_of_a_coin_never_differ(copies, max_table_size):
    assert copies.query("D", max_table_size=max_table_size)[1] == 0


def test_impossible_evidence(copies):
    X = pd.DataFrame({"D": [0, 1]}, index=["fine", "odd"])
    assert_array_equal(copies.log_probability(X), [0, -np.inf])
    with pytest.raises(ValueError, match="Row odd has probability zero"):
        copies.marginals(X)
    for method in ["subgroup", "junction_tree"]:
        with pytest.raises(ValueError, match="probability zero"):
            copies.query("A", {"D": 1}, method=method)
    with pytest.raises(ValueError, match="probability zero"):
        copies.most_probable(evidence={"D": 1})
    with pytest.raises(ValueError, match="probability zero"):
        copies.sample(3, {"D": 1})


@pytest.mark.parametrize(
    "sampling", [{"max_table_size": 1}, {"method": "lbp"}, {"method": "gibbs"}]
)
def test_a_rare_cause_is_found_by_sampling(sampling):
    tables = {"cause": [0.99, 0.01], "finding": [[0.999, 0.001], [0.1, 0.9]]}
    network = binary({"finding": ["cause"]}, tables)
    posterior = network.query("cause", {"finding": 1}, n_samples=20_000, random_state=0, **sampling)
    assert_allclose(posterior[1], 0.009 / (0.009 + 0.00099), atol=0.01)


def test_the_best_pair_is_not_the_pair_of_the_best():
    network = BayesianNetwork(
        [("first", "second")],
        {
            "first": {"a": 0.4, "b": 0.3, "c": 0.3},
            "second": {"a": {"x": 1, "y": 0}, "b": {"x": 0, "y": 1}, "c": {"x": 0, "y": 1}},
        },
    )
    assert network.most_probable() == {"first": "a", "second": "x"}
    assert network.most_probable("second") == {"second": "y"}


@pytest.mark.parametrize("shift", [0, 1e9])
def test_a_gaussian_chain(shift):
    network = BayesianNetwork(
        [("X", "Y"), ("Y", "Z")],
        {
            "X": {"intercept": shift, "variance": 4},
            "Y": {"intercept": 0, "X": 1, "variance": 1},
            "Z": {"Y": 1, "variance": 1, "intercept": 0},
        },
        continuous=["X", "Y", "Z"],
    )
    answer = network.query(["X", "Y"], {"Z": shift + 3})
    assert_allclose(answer.mean - shift, [2, 2.5], atol=1e-6)
    assert_allclose(answer.covariance, [[4 / 3, 2 / 3], [2 / 3, 5 / 6]])
    logs = network.log_probability(pd.DataFrame({"Z": [shift + 3]}))
    assert_allclose(logs, norm(0, np.sqrt(6)).logpdf(3))


def test_a_long_hidden_chain_does_not_underflow():
    length, step, noise = (
        1500,
        np.array([[0.9, 0.1], [0.2, 0.8]]),
        np.array([[0.7, 0.3], [0.1, 0.9]]),
    )
    parents = {f"h{i}": [f"h{i - 1}"] for i in range(1, length)}
    parents |= {f"o{i}": [f"h{i}"] for i in range(length)}
    tables = {"h0": [0.5, 0.5]} | {node: step if node[0] == "h" else noise for node in parents}
    seen = np.random.default_rng(0).integers(2, size=length)
    belief, expected = np.array([0.5, 0.5]), 0
    for position, state in enumerate(seen):
        belief = (belief @ step if position else belief) * noise[:, state]
        expected += np.log(belief.sum())
        belief /= belief.sum()
    network = binary(parents, tables)
    X = pd.DataFrame([seen] * 10, columns=[f"o{i}" for i in range(length)])
    assert expected < -800
    assert_allclose(network.log_probability(X), expected, rtol=1e-12)
    assert_allclose(network.marginals(X)[f"h{length - 1}"], [belief] * 10, atol=1e-12)


def test_overwhelming_evidence_can_be_outweighed():
    """Half the findings put one state at 1e-4000 of the other; the other half reverse that."""
    parents = {number: ["cause"] for number in range(4001)}
    noise = np.array([[0.99, 0.01], [0.01, 0.99]])
    network = binary(parents, {"cause": [0.5, 0.5]} | dict.fromkeys(parents, noise))
    evidence = {number: int(number >= 2000) for number in parents}
    assert_allclose(network.query("cause", evidence), [0.01, 0.99])
    expected = logsumexp(np.log(noise[:, list(evidence.values())]).sum(axis=1) + np.log(0.5))
    assert_allclose(network.log_probability(pd.DataFrame([evidence])), expected)


def test_a_long_random_walk_is_solved_sparsely():
    length = 20_000
    parents = {step: [step - 1] for step in range(1, length)}
    tables = {0: [0, 1]} | dict.fromkeys(parents, (0, 1, 1))
    network = BayesianNetwork.from_arrays(dict.fromkeys(tables), parents, tables)
    answer = network.query(length // 2 - 1, {length - 1: 10.0})
    assert_allclose([answer.mean.iloc[0], answer.covariance.iloc[0, 0]], [5, length / 4], rtol=1e-6)


@pytest.mark.parametrize("method", ["variable_elimination", "junction_tree"])
def test_exact_methods_refuse_what_is_over_the_budget(method):
    network = make_network(120, n_neighbours=9, random_state=0)
    leaves = [node for node, children in network.graph.out_degree if not children]
    evidence = dict.fromkeys(leaves, network.states["x0"][0])
    costliest = network.plan(evidence).subgroups[0]
    assert not costliest.exact
    with pytest.raises(
        ValueError, match=re.escape(f"a table of {costliest.table_size:.1e} entries")
    ):
        network.log_probability(pd.DataFrame([evidence]), method=method)
    free = costliest.nodes[0]
    for ask in (network.query, network.most_probable):
        with pytest.raises(ValueError, match="entries, and max_table_size is 1,048,576"):
            ask(free, evidence, method=method)


def test_only_the_oversized_subgroup_is_sampled():
    tables = {"a": [0.5, 0.5], "b": [[0.3, 0.7], [0.6, 0.4]], "c": [[0.2, 0.8], [0.9, 0.1]]}
    tables |= {"x": [0.3, 0.7], "y": tables["c"]}
    network = binary({"b": ["a"], "c": ["b"], "y": ["x"]}, tables)
    plan = network.plan({"c": 1, "y": 1}, max_table_size=2)
    assert [(each.nodes, each.exact) for each in plan.subgroups] == [
        (("a", "b"), False),
        (("x",), True),
    ]
    X = pd.DataFrame({"c": [1], "y": [1]})
    assert_allclose(network.marginals(X, max_table_size=2)["x"], [[0.24 / 0.31, 0.07 / 0.31]])


@pytest.mark.parametrize("name", ["link", "munin1"])
@pytest.mark.parametrize("max_table_size", [2**10, 2**20])
def test_rows_of_deterministic_networks_are_never_called_impossible(
    data_folder, name, max_table_size
):
    network = read_network(data_folder / "networks" / f"{name}.bif.gz")
    X = network.sample(25, random_state=0)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.8)
    assert np.isfinite(
        network.log_probability(X, max_table_size=max_table_size, random_state=0)
    ).all()
    for marginal in network.marginals(
        X[:5], max_table_size=max_table_size, random_state=0
    ).values():
        assert_allclose(marginal.sum(axis=1), 1)
