"""Trees and searches, against exhaustive answers and known graphs."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln
from sklearn.metrics import mutual_info_score

from skbn import BNClassifier, BNImputer, BNMixture
from skbn._learning.graph import search, tree

SKELETON = {frozenset(edge) for edge in ["ab", "ax", "xy", "yz", "wz"]}


def learned(X, structure, **parameters):
    return BNImputer(structure=structure, random_state=0, **parameters).fit(X).network_.graph


def skeleton(graph):
    return {frozenset(edge) for edge in graph.edges}


def tangled(n_rows, n_columns, seed):
    """Columns of two to four states, each a noisy function of two earlier ones."""
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(n_rows, n_columns))
    for column in range(1, n_columns):
        size, (one, two) = rng.integers(2, 5), rng.integers(column, size=2)
        signal = rng.integers(size, size=(4, 4))[X[:, one], X[:, two]]
        X[:, column] = np.where(rng.random(n_rows) < 0.7, signal, rng.integers(size, size=n_rows))
    return X


@pytest.mark.parametrize("kind", ["categorical", "continuous"])
def test_tree_is_the_maximum_spanning_tree(kind, monkeypatch):
    monkeypatch.setattr("skbn._parallel._BATCH_CELLS", 300)
    X, information = tangled(500, 12, 0), mutual_info_score
    if kind == "continuous":
        X = X + np.random.default_rng(0).normal(size=X.shape)

        def information(one, two):
            return abs(np.corrcoef(one, two)[0, 1])

    complete = nx.complete_graph(12)
    for one, two in complete.edges:
        complete[one][two]["weight"] = information(X[:, one], X[:, two])
    graph = learned(X, "tree")
    assert skeleton(graph) == skeleton(nx.maximum_spanning_tree(complete))
    assert nx.is_arborescence(graph)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_mixed_graphs_are_recovered(mixed_table, gaps):
    X = mixed_table(3000, gaps)
    assert skeleton(learned(X, "tree")) == SKELETON
    graph = learned(X, "search")
    assert skeleton(graph) == SKELETON
    assert set(graph.predecessors("z")) == {"y", "w"}


@pytest.mark.parametrize("structure", ["tree", "search"])
def test_wide_tables_keep_their_strongest_pairs(structure, monkeypatch):
    for module in (tree, search):
        monkeypatch.setattr(module, "_MAX_PAIRS", 1)
    X = np.random.default_rng(0).normal(size=(1500, 40))
    for column in range(1, 40):
        X[:, column] += 0.8 * X[:, column - 1]
    found, chain = skeleton(learned(X, structure)), skeleton(nx.path_graph(40))
    assert found >= chain
    assert len(found - chain) <= (0 if structure == "tree" else 10)


def family_score(X, child, parents, criterion):
    shape = X[:, [*parents, child]].max(axis=0) + 1
    cells = np.ravel_multi_index(X[:, [*parents, child]].T, shape)
    counts = np.bincount(cells, minlength=shape.prod()).reshape(-1, shape[-1])
    totals = counts.sum(axis=1, keepdims=True)
    if criterion == "bdeu":
        cell, line = 1 / counts.size, 1 / len(counts)
        by_cell, by_line = gammaln(counts + cell) - gammaln(cell), gammaln(totals + line)
        return by_cell.sum() - (by_line - gammaln(line)).sum()
    likelihood = (counts * np.log(np.maximum(counts, 1) / np.maximum(totals, 1))).sum()
    return likelihood - np.log(len(X)) / 2 * len(counts) * (shape[-1] - 1)


@pytest.mark.parametrize("criterion", ["bic", "bdeu"])
@pytest.mark.parametrize("seed", range(4))
def test_search_finds_the_best_of_all_small_graphs(criterion, seed):
    X = tangled(400, 4, seed)

    def best_family(child, earlier):
        subsets = (s for size in range(4) for s in itertools.combinations(earlier, size))
        return max(family_score(X, child, subset, criterion) for subset in subsets)

    best = max(
        sum(best_family(child, order[:place]) for place, child in enumerate(order))
        for order in itertools.permutations(range(4))
    )
    graph = learned(X, "search", criterion=criterion)
    found = sum(family_score(X, node, list(graph.predecessors(node)), criterion) for node in graph)
    assert found == pytest.approx(best)


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize(
    "estimator",
    [
        BNClassifier(structure="tree"),
        BNClassifier(structure="search"),
        BNMixture(2, structure="tree", tol=1e-2),
        BNMixture(2, tol=1e-2),
    ],
    ids=repr,
)
def test_every_learner_obeys_the_constraints(mixed_table, estimator, gaps):
    required, forbidden = [("b", "w"), ("w", "x")], [("a", "b"), ("b", "a"), ("x", "y")]
    estimator.set_params(required_edges=required, forbidden_edges=forbidden, max_parents=1)
    estimator.set_params(edge_prior={("y", "z"): 0}, random_state=0)
    estimator.fit(mixed_table(300, gaps), np.arange(300) % 2)
    for group in range(2):
        graph = estimator.networks_[group].graph
        assert set(graph.edges) > set(required)
        assert not set(graph.edges) & {*forbidden, ("y", "z")}
        assert max(degree for _, degree in graph.in_degree) == 1


@pytest.mark.parametrize("structure", ["tree", "search"])
def test_no_parents_means_no_edges(mixed_table, structure):
    assert not learned(mixed_table(200), structure, max_parents=0).edges


def test_prior_odds_are_weighed_against_the_score():
    X = np.random.default_rng(0).integers(2, size=(200, 2))
    shortfall = family_score(X, 0, [], "bic") - family_score(X, 0, [1], "bic")
    for margin, edges in [(0.01, [(1, 0)]), (-0.01, [])]:
        prior = {(1, 0): np.exp(shortfall + margin)}
        assert list(learned(X, "search", edge_prior=prior).edges) == edges


@pytest.mark.parametrize("structure", ["tree", "search"])
def test_weights_act_as_repeated_rows_in_any_order(mixed_table, structure):
    X, rng = mixed_table(150, gaps=0.2), np.random.default_rng(1)
    weights = rng.integers(3, size=150)
    repeated = X.iloc[rng.permutation(np.repeat(np.arange(150), weights))]
    imputer = BNImputer(structure=structure, random_state=0)
    expected = imputer.fit(repeated).score(X)
    assert imputer.fit(X, sample_weight=weights).score(X) == pytest.approx(expected, abs=1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("structure", ["naive", "tree", "search", "auto"])
@pytest.mark.parametrize(
    "columns",
    [
        {"x": [0.5]},
        {"a": ["p"], "x": [0.5]},
        {"a": ["p", "p", "p"]},
        {"a": ["p", None, "q"], "blank": [np.nan] * 3, "x": [np.nan, 0.5, 1.5]},
        {"x": [0.5, np.nan, 1.5, np.nan], "y": [np.nan, 2.5, np.nan, 0.1]},
    ],
)
@pytest.mark.parametrize("alpha", [None, 0])
def test_tiny_tables_fit(columns, structure, alpha):
    X = pd.DataFrame(columns)
    mixture = BNMixture(3, structure=structure, alpha=alpha, random_state=0).fit(X)
    assert np.isfinite(mixture.score_samples(X)).all()
