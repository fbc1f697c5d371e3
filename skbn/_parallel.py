"""Work on chunks of rows, through joblib."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

Result = TypeVar("Result")

_CHUNK_CELLS = 2**19
_MAX_CHUNK_ROWS = 2**13
_MIN_CHUNK_ROWS = 64


def chunks(n_rows: int, row_size: int) -> list[slice]:
    """Slices of rows that bound memory. They never depend on n_jobs, so neither does any sum."""
    size = min(max(_CHUNK_CELLS // max(row_size, 1), _MIN_CHUNK_ROWS), _MAX_CHUNK_ROWS)
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


@dataclass(frozen=True)
class Workers:
    """Threads by default, or whatever backend ``joblib.parallel_config`` names."""

    n_jobs: int | None = None
    verbose: bool = False

    def share(self, items: Sequence[Any]) -> Sequence[Any]:
        """Stand-ins for items that ``map`` will get many times, so that they travel only once.

        Pass ``map`` as many items as were shared, each a stand-in or a tuple that holds one.
        """
        client = _dask_client()
        if client is None or self._is_serial(items):
            return items
        homes = cycle(client.nthreads() or [None])
        # Scattered data dies with its worker. As a task's result, Dask can restore it.
        futures = {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            for item in items:
                if id(item) not in futures:
                    home = next(homes)
                    futures[id(item)] = client.submit(
                        _same, item, pure=False, workers=home, allow_other_workers=bool(home)
                    )
        return [futures[id(item)] for item in items]

    def map(
        self, function: Callable[..., Result], items: Sequence[Any], label: str | None = None
    ) -> Iterator[Result]:
        """The results in order, as they come. With a label, ``verbose`` shows progress.

        On a cluster the function is sent with every item, so rows belong in the items.
        """
        results: Iterable[Result]
        if self._is_serial(items):
            results = map(function, items)
        else:
            pool = Parallel(self.n_jobs, prefer="threads", return_as="generator", batch_size=1)
            results = pool(delayed(_call)(function, [item]) for item in items)
        return iter(self.progress(results, label, len(items)))

    def progress(self, steps: Iterable[Result], label: str | None, total: int) -> Iterable[Result]:
        if not (self.verbose and label):
            return steps
        from tqdm.auto import tqdm

        bar: Iterable[Result] = tqdm(steps, label, total, leave=False)
        return bar

    def _is_serial(self, items: Sequence[Any]) -> bool:
        if len(items) <= 1 or self.n_jobs == 1:
            return True
        # A cluster may shrink to one worker between ``share`` and ``map``.
        return _dask_client() is None and effective_n_jobs(self.n_jobs) == 1


def _dask_client() -> Any:
    """The client of joblib's active backend, if that is Dask's."""
    return getattr(get_active_backend()[0], "client", None)


def _same(item: Result) -> Result:
    return item


def _call(function: Callable[..., Result], arguments: list[Any]) -> Result:
    """joblib would scatter a bare array, which then could be lost with a worker; not a list."""
    return function(*arguments)
