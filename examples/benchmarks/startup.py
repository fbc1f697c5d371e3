"""How long a first fit takes while it compiles, and a later one in a new process."""

import os
import subprocess
import sys
import tempfile

from _common import timed

FLOOR = "import numba, sklearn.base"
FIT = """
import numpy as np, skbn
X = np.random.default_rng(0).{draw}.astype(float)
X[::3, 1] = np.nan
skbn.{estimator}.fit(X, X[:, 0] > 0).{method}(X)
"""
BINARY, NORMAL = "integers(2, size=(200, 5))", "normal(size=(200, 5))"
CASES = {
    "a given graph, categorical": (BINARY, "BNImputer([(0, 1), (1, 2)])", "transform"),
    "a given graph, continuous": (NORMAL, "BNImputer([(0, 1), (1, 2)])", "transform"),
    "the default classifier, categorical": (BINARY, "BNClassifier()", "predict"),
    "the default classifier, continuous": (NORMAL, "BNClassifier()", "predict"),
    "the default imputer, categorical": (BINARY, "BNImputer()", "transform"),
    "the default imputer, continuous": (NORMAL, "BNImputer()", "transform"),
}


def seconds(code, cache, repeats):
    command, variables = [sys.executable, "-c", code], os.environ | {"NUMBA_CACHE_DIR": cache}
    return timed(subprocess.check_call, command, env=variables, repeats=repeats)[0]


if __name__ == "__main__":
    for name, (draw, estimator, method) in CASES.items():
        code = FIT.format(draw=draw, estimator=estimator, method=method)
        with tempfile.TemporaryDirectory() as cache:
            first, later = seconds(code, cache, 1), seconds(code, cache, 3)
            floor = seconds(FLOOR, cache, 3)
        print(f"{name:36} first {first:4.1f} s; later {later - floor:.2f} s over {FLOOR!r}")
