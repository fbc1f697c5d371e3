"""What the benchmark scripts share."""

import argparse
import importlib
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from skbn import read_network

_SCORECARD = Path(__file__).resolve().parents[3] / "shared" / "scorecard"


def _scorecard_folder():
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--scorecard", type=Path, default=_SCORECARD)
    known, sys.argv[1:] = parser.parse_known_args()
    return known.scorecard


FOLDER = _scorecard_folder()


def scorecard(module):
    """Import `tasks` or `peers` from the folder that `--scorecard` names."""
    if not FOLDER.is_dir():
        sys.exit("This benchmark needs the scorecard: pass its folder with --scorecard.")
    sys.path.insert(0, str(FOLDER))
    return importlib.import_module(module)


def published(name):
    """The network, with its states spelled so that the peers can read them."""
    network = read_network(FOLDER.parent / "data" / "networks" / f"{name}.bif.gz")
    return for_peer(network, read_network)


def for_peer(network, read):
    """The network as another library reads it from BIF."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.bif")
        network.write(path, rename=True)
        return read(str(path))


def with_gaps(X, share, seed=0):
    return X.mask(np.random.default_rng(seed).random(X.shape) < share)


def timed(work, *arguments, repeats=1, **keywords):
    """The least seconds that a call took, and its result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work(*arguments, **keywords)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def _with_peak(work, *arguments):
    result = work(*arguments)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_new_process(work, *arguments):
    """The result of a call, and the peak MiB of the Linux process that made it."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def run_parts(description, *functions):
    """Run the parts that the command line names, or all, with one BLAS thread."""
    parts = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    sys.stdout.reconfigure(line_buffering=True)
    with threadpool_limits(1):
        for name in parser.parse_args().parts:
            print(f"\n{name}: {parts[name].__doc__}")
            parts[name]()
