import subprocess
import sys

import pytest

UNDER_A_CAP = """
import resource
import numpy as np, pandas as pd, pytest
from skbn import BNClassifier, BNImputer, BNMixture

with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + 2**28
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

codes = np.arange(200_000) % 50_000
tables = [
    (np.broadcast_to(0.5, (10**9, 100)), None, "limit is 2,000,000,000 cells"),
    (np.broadcast_to(0.5, (2, 10**8)), None, "limit is 1,000,000"),
    (pd.DataFrame({"a": [f"state {code}" for code in codes]}), None, "50,000 states"),
    (pd.DataFrame({"a": pd.Categorical(codes)}), None, "50,000 states"),
    (pd.DataFrame({"a": codes}), "all", "50,000 states"),
]
for estimator in (BNClassifier, BNImputer, BNMixture):
    for X, categorical, message in tables:
        with pytest.raises(ValueError, match=message):
            estimator(categorical_features=categorical).fit(X, np.broadcast_to(0, len(X)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is set the Linux way")
def test_tables_past_a_limit_are_refused_within_a_memory_cap():
    result = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
