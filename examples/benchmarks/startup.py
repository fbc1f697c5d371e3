"""How long a first fit takes while it compiles, and a later one in a new process.

usage: python startup.py [categorical] [mixed] [continuous]
"""

import os
import subprocess
import sys
import tempfile
from itertools import product

from _common import timed

FLOOR = "import numba, sklearn.base"
FIT = """
import numpy as np, skbn
X = np.random.default_rng(0).normal(size=(200, 10)).cumsum(axis=1)
X[:, :{n_binary}] = X[:, :{n_binary}] > 0
X[::3, 1::3] = np.nan
skbn.{estimator}.fit(X, X[:, 0] > 0).score_samples(X)
"""
KINDS = {"categorical": 10, "mixed": 5, "continuous": 0}
ESTIMATORS = ["BNImputer([(0, 1), (1, 2)])", "BNClassifier()", "BNImputer()", "BNMixture()"]


def seconds(code, cache, repeats):
    command, variables = [sys.executable, "-c", code], os.environ | {"NUMBA_CACHE_DIR": cache}
    return timed(subprocess.check_call, command, env=variables, repeats=repeats)[0]


if __name__ == "__main__":
    print(f"Seconds for the first process, and what a later one takes beyond {FLOOR!r}")
    for estimator, kind in product(ESTIMATORS, sys.argv[1:] or KINDS):
        code = FIT.format(estimator=estimator, n_binary=KINDS[kind])
        with tempfile.TemporaryDirectory() as cache:
            first, later = seconds(code, cache, 1), seconds(code, cache, 3)
            floor = seconds(FLOOR, cache, 3)
        print(f"{estimator:28} {kind:12} {first:5.1f} {later - floor:5.2f}", flush=True)
