"""Network files that other tools read and write."""

from __future__ import annotations

from pathlib import Path

from skbn._formats.data import NetworkData
from skbn._formats.disk import FilePath, read_bounded

__all__ = ["NetworkData", "read"]


def read(path: FilePath) -> NetworkData:
    from skbn._formats import bif

    try:
        return bif.parse(read_bounded(Path(path)))
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
