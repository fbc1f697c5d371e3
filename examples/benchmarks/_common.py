"""What the benchmark scripts share."""

import argparse
import importlib
import sys
import time
from pathlib import Path

_SCORECARD = Path(__file__).resolve().parents[3] / "shared" / "scorecard"


def _scorecard_folder():
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--scorecard", type=Path, default=_SCORECARD)
    known, sys.argv[1:] = parser.parse_known_args()
    return known.scorecard


FOLDER = _scorecard_folder()
DATA = FOLDER.parent / "data"


def scorecard(module):
    """Import `tasks`, `peers` or `speed` from the folder that `--scorecard` names."""
    if not FOLDER.is_dir():
        sys.exit("This benchmark needs the scorecard: pass its folder with --scorecard.")
    sys.path.insert(0, str(FOLDER))
    return importlib.import_module(module)


def timed(work, repeats=1):
    """The least seconds that a call took, and its result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result
