"""The kernels' cache on disk."""

import os
import subprocess
import sys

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
