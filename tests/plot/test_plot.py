import io
import itertools
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from skbn import BayesianNetwork, BNClassifier, BNImputer, BNMixture, plot
from skbn.datasets import make_network

ODD = [r"$\nope$", "<b>&amp;", "_hidden"]

pytestmark = pytest.mark.usefixtures("no_windows")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    level = rng.normal(size=80)
    columns = [level, level + rng.normal(size=80), np.where(level > 0, ODD[0], ODD[1])]
    return pd.DataFrame(dict(zip(ODD, columns, strict=True)), [f"${i}_$" for i in range(80)])


@pytest.fixture(scope="module")
def gapped(table):
    return table.mask(np.random.default_rng(1).random(table.shape) < 0.15)


@pytest.fixture(scope="module")
def imputer(gapped):
    return BNImputer([(ODD[2], ODD[0]), (ODD[0], ODD[1])]).fit(gapped)


def chain(*nodes):
    parents = {child: (parent,) for parent, child in itertools.pairwise(nodes)}
    tables = {node: np.full((2 if node in parents else 1, 2), 0.5) for node in nodes}
    return BayesianNetwork.from_arrays(dict.fromkeys(nodes, (0, 1)), parents, tables)


def boxes(ax):
    patches = [patch for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    return {text.get_text(): box for text, box in zip(ax.texts, patches, strict=False)}


def arrows(ax):
    """Each edge's patch, by the boxes that its curve starts and ends at."""
    extents = {name: box.get_bbox().padded(3) for name, box in boxes(ax).items()}

    def at(point):
        (name,) = (name for name, extent in extents.items() if extent.contains(*point))
        return name

    patches = [patch for patch in ax.patches if isinstance(patch, FancyArrowPatch)]
    return {tuple(map(at, each._path_original.vertices[[0, -1]])): each for each in patches}


def svg_texts(ax):
    svg = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return [
        element.text for element in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")
    ]


@pytest.mark.parametrize("n_nodes", [1, 2, 3, 70])
@pytest.mark.parametrize("own_axes", [False, True])
def test_every_node_and_edge_is_drawn_and_no_labels_overlap(n_nodes, own_axes):
    network = make_network(n_nodes, random_state=0)
    given = plt.subplots()[1] if own_axes else None
    ax = plot.plot_network(network, max_edges=None, ax=given)
    ax.figure.canvas.draw()
    assert ax is given or not own_axes
    assert set(boxes(ax)) == set(network.nodes)
    assert set(arrows(ax)) == set(network.graph.edges)
    extents = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(extents, 2))
    assert all(ax.bbox.contains(*corner) for extent in extents for corner in extent.corners())
    assert own_axes or ax.texts[0].get_size() == pytest.approx(7)
    for ends, arrow in arrows(ax).items():
        curves = [curve(np.linspace(0, 1, 20)) for curve, _ in arrow._path_original.iter_bezier()]
        crossed = {
            n for n, box in boxes(ax).items() if box.get_bbox().count_contains(np.vstack(curves))
        }
        assert crossed <= set(ends)


def test_the_strongest_edges_fit_a_column_and_show_their_signs():
    rng = np.random.default_rng(0)
    slopes = np.linspace(0.2, 2, 40) * np.resize([1, -1], 40)
    causes = rng.normal(size=(500, 40))
    X = pd.DataFrame(np.hstack([causes, causes * slopes + rng.normal(size=causes.shape)]))
    X = X.add_prefix("GENE")
    network = BNImputer(list(zip(X.columns[:40], X.columns[40:], strict=True))).fit(X).network_
    ax = plot.plot_network(network)
    edges = network.edges().head(25).set_index(["source", "target"])
    drawn = arrows(ax)
    assert set(drawn) == set(edges.index)
    assert ax.figure.get_figwidth() <= 3.5
    assert "The first 25 of 40 edges" in svg_texts(ax)
    widths = [drawn[edge].get_linewidth() for edge in edges.index]
    assert widths == sorted(widths, reverse=True)
    colours = {(drawn[edge].get_edgecolor(), sign) for edge, sign in edges["sign"].items()}
    assert len(colours) == len(dict(colours)) == 2


def test_evidence_colours_follow_the_plan():
    ax = plot.plot_network(chain(*"abcdefg"), evidence=pd.Series({"c": 0, "e": 1, "g": None}))
    by_colour = {}
    for name, box in boxes(ax).items():
        by_colour[box.get_facecolor()] = by_colour.get(box.get_facecolor(), "") + name
    assert sorted(by_colour.values()) == ["ab", "ce", "d", "fg"]


def test_side_by_side_nodes_align():
    left, right = plot.plot_networks({"one": chain(*"abc"), "two": chain(*"cab")})
    for name, box in boxes(left).items():
        assert box.get_bbox().bounds == boxes(right)[name].get_bbox().bounds
    assert (set(arrows(left)), set(arrows(right))) == (
        {("a", "b"), ("b", "c")},
        {("c", "a"), ("a", "b")},
    )
    assert left.figure.get_figwidth() <= 7.2


def test_confidence_sets_the_width_and_only_a_sure_direction_has_an_arrowhead():
    columns = ["class", "source", "target", "confidence", "direction", "sign", "strength"]
    records = [("x", "a", "b", 1.0, 0.5, 1, 0.1), ("x", "b", "c", 0.4, 0.9, 1, 0.9)]
    edges = pd.DataFrame([*records, ("y", "c", "a", 0.5, 1.0, -1, 0.5)], columns=columns)
    left, right = map(arrows, plot.plot_networks(edges))
    assert left["a", "b"].get_linewidth() > left["b", "c"].get_linewidth()
    assert [left[edge].get_arrowstyle().arrow for edge in sorted(left)] == ["-", "-|>"]
    assert set(right) == {("c", "a")}
    without = edges.astype({"class": "category"}).query("confidence > 0.9")
    assert [len(arrows(ax)) for ax in plot.plot_networks(without)] == [1, 0]
    with pytest.raises(ValueError, match="plot_networks"):
        plot.plot_network(edges)


def test_the_heat_map_shows_gaps_as_gaps(gapped):
    X = gapped.fillna({ODD[2]: "?"})
    mixture = BNMixture(structure="naive", missing_values="?", random_state=0).fit(X)
    ax = plot.plot_clusters(mixture, X)
    image, labels = ax.images[0].get_array(), [each.get_text() for each in ax.get_yticklabels()]
    gaps = dict(
        zip((label.split(" = ")[0] for label in labels), image.mask.sum(axis=1), strict=True)
    )
    assert gaps == gapped.isna().sum().to_dict()
    assert set(labels) <= set(svg_texts(ax))
    levels, size = image[labels.index(ODD[0])], np.count_nonzero(mixture.predict(X) == 0)
    assert abs(levels[:size].mean() - levels[size:].mean()) > 1


def test_a_large_network_needs_a_choice_of_nodes():
    network = chain(*range(400))
    with pytest.raises(ValueError, match="nodes="):
        plot.plot_network(network, max_edges=None)
    with pytest.raises(ValueError, match="'absent'"):
        plot.plot_network(network, nodes=["absent"])
    assert set(arrows(plot.plot_network(network, nodes=[3, 4, 9]))) == {("3", "4")}


def test_explanation_bars_are_the_effects(gapped, table):
    explanation = BNClassifier("naive").fit(gapped[ODD[:2]], table[ODD[2]]).explain(table[ODD[:2]])
    ax = plot.plot_explanation(explanation, 3)
    effects = sorted(explanation.effects.iloc[3], key=abs, reverse=True)
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], effects)
    assert any(text.startswith(f"{ODD[0]} = ") for text in svg_texts(ax))


def test_an_infinite_effect_is_drawn():
    classifier = BNClassifier("naive", alpha=0).fit([[0], [1]], ["a", "b"])
    ax = plot.plot_explanation(classifier.explain([[1]]))
    assert 0 < ax.patches[0].get_width() < ax.get_xlim()[1]
    assert "+inf" in svg_texts(ax)


def test_convergence_is_the_objective(imputer):
    ax = plot.plot_convergence(imputer, label=ODD[0])
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), imputer.objective_)
    assert f"{ODD[0]}: converged" in svg_texts(ax)


def test_continuous_gaps_show_intervals_and_truth(imputer, gapped, table):
    posterior = imputer.posterior(gapped)
    ax = plot.plot_imputation(posterior, ODD[0], truth=table, max_cells=5)
    shown = posterior[posterior["column"] == ODD[0]].head(5)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends, shown[["lower", "upper"]])
    np.testing.assert_allclose(ax.lines[0].get_xdata(), shown["mean"])
    np.testing.assert_allclose(ax.lines[1].get_xdata(), table.loc[shown["row"], ODD[0]])
    assert set(shown["row"]) <= set(svg_texts(ax))


def test_categorical_gaps_show_probabilities(imputer, gapped):
    posterior = imputer.posterior(gapped)
    ax = plot.plot_imputation(posterior, ODD[2])
    best = [bar.get_width() for bar in ax.patches if bar.get_x() == 0]
    np.testing.assert_allclose(best, posterior["probability"].dropna())
    assert set(ODD[:2]) <= set(svg_texts(ax))
    with pytest.raises(ValueError, match="column="):
        plot.plot_imputation(posterior)
    with pytest.raises(ValueError, match="no gap to draw in 'absent'"):
        plot.plot_imputation(posterior, "absent")


def test_network_labels_stay_text():
    (ax,) = plot.plot_networks({"$title$": chain(*ODD, "a\x01-->b")})
    assert set(svg_texts(ax)) >= {"$title$", *ODD, r"a\x01-->b"}
    svg = io.BytesIO()
    ax.figure.savefig(svg, format="svg")  # as outlines, with the labels in comments
    assert not ElementTree.fromstring(svg.getvalue()).findall(".//{*}b")


def test_numbers_say_what_they_name_and_counts_stay_readable():
    X = pd.DataFrame({"reads": [15234.0, 14000.0, 300.0, 500.0]})
    ax = plot.plot_explanation(BNClassifier("naive").fit(X, [0, 0, 1, 1]).explain(X))
    assert ax.get_title().startswith("Row 0: class 0 rather than class 1")
    assert "reads = 15,234" in svg_texts(ax)


def test_a_wrong_fill_stands_out():
    X = pd.DataFrame({"site": ["lung", "lung", "colon", None, None]})
    truth = X.fillna({"site": pd.Series({3: "lung", 4: "colon"})})
    ax = plot.plot_imputation(BNImputer("naive").fit(X).posterior(X), truth=truth)
    colours = {text.get_text(): text.get_color() for text in ax.texts}
    assert colours["true: lung"] != colours["true: colon"]
