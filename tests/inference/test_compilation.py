"""The kernels' cache on disk."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from skbn import BNImputer
from skbn.datasets import make_network

CALLER = """
from skbn._inference.jit import kernel
from callee import value

@kernel
def call():
    return value()

print(call(), sum(call.stats.cache_hits.values()))
"""
CALLEE = "from skbn._inference.jit import step\n\n@step\ndef value():\n    return {}\n"


def run(folder, value, **variables):
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(value))
    os.utime(folder / "caller.py", (0, 0))
    command = [sys.executable, "-B", "caller.py"]
    output = subprocess.check_output(command, cwd=folder, env=os.environ | variables, text=True)
    return tuple(map(int, output.split()))


def test_the_cache_is_used_until_a_callee_changes(tmp_path):
    assert [run(tmp_path, value) for value in (1, 1, 2)] == [(1, 0), (1, 1), (2, 0)]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Nothing can be made below a file, whoever runs the test.
    blocker = tmp_path / "__pycache__"
    blocker.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocker / "below"))
    assert run(tmp_path, 1, **folders) == (1, 0)
    assert not list(tmp_path.rglob("*.nbi"))


def test_kernels_run_where_the_disk_is_full(tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    limit = f"import resource\nresource.setrlimit({resource.RLIMIT_FSIZE}, (0, 0))\n"
    (tmp_path / "caller.py").write_text(limit + CALLER)
    output = subprocess.check_output([sys.executable, "-B", "caller.py"], cwd=tmp_path, text=True)
    assert output.split() == ["1", "0"]
    assert not list(tmp_path.rglob("*.nbc"))


def every_kernel():
    """Answers that pass through exact and sampled inference, both kinds of node, and search."""
    rng = np.random.default_rng(0)
    network = make_network(12, n_neighbours=4, random_state=0)
    X = network.sample(40, random_state=0).astype(float)
    X = X.mask(rng.random(X.shape) < 0.6)
    found = [network.log_probability(X)]
    for options in [{"max_table_size": 4}, {"method": "gibbs"}, {"method": "lbp"}]:
        found.append(network.log_probability(X[:2], n_samples=20, random_state=0, **options))
    found += network.marginals(X.iloc[np.arange(600) % 40, :8]).values()  # by the circuit
    mixed = X.iloc[:, :3].assign(a=rng.normal(size=40), b=rng.normal(size=40))
    mixed = mixed.assign(b=mixed["b"] + 2 * mixed["a"]).mask(rng.random(mixed.shape) < 0.2)
    for structure in ("search", [("x0", "a"), ("a", "b")], "auto"):
        imputer = BNImputer(structure, strategy="joint", tol=0.1, random_state=0).fit(mixed)
        found += [imputer.transform(mixed).to_numpy(), imputer.sample(mixed)[0].to_numpy()]
    return np.concatenate(found, axis=None).tolist()


@pytest.mark.filterwarnings("ignore::skbn.SamplingWarning")
def test_kernels_give_the_same_answers_without_compiling():
    code = "from tests.inference.test_compilation import *; print(every_kernel())"
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", code], cwd=root, env=variables)
    np.testing.assert_allclose(json.loads(output), every_kernel(), rtol=1e-6)
