"""How far each learned edge can be believed."""

from collections.abc import Hashable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone

from skbn._arrays import Ints
from skbn._estimators.base import NetworkEstimator
from skbn._estimators.classifier import BNClassifier
from skbn._estimators.labels import class_numbers, read_target
from skbn._estimators.mixture import BNMixture
from skbn._estimators.resampling import bootstrap, overlaps
from skbn._learning.graph.request import read_graph
from skbn._model.dag import compelled_edges
from skbn._model.edges import edge_effects
from skbn._table import as_table

#: Its group, parent and child, whether it could not as well be reversed, its sign and its strength.
type _Edge = tuple[int, Hashable, Hashable, bool, int, float]


def edge_confidence(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    n_resamples: int = 20,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> pd.DataFrame:
    """The share of bootstrap refits that hold each edge, in either direction.

    Parameters
    ----------
    estimator : BNClassifier, BNImputer or BNMixture
        With ``structure="search"`` or ``"tree"``. It need not be fitted, and is not changed.
    X : table of shape (n_rows, n_features)
    y : array of shape (n_rows,), optional
        A classifier's labels. Each sample keeps the sizes of the classes.
    groups : array of shape (n_rows,), optional
        Each row's patient. A patient's rows are drawn together.
    n_resamples : int, default=20
    n_jobs, random_state : optional
        By default, the estimator's.

    Returns
    -------
    DataFrame
        A row for each pair that any refit links, the surest first: ``source``, ``target``,
        ``confidence``, and over the refits that link them, the share in which the edge has this
        ``direction``, and its usual ``sign`` and mean ``strength``, as in
        ``BayesianNetwork.edges``. An edge that could as well be reversed counts half each way.
        A first column gives the ``class`` or the ``cluster``.

    Examples
    --------
    >>> from skbn import BNImputer
    >>> a, noise, c = np.random.default_rng(0).normal(size=(3, 200))
    >>> X = pd.DataFrame({"a": a, "b": noise - a, "c": c})
    >>> edges = edge_confidence(BNImputer("search", random_state=0), X)
    >>> edges[["confidence", "sign"]].iloc[0].tolist()
    [1.0, -1.0]
    """
    if not isinstance(estimator, NetworkEstimator):
        raise TypeError(
            f"edge_confidence takes a BNClassifier, BNImputer or BNMixture, not a "
            f"{type(estimator).__name__}. Of a pipeline, pass the last step and its input."
        )
    given = {"n_jobs": n_jobs, "random_state": random_state}
    whole = clone(estimator).set_params(**{k: v for k, v in given.items() if v is not None})
    if whole._request().is_learned and whole._request().structure == "auto":
        raise ValueError('structure="auto" has no one graph. Pass structure="search" or "tree".')
    whole.fit(X, y)

    table = as_table(X)
    strata: Ints = np.zeros(table.n_rows, np.int64)
    read, key = _edges, None
    if isinstance(whole, BNMixture):
        read, key = partial(_matched_edges, X, whole.predict(X)), "cluster"
    elif isinstance(whole, BNClassifier):
        strata = class_numbers(read_target(y, table, whole.missing_values), whole.classes_)
        key = "class" if whole.target is None else None
    found = bootstrap(whole, X, y, groups, strata, n_resamples, read)
    edges = _tally(found, [variable.name for variable in whole._state.nodes])
    numbers = edges.pop("group").to_numpy()
    if key:
        labels = whole._labels(np.arange(whole._state.n_groups))  # with those that have no edge
        edges.insert(0, key, pd.Categorical.from_codes(numbers, labels))
    return edges


def _edges(fitted: Any) -> list[_Edge]:
    has_target = getattr(fitted, "target", None) is not None  # then all classes share one network
    known = read_graph(fitted.required_edges, "required_edges")[1]
    known += [edge[::-1] for edge in read_graph(fitted.forbidden_edges, "forbidden_edges")[1]]
    edges: list[_Edge] = []
    for group, network in enumerate(fitted._networks()[: 1 if has_target else None]):
        graph, names = network.graph, [variable.name for variable in network.variables]
        fixed = compelled_edges(graph, known if isinstance(fitted.structure, str) else graph.edges)
        for parent, child, sign, strength in edge_effects(network.block, network.variables):
            ends = names[parent], names[child]
            edges.append((group, *ends, ends in fixed, sign, strength))
    return edges


def _matched_edges(X: Any, clusters: Ints, refit: Any) -> list[_Edge]:
    """With the refit's clusters numbered as those that they overlap most."""
    shared = overlaps(refit.predict(X), clusters, refit.n_components)
    numbers = linear_sum_assignment(shared, maximize=True)[1].tolist()
    return [(numbers[edge[0]], *edge[1:]) for edge in _edges(refit)]


def _tally(found: list[list[_Edge]], names: list[Hashable]) -> pd.DataFrame:
    numbers = {name: number for number, name in enumerate(names)}
    records = []
    for group, parent, child, is_fixed, *effect in chain(*found):
        is_forward = numbers[parent] < numbers[child]
        ends = sorted([numbers[parent], numbers[child]])
        records.append((group, *ends, is_forward if is_fixed else 0.5, is_forward, *effect))
    columns = ["group", "first", "second", "forward", "drawn_forward", "sign", "strength"]
    edges = pd.DataFrame(np.array(records, float).reshape(-1, len(columns)), columns=columns)
    pairs = edges.astype(dict.fromkeys(columns[:3], int)).groupby(columns[:3])
    means = pairs.mean().assign(confidence=pairs.size() / len(found)).reset_index()
    means = means.sort_values(["group", "confidence", "strength"], ascending=[True, False, False])
    leaning = means["forward"].where(means["forward"] != 0.5, means["drawn_forward"])
    nodes = means[["first", "second"]].to_numpy().T
    nodes = np.where(leaning >= 0.5, nodes, nodes[::-1])
    source, target = ([names[node] for node in each] for each in nodes.tolist())
    return pd.DataFrame(
        {
            "group": means["group"],
            "source": source,
            "target": target,
            "confidence": means["confidence"],
            "direction": np.maximum(means["forward"], 1 - means["forward"]),
            "sign": np.sign(means["sign"]).astype(int),
            "strength": means["strength"],
        }
    ).reset_index(drop=True)
