"""Every exact answer, against enumeration of the joint distribution."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbn._inference.options import Options
from tests.inference.oracle import Enumeration, evidence_of, random_network, with_gaps

EXACT = ["subgroup", "variable_elimination", "junction_tree"]
SHAPES = [(7, 0)] * 10 + [(4, 4)] * 6 + [(0, 7)] * 3 + [(1, 0), (0, 1)]


@pytest.fixture(params=range(len(SHAPES)))
def case(request):
    rng = np.random.default_rng(request.param)
    network = random_network(rng, *SHAPES[request.param], zeros=0.3 * (request.param % 2))
    return network, Enumeration(network), with_gaps(network, rng, 10), rng


def test_likelihood_and_marginals(case):
    network, truth, X, _ = case
    logs, marginals = network.log_probability(X), network.marginals(X)
    for row, evidence in enumerate(evidence_of(X)):
        assert_allclose(logs[row], np.log(truth.given(evidence)[0]), atol=1e-10, rtol=0)
        for node in truth.categorical:
            assert_allclose(marginals[node][row], truth.joint([node], evidence), atol=1e-10, rtol=0)
        mean, covariance = truth.moments(evidence)
        for node in truth.continuous:
            expected = mean[node], covariance.at[node, node]
            assert_allclose(marginals[node][row], expected, atol=1e-8, rtol=0)


def test_expected_statistics_of_the_families_that_are_not_pruned(case):
    network, truth, X, rng = case
    weights, layout, graph = rng.uniform(0.5, 2, len(X)), network.block.layout, network.graph
    belief = network.block.condition(network._codec.encode(X), Options())
    counts, moments = belief.statistics(weights[:, None])
    expected_counts, expected_moments = np.zeros_like(counts), np.zeros_like(moments)
    constants = {node for node in truth.categorical if len(network.states[node]) == 1}
    for weight, evidence in zip(weights, evidence_of(X), strict=True):
        _, posterior, means, covariances = truth.given(evidence)
        seen = set(evidence) | constants
        for number, variable in enumerate(network.variables):
            node = variable.name
            if not seen & (nx.descendants(graph, node) | {node}):
                continue
            if variable.states:
                cells = truth.rows[node], truth.codes[node]
                np.add.at(layout.table(expected_counts, number), cells, weight * posterior)
                continue
            family = [truth.continuous.index(n) for n in [*network.table(node).columns[1:-1], node]]
            z = np.column_stack([np.ones(len(means)), means[:, family]])
            products = np.einsum("ki,kj->kij", z, z)
            products[:, 1:, 1:] += covariances[:, family][:, :, family]
            products *= (weight * posterior)[:, None, None]
            np.add.at(layout.moments(expected_moments, number), truth.rows[node], products)
    assert_allclose(counts, expected_counts, atol=1e-10, rtol=0)
    assert_allclose(moments, expected_moments, atol=1e-8, rtol=0)


@pytest.mark.parametrize("method", EXACT)
def test_queries(case, method):
    network, truth, X, rng = case
    for evidence in evidence_of(X.head(4)):
        for size in range(1, min(3, len(truth.categorical)) + 1):
            nodes = rng.permutation(truth.categorical).tolist()[:size]
            expected = truth.joint(nodes, evidence)
            posterior = network.query(nodes, evidence, method=method)
            assert list(posterior.index.names) == nodes
            assert_allclose(posterior, expected.ravel(), atol=1e-10, rtol=0)
            best = network.most_probable(nodes, evidence, method=method)
            assert_allclose(
                posterior[tuple(best.values()) if size > 1 else best[nodes[0]]], expected.max()
            )


def test_the_full_explanation(case):
    network, truth, X, _ = case
    for evidence in evidence_of(X):
        best = network.most_probable(evidence=evidence)
        assert set(best) == set(network.nodes) - set(evidence)
        given = evidence | {node: best[node] for node in best if node in truth.categorical}
        total, posterior, _, _ = truth.given(evidence)
        assert_allclose(truth.given(given)[0] / total, posterior.max())
        for node in set(best) & set(truth.continuous):
            assert_allclose(best[node], truth.moments(given)[0][node], atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_queries_on_continuous_nodes(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 3, 4)
    truth, nodes = Enumeration(network), ["g3", "g0", "g2"]
    for evidence in evidence_of(with_gaps(network, rng, 4)):
        mean, covariance = truth.moments(evidence)
        answer = network.query(nodes, evidence)
        assert_allclose(answer.mean, mean[nodes], atol=1e-8, rtol=0)
        assert_allclose(answer.covariance, covariance.loc[nodes, nodes], atol=1e-8, rtol=0)
        mixed = network.query(["c1", *nodes], evidence)
        assert_allclose(mixed.probability, truth.joint(["c1"], evidence), atol=1e-10)
        state = mixed.probability.idxmax()
        mean, covariance = truth.moments(evidence | {"c1": state})
        assert_allclose(mixed.mean[state], mean[nodes], atol=1e-8)
        assert_allclose(mixed.covariance.loc[state], covariance.loc[nodes, nodes], atol=1e-8)


def test_draws_follow_the_posterior(case):
    network, truth, X, _ = case
    for evidence in [{}, evidence_of(X)[0]]:
        draws = network.sample(20_000, evidence, random_state=0)
        if pair := truth.categorical[:2]:
            shares = draws.groupby(pair, observed=False).size() / len(draws)
            assert_allclose(shares, truth.joint(pair, evidence).ravel(), atol=0.015)
        mean, covariance = truth.moments(evidence)
        scale = np.sqrt(np.abs(np.diag(covariance))) + 1e-4
        assert (abs(draws[truth.continuous].mean() - mean) < 0.04 * scale).all()
        assert (abs(draws[truth.continuous].cov() - covariance) < 0.1 * np.outer(scale, scale)).all(
            axis=None
        )


def test_the_plan_prunes_and_separates_as_the_method_says(case):
    network, _, X, _ = case
    graph = network.graph
    constants = {node for node, states in network.states.items() if states and len(states) == 1}
    for evidence in evidence_of(X):
        seen = set(evidence) | constants
        kept = seen.union(*(nx.ancestors(graph, node) for node in seen))
        moral = nx.moral_graph(graph.subgraph(kept)).subgraph(kept - seen)
        plan = network.plan(evidence)
        assert set(plan.observed) == set(evidence)
        assert set(plan.pruned) - constants == set(graph) - kept
        subgroups = {frozenset(subgroup.nodes) for subgroup in plan.subgroups}
        assert subgroups == set(map(frozenset, nx.connected_components(moral)))


@pytest.mark.parametrize("seed", range(6))
def test_rows_that_share_their_gaps_get_the_very_same_answers_as_alone(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 14, density=0.5, zeros=0.1)
    panel = network.sample(150, random_state=seed).iloc[:, : 2 + seed]
    X = pd.concat([panel, with_gaps(network, rng, 150)], ignore_index=True)
    mixed = np.arange(300).reshape(2, 150).T.ravel()
    assert_array_equal(network.log_probability(X)[mixed], network.log_probability(X.iloc[mixed]))
    together, apart = network.marginals(X), network.marginals(X.iloc[mixed])
    for node in network.nodes:
        assert_array_equal(together[node][mixed], apart[node])
    rows, weights = network._codec.encode(X), rng.random((300, 1))
    counts = network.block.condition(rows, Options()).statistics(weights)[0]
    expected = network.block.condition(rows[mixed], Options()).statistics(weights[mixed])[0]
    assert_allclose(counts, expected, atol=1e-10)
