"""The sign, strength and confidence of edges, and prior knowledge of them."""

import io
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mutual_info_score
from sklearn.pipeline import make_pipeline

import skbn
from skbn import BayesianNetwork, BNClassifier, BNImputer, BNMixture, edge_confidence
from skbn._model.dag import compelled_edges


def test_strength_between_normal_nodes_is_the_partial_correlation():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    X = pd.DataFrame({"a": a, "b": 100 * (a + b), "c": 2 * a - b + noise + 1e3})
    network = BNImputer([("a", "b"), ("a", "c"), ("b", "c")], alpha=0).fit(X).network_
    edges = network.edges().set_index(["source", "target"])
    precision = np.linalg.inv(X.corr())
    partial = -precision[2, :2] / np.sqrt(precision.diagonal()[:2] * precision[2, 2])
    expected = {("a", "c"): partial[0], ("b", "c"): partial[1], ("a", "b"): X["a"].corr(X["b"])}
    assert (edges["sign"] * edges["strength"]).to_dict() == pytest.approx(expected, abs=1e-6)
    assert edges["strength"].is_monotonic_decreasing


def test_strength_between_categories_follows_their_mutual_information():
    rng = np.random.default_rng(0)
    gene = rng.integers(2, size=500)
    other = gene ^ (rng.random(500) < 0.8)
    site = np.array(["lung", "skin", "colon"])[gene + rng.integers(2, size=500)]
    X = pd.DataFrame({"gene": gene, "other": other, "site": site})
    edges = BNImputer([("gene", "other"), ("gene", "site")], alpha=0).fit(X).network_.edges()
    information = [mutual_info_score(gene, X[target]) for target in edges["target"]]
    assert_allclose(edges["strength"], np.sqrt(1 - np.exp(-2 * np.array(information))))
    assert dict(edges[["target", "sign"]].to_numpy()) == {"other": -1, "site": 0}


@pytest.mark.parametrize("shift", [-2, 2])
def test_strength_of_a_shift_is_the_point_biserial_correlation(shift):
    level = {"no": {"intercept": 5, "variance": 1}, "yes": {"intercept": 5 + shift, "variance": 1}}
    tables = {"gene": {"no": 0.5, "yes": 0.5}, "level": level}
    (edge,) = BayesianNetwork([("gene", "level")], tables, ["level"]).edges().itertuples()
    assert edge.sign * edge.strength == pytest.approx(shift / np.sqrt(4 + shift**2))


@pytest.mark.parametrize("seed", range(20))
def test_compelled_edges_are_those_that_all_equivalent_graphs_share(seed):
    def colliders(graph):
        pairs = ((*pair, child) for child in graph for pair in permutations(graph.pred[child], 2))
        return {(a, b, c) for a, b, c in pairs if not graph.to_undirected().has_edge(a, b)}

    links = nx.gnp_random_graph(5, 0.6, seed).edges
    graph, *turned = (
        nx.DiGraph([sorted(link, key=order.index) for link in links])
        for order in permutations(range(5))
    )
    expected = colliders(graph)
    alike = [set(other.edges) for other in turned if colliders(other) == expected]
    assert compelled_edges(graph, []) == set(graph.edges).intersection(*alike)


@pytest.fixture(scope="module")
def classes():
    """a and b cause c in one class. In the other, c is only the opposite of d."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde"))
    y = np.repeat(["one", "two"], 200)
    X["c"] += np.where(y == "one", X["a"] + X["b"], 20 - X["d"])
    return X, y


def surest(edges, key):
    sure = edges[edges["confidence"] >= 0.8]
    return {
        (e[key], "".join(sorted(e["source"] + e["target"])), e["sign"]) for _, e in sure.iterrows()
    }


def test_confidence_is_by_class_and_the_same_on_two_threads(classes):
    classifier = BNClassifier("search", random_state=0)
    edges = edge_confidence(classifier, *classes, n_resamples=10)
    assert surest(edges, "class") == {("one", "ac", 1), ("one", "bc", 1), ("two", "cd", -1)}
    assert (edges.head(2)["target"] == "c").all()  # a collider shows its direction
    assert (edges.head(2)["direction"] >= 0.8).all()
    assert edges[edges["class"] == "two"]["direction"].iloc[0] < 0.7  # a lone edge does not
    assert edges.equals(edge_confidence(classifier, *classes, n_resamples=10, n_jobs=2))
    assert not hasattr(classifier, "classes_")


def test_confidence_follows_clusters_from_refit_to_refit(classes):
    mixture = BNMixture(structure="tree", random_state=0)
    edges = edge_confidence(mixture, classes[0], n_resamples=3).query("strength > 0.4")
    first = mixture.fit_predict(classes[0])[0]
    assert surest(edges, "cluster") == {(first, "ac", 1), (first, "bc", 1), (1 - first, "cd", -1)}


def test_an_edge_that_rests_on_one_patient_is_unsure_if_patients_are_drawn_whole():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.random((200, 2)) < 0.03, np.ones((20, 2))]) * 1.0
    patients, imputer = np.minimum(np.arange(220), 200), BNImputer("search", random_state=0)
    assert edge_confidence(imputer, X)["confidence"].tolist() == [1]
    assert 0.3 < edge_confidence(imputer, X, groups=patients)["confidence"].item() < 0.9


def test_confidence_without_edges_and_without_a_graph(classes):
    edges = edge_confidence(BNImputer("naive"), classes[0], n_resamples=2)
    assert edges.empty
    assert list(edges) == ["source", "target", "confidence", "direction", "sign", "strength"]
    with pytest.raises(ValueError, match='structure="search"'):
        edge_confidence(BNImputer(), classes[0])
    with pytest.raises(TypeError, match="last step"):
        edge_confidence(make_pipeline(BNImputer("tree")), classes[0])


EXPORT = """#node1\tnode2\tnode1_string_id\tnode2_string_id\tcoexpression\tcombined_score
g1\tg0\t9606.P1\t9606.P0\t0.1\t0.99
g1\tg2\t9606.P1\t9606.P2\t0.9\t0.4
g2\tg0\t9606.P2\t9606.P0\t0.9\t0.4
g0\tABSENT\t9606.P0\t9606.P9\t0.9\t0.9
"""
TABLE = pd.read_csv(io.StringIO(EXPORT), sep="\t")
TRIPLES = list(TABLE[["#node1", "node2", "combined_score"]].itertuples(index=False, name=None))
LINKS = {
    "export": TABLE,
    "thousandths": TABLE.assign(combined_score=(1000 * TABLE["combined_score"]).astype(int)),
    "polars": pl.from_pandas(TABLE),
    "triples": TRIPLES,
    "pairs": [link[:2] for link in TRIPLES],
    "graph": nx.Graph([(one, two, {"weight": score}) for one, two, score in TRIPLES]),
}


@pytest.fixture(scope="module")
def faint():
    """Uncorrelated columns, but for two pairs with a correlation that chance could match."""
    draws = np.random.default_rng(0).normal(size=(200, 40))
    X = pd.DataFrame(np.linalg.qr(draws - draws.mean(axis=0))[0]).add_prefix("g")
    return X.assign(g1=X["g1"] + 0.22 * X["g0"], g11=X["g11"] + 0.22 * X["g10"])


@pytest.mark.parametrize("form", LINKS)
def test_undirected_links_let_a_faint_edge_in(form, faint):
    imputer = BNImputer("search", edge_prior=LINKS[form], random_state=0).fit(faint)
    assert list(map(set, imputer.network_.graph.edges)) == [{"g0", "g1"}]


@pytest.mark.parametrize("form", ["export", "polars", "graph"])
def test_links_are_saved_with_the_model(form, faint, tmp_path):
    imputer = BNImputer("search", edge_prior=LINKS[form], random_state=0).fit(faint)
    skbn.save(imputer, tmp_path / "model.skbn")
    refit = skbn.load(tmp_path / "model.skbn").fit(faint)
    assert refit.network_.edges().equals(imputer.network_.edges())


@pytest.mark.parametrize(
    ("links", "message"),
    [
        (TABLE.drop(columns=["#node1", "node2"]), "'9606.P1'.*'g0'"),
        (TABLE.rename(columns={"combined_score": "total"}), "Which of"),
        (pd.read_csv(io.StringIO(EXPORT)), "separator"),
        ([("g0", "g1", float("nan"))], "finite"),
        ("links.tsv", "undirected links"),
    ],
)
def test_links_that_cannot_be_read_say_why(links, message, faint):
    with pytest.raises(ValueError, match=message):
        BNImputer("search", edge_prior=links).fit(faint)


def test_odds_for_an_absent_gene_are_named_and_skipped(faint):
    odds = {("g0", "g1"): 1e3, ("g0", "ABSENT"): 5}
    with pytest.warns(UserWarning, match="'ABSENT'"):
        imputer = BNImputer("search", edge_prior=odds, random_state=0).fit(faint)
    assert list(imputer.network_.graph.edges) == [("g0", "g1")]
