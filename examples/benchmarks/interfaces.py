"""Time every public method through pandas, polars and NumPy, on small and large tables.

usage: python interfaces.py [SHAPE ...] [--structure auto] [--kinds pandas]

The tables are simulated, with 10% gaps. Each model is fitted on at most FIT_ROWS rows. A method
that answers about every cell (explain, posterior and so on) gets the first few rows only, and
the table says how many.
"""

import argparse
import tempfile
import warnings
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from _common import timed
from sklearn.exceptions import ConvergenceWarning

import skbn
from skbn import BNImputer, BNMixture

FIT_ROWS = 20_000
PATIENCE = 20_000  # milliseconds; a slower method is timed on one kind of table only
MODELS = ["BNClassifier", "BNImputer", "BNMixture", "PanelSelector", "BayesianNetwork", "skbn"]
BY_ROW = ["predict_proba", "call", "transform", "score_samples"]
BY_CELL = ["explain", "value_of_information", "sample", "posterior"]
BY_TABLE = ["align", "report", "coverage", "markers"]
N_RESAMPLES = 3
N_TABLES = 20  # to pool


class Shape(NamedTuple):
    n_rows: int
    n_categorical: int
    n_continuous: int
    n_classes: int
    n_asked: int  # rows to predict
    n_detailed: int  # rows for the methods that answer about every cell


SHAPES = {
    "one-row": Shape(2_000, 25, 25, 3, 1, 1),
    "long": Shape(200_000, 40, 10, 3, 200_000, 1_000),
    "wide": Shape(200, 0, 20_000, 3, 200, 1),
    "100-classes": Shape(10_000, 25, 25, 100, 10_000, 10),
}
KINDS = {"pandas": lambda X: X, "polars": pl.from_pandas, "numpy": lambda X: X.to_numpy()}


def simulate(shape):
    """Columns driven by a class and three shared factors. The categorical ones are 0, 1 or 2."""
    rng = np.random.default_rng(0)
    n_columns = shape.n_categorical + shape.n_continuous
    y = rng.integers(shape.n_classes, size=shape.n_rows)
    factors = rng.normal(size=(shape.n_rows, 3)) + rng.normal(size=(shape.n_classes, 3))[y]
    cells = rng.normal(size=(n_columns, 3)) @ factors.T
    for position, column in enumerate(cells):
        column += rng.normal(size=shape.n_rows)
        if position < shape.n_categorical:
            column[:] = np.digitize(column, [-1, 1])
        column[rng.random(shape.n_rows) < 0.1] = np.nan
    return pd.DataFrame(cells.T, copy=False).add_prefix("x"), y


def estimator_calls(estimator, shape, X, y):
    """Each method's name, its number of rows, and a call. The fit comes first."""
    few = min(shape.n_rows, FIT_ROWS)
    yield "fit", few, partial(estimator.fit, X[:few], y[:few])
    for method in filter(partial(hasattr, estimator), BY_ROW + BY_CELL):
        size = shape.n_asked if method in BY_ROW else shape.n_detailed
        if (type(estimator), method) != (BNMixture, "sample"):  # it takes no table
            yield method, size, partial(getattr(estimator, method), X[:size])
    for method in filter(partial(hasattr, estimator), BY_TABLE):
        yield method, few, partial(getattr(estimator, method), X[:few])
    if isinstance(estimator, BNMixture):
        yield "stability", few, partial(estimator.stability, X[:few], n_resamples=N_RESAMPLES)
        yield "sample", few, partial(estimator.sample, few)
    if isinstance(estimator, BNImputer):
        yield "summary", few, estimator.summary
    with tempfile.TemporaryDirectory() as folder:
        yield "save", few, partial(skbn.save, estimator, Path(folder, "model.skbn"))
        yield "load", few, partial(skbn.load, Path(folder, "model.skbn"))


def selector_calls(shape, X, y):
    few, selector = min(shape.n_rows, FIT_ROWS), skbn.PanelSelector(random_state=0)
    size = min(20, X.shape[1] // 2)
    yield "fit", few, partial(selector.set_params(n_features_to_select=size).fit, X[:few], y[:few])
    yield "transform", shape.n_asked, partial(selector.transform, X[: shape.n_asked])


def network_calls(shape, X):
    chain = list(pairwise(getattr(X, "columns", range(X.shape[1]))))
    imputer, few = BNImputer(chain, max_iter=3), min(shape.n_rows, FIT_ROWS)
    yield "partial_fit of a chain", few, partial(imputer.partial_fit, X[:few])
    for method, size in {
        "log_probability": shape.n_asked,
        "marginals": min(shape.n_asked, few),
    }.items():
        yield method, size, partial(getattr(imputer.network_, method), X[:size])
    network = imputer.network_
    evidence = network.sample(1, random_state=0).iloc[0, 1::2].to_dict()
    yield "sample", few, partial(network.sample, few)
    yield "query", 1, partial(network.query, network.nodes[0], evidence)
    yield "most_probable", 1, partial(network.most_probable, evidence)
    yield "plan", 1, partial(network.plan, evidence)


def function_calls(shape, X):
    few, trees = min(shape.n_rows, FIT_ROWS), BNImputer("tree", random_state=0)
    yield (
        "edge_confidence",
        few,
        partial(skbn.edge_confidence, trees, X[:few], n_resamples=N_RESAMPLES),
    )
    yield "pool", N_TABLES, partial(skbn.pool, X[:N_TABLES], X[:N_TABLES] * X[:N_TABLES])


def calls(model, structure, shape, X, y):
    if model == "BayesianNetwork":
        return network_calls(shape, X)
    if model == "skbn":
        return function_calls(shape, X)
    if model == "PanelSelector":
        return selector_calls(shape, X, y)
    estimator = getattr(skbn, model)(structure=structure, random_state=0)
    return estimator_calls(estimator, shape, X, y)


def milliseconds(call):
    seconds, _ = timed(call)
    return 1000 * (timed(call, repeats=5)[0] if seconds < 0.02 else seconds)


def lines(shape, arguments):
    X, y = simulate(shape)
    tables = [KINDS[kind](X) for kind in arguments.kinds]
    yield f"{'':38}{'rows':>10}" + "".join(f"{kind:>11}" for kind in arguments.kinds)
    for model in arguments.models:
        by_kind = [calls(model, arguments.structure, shape, table, y) for table in tables]
        for alike in zip(*by_kind, strict=True):
            method, n_rows, _ = alike[0]
            times = ""
            for _, _, call in alike:
                times += f"{(spent := milliseconds(call)):11,.1f}"
                if spent > PATIENCE and method != "fit":
                    break
            yield f"{model + '.' + method:38}{n_rows:10,}{times}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--structure", default="auto")
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=KINDS)
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    list(lines(Shape(60, 2, 2, 2, 5, 1), arguments))  # compile
    for name in arguments.shapes:
        shape = SHAPES[name]
        n_columns = shape.n_categorical + shape.n_continuous
        print(f"\n{name}: {n_columns:,} columns, {shape.n_classes} classes; milliseconds")
        for line in lines(shape, arguments):
            print(line, flush=True)


if __name__ == "__main__":
    main()
