import networkx as nx
import numpy as np
import pytest

from skbn.datasets import make_network

KINDS = ["erdos_renyi", "island", "barabasi_albert", "watts_strogatz"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_neighbours", [0, 1.4, 2, 2.76, 4])
def test_the_mean_degree_is_as_asked(kind, n_neighbours):
    graph = make_network(100, graph=kind, n_neighbours=n_neighbours, random_state=0).graph
    assert set(graph) == {f"x{i}" for i in range(100)}
    assert graph.number_of_edges() == round(50 * n_neighbours)
    assert nx.is_directed_acyclic_graph(graph)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_nodes", [1, 2, 3, 4, 5])
def test_tiny_graphs_hold_what_they_can(kind, n_nodes):
    assert len(make_network(n_nodes, graph=kind, n_neighbours=9, random_state=0).nodes) == n_nodes


def test_kinds_have_their_shapes():
    graphs = {kind: make_network(400, graph=kind, random_state=0).graph for kind in KINDS}
    sides = [[int(node[1:]) < 200 for node in edge] for edge in graphs["island"].edges]
    assert sum(a != b for a, b in sides) == 40
    hub = {kind: max(degree for _, degree in graph.degree) for kind, graph in graphs.items()}
    assert hub["barabasi_albert"] > 2 * hub["erdos_renyi"]
    ring = [abs(int(a[1:]) - int(b[1:])) == 1 for a, b in graphs["watts_strogatz"].edges]
    assert 0.4 < np.mean(ring) < 0.6


def test_tables_are_seeded_and_within_their_range():
    first, again, other = (make_network(20, n_states=3, random_state=seed) for seed in (1, 1, 2))
    assert first.parents == again.parents != other.parents
    for node in first.nodes:
        table = first.table(node).to_numpy()
        np.testing.assert_array_equal(table, again.table(node))
        np.testing.assert_allclose(table.sum(axis=1), 1)
        assert (table.max(axis=1) <= 19 * table.min(axis=1)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"graph": "ring"}, "erdos_renyi"),
        ({"n_states": 1}, "n_states"),
        ({"n_neighbours": -1}, "n_neighbours"),
        ({"n_neighbours": 40, "n_states": 10}, "entries"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_network(100, **arguments)
