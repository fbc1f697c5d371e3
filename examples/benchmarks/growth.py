"""How time and memory grow when a table has ten times the rows, or ten times the columns.

usage: python growth.py [rows] [columns]

Memory is the peak of what NumPy and Python allocate during a second call, above what they held.
"""

import tracemalloc
import warnings

from _common import run_parts
from interfaces import Shape, calls, milliseconds, simulate

MODELS = ["BNClassifier", "BNImputer", "BNMixture", "PanelSelector", "BayesianNetwork"]
METHODS = {"predict_proba", "transform", "call", "log_probability", "marginals"}


def peak_mebibytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def costs(model, shape):
    X, y = simulate(shape)
    return {
        method: (milliseconds(call), peak_mebibytes(call))
        for method, _, call in calls(model, "auto", shape, X, y)
        if method in METHODS or "fit" in method
    }


def compare(small, large):
    for model in MODELS:
        costs(model, Shape(60, 2, 2, 2, 5, 1))  # compile
        before, after = costs(model, small), costs(model, large)
        for method, (spent, peak) in after.items():
            print(
                f"{model + '.' + method:32} {spent:9,.0f} ms x{spent / before[method][0]:<5.1f}"
                f"{peak:7,.0f} MiB x{peak / before[method][1]:.1f}"
            )


def rows():
    """from 2,000 to 20,000 rows of 50 mixed columns"""
    compare(*(Shape(size, 25, 25, 3, size, 1) for size in (2_000, 20_000)))


def columns():
    """from 2,000 to 20,000 continuous columns of 200 rows"""
    compare(*(Shape(200, 0, size, 3, 200, 1) for size in (2_000, 20_000)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, rows, columns)
