"""Building a network, reading its tables, and the errors of its methods."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbn import BayesianNetwork
from tests.inference.oracle import random_network, with_gaps

COIN = {"no": 0.5, "yes": 0.5}
NOISY = {"no": {"no": 0.9, "yes": 0.1}, "yes": {"no": 0.2, "yes": 0.8}}


@pytest.fixture
def network():
    return BayesianNetwork([("rain", "wet")], {"rain": COIN, "wet": NOISY})


@pytest.mark.parametrize("seed", range(5))
def test_tables_are_read_by_label(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 5, 3)
    tables = {node: network.table(node).sample(frac=1, random_state=0) for node in network.nodes}
    for node, table in tables.items():
        if table.index.nlevels > 1:
            tables[node] = table.swaplevel()
    continuous = [node for node, states in network.states.items() if states is None]
    rebuilt = BayesianNetwork(network.graph, tables, continuous)
    X = with_gaps(network, rng, 20)
    assert_allclose(rebuilt.log_probability(X), network.log_probability(X), atol=1e-12)
    restored = pickle.loads(pickle.dumps(network))
    assert restored.nodes == network.nodes
    assert_array_equal(restored.log_probability(X), network.log_probability(X))


def test_dicts_are_keyed_by_the_parents_in_the_order_of_their_edges():
    either = {
        (a, b): {True: a or b == "x", False: not (a or b == "x")} for a in (1, 0) for b in "yx"
    }
    tables = {"a": {0: 0.75, 1: 0.25}, "b": {"x": 0.1, "y": 0.9}, "either": either}
    network = BayesianNetwork([("a", "either"), ("b", "either")], tables)
    assert_allclose(network.query("either").loc[False], 0.75 * 0.9)


def test_results_are_copies(network):
    table = network.table("wet")
    table.iloc[0] = 0.5
    network.graph.remove_node("rain")
    network.query("rain").index.name = "other"
    assert network.table("wet").loc["no", "yes"] == 0.1
    assert list(network.graph.edges) == [("rain", "wet")]
    assert network.query("rain").index.name == "rain"


def test_rounded_probabilities_are_normalized():
    network = BayesianNetwork([], {"die": dict.fromkeys("abc", 0.333)})
    assert_allclose(network.table("die"), [[1 / 3] * 3])


@pytest.mark.parametrize(
    ("edges", "tables", "message"),
    [
        ([("a", "b"), ("b", "a")], {"a": NOISY, "b": NOISY}, "cycle: '.' -> '.' -> '.'"),
        ([("a", "b")], {"b": NOISY}, "no table for 'a'"),
        ([("a", "b")], {"a": COIN, "b": COIN}, "table of 'b' needs one row for each of 'no'"),
        ([("a", "b")], {"a": COIN, "b": {"no": COIN}}, "lacks 'yes'"),
        ([], {"a": {"no": 0.5, "yes": 0.2}}, r"'a' must hold .* \[0.5, 0.2\]"),
        ([], {"a": {"no": 1.5, "yes": -0.5}}, "sum to 1"),
        ([], {"a": {"no": np.nan, "yes": 1}}, "blank"),
        ([], {"a": {"no": "half", "yes": 0.5}}, "numbers"),
        ([], {"a": [0.5, 0.5]}, "DataFrame or a dict"),
        ([], {}, "at least one node"),
        ([("a", "b", "c")], {"a": COIN}, "pairs"),
    ],
)
def test_bad_networks(edges, tables, message):
    with pytest.raises(ValueError, match=message):
        BayesianNetwork(edges, tables)


def test_bad_continuous_nodes():
    normal = {"intercept": 0, "variance": 1}
    with pytest.raises(ValueError, match=r"'age' cannot be a parent .* bin the parent"):
        BayesianNetwork([("age", "ill")], {"age": normal, "ill": COIN}, ["age"])
    with pytest.raises(ValueError, match="variance of 'age' must be positive"):
        BayesianNetwork([], {"age": normal | {"variance": 0}}, ["age"])
    with pytest.raises(ValueError, match="lacks 'age'"):
        BayesianNetwork([("age", "size")], {"age": normal, "size": normal}, ["age", "size"])


def test_a_huge_table_is_refused_before_it_is_made():
    states = dict.fromkeys([*range(12), "child"], range(10))
    with pytest.raises(ValueError, match="'child' would have 10,000,000,000,000 entries"):
        BayesianNetwork.from_arrays(states, {"child": range(12)}, dict.fromkeys(states))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda net: net.query("Rain"), "'rain'"),
        (lambda net: net.query([]), "at least one node"),
        (lambda net: net.query(["rain", "rain"]), "only once"),
        (lambda net: net.query("rain", {"wet": "maybe"}), "'maybe' is not a state of 'wet'"),
        (lambda net: net.query("rain", ["wet"]), "evidence must be a dict"),
        (lambda net: net.query("rain", method="magic"), "method must be one of"),
        (lambda net: net.query("rain", n_samples=0), "n_samples must be"),
        (lambda net: net.sample(-1), "n_rows must be"),
        (lambda net: net.sample(10**12), "n_rows must be"),
        (lambda net: net.table("snow"), "'snow'"),
    ],
)
def test_bad_questions(network, ask, message):
    with pytest.raises(ValueError, match=message):
        ask(network)


def test_a_misspelt_keyword(network):
    with pytest.raises(TypeError, match="'n_sample'"):
        network.query("rain", n_sample=5)


def test_samples_are_independent_and_reproducible(network):
    draws = network.sample(20_000, random_state=0)
    pd.testing.assert_frame_equal(draws, network.sample(20_000, random_state=0, n_jobs=2))
    rain = draws["rain"].cat.codes
    assert all(abs(rain.autocorr(lag)) < 0.03 for lag in (1, 64, 8192))
    assert network.sample(0).shape == (0, 2)


def test_a_kept_clique_tree_follows_the_evidence(network):
    for wet, expected in [("yes", 8 / 9), ("no", 2 / 11), ("yes", 8 / 9)]:
        assert_allclose(
            network.query("rain", {"wet": wet}, method="junction_tree")["yes"], expected
        )


def test_names_stay_text_in_a_notebook():
    page = BayesianNetwork([], {"<script>": {"<b>": 1.0}})._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page
