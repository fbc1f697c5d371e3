"""A copy of the user's table with its gaps filled. Observed cells are never rewritten."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skbn._arrays import Array, Bools, Floats, Ints, Rows, starts_of
from skbn._table.codec import Codec
from skbn._table.encoding import Reading
from skbn._table.fills import Fills, fill_numpy, fill_pandas, fill_polars, within
from skbn._table.sources import PandasTable, PolarsTable


class Copy:
    """Takes fills chunk by chunk. Blocks of floats get them at once, other columns at the end."""

    def __init__(self, codec: Codec, n_rows: int, floats: Sequence[tuple[Ints, Array]]) -> None:
        self._codec, self._n_rows, self._floats = codec, n_rows, floats
        self._waiting: dict[int, list[tuple[slice, Bools, Floats]]] = defaultdict(list)
        numbers = [variable.numbers for variable in codec.categorical]
        self._state_starts = starts_of(codec.cardinalities)[:-1, None]
        self._state_numbers = np.concatenate(
            [
                np.full(size, np.nan) if own is None else own
                for own, size in zip(numbers, codec.cardinalities, strict=True)
            ]
            or [np.empty(0)]
        )
        self._at_once = np.zeros(len(codec.variables), bool)
        for positions, _ in floats:
            self._at_once[positions] = True
        self._at_once[codec.is_categorical] &= np.array([own is not None for own in numbers], bool)

    def write(self, span: slice, gaps: Bools, filled: Rows) -> None:
        """``gaps`` has a row for each column of the table."""
        codec = self._codec
        filled = codec.plausible(filled)
        codes, values = filled.codes.T, filled.values.T
        if self._floats:
            states = self._state_numbers.take(codes + self._state_starts)
            numbers = np.concatenate([states, values]) if len(states) else values
            for positions, block in self._floats:
                entries = within(numbers[codec.order[positions]], block.dtype)
                block[:, span] = np.where(gaps[positions], entries, block[:, span])
        for position in np.flatnonzero(gaps.any(axis=1) & ~self._at_once).tolist():
            column = (codes if codec.is_categorical[position] else values)[codec.slots[position]]
            self._waiting[position].append((span, gaps[position], column[gaps[position]]))

    def _other_columns(self) -> Iterator[tuple[int, Fills]]:
        for position in sorted(self._waiting):
            pieces = self._waiting.pop(position)
            gaps = np.zeros(self._n_rows, bool)
            for span, piece, _ in pieces:
                gaps[span] = piece
            entries = np.concatenate([entries for _, _, entries in pieces])
            yield position, Fills(self._codec.variables[position], gaps, entries)

    def finish(self) -> Any:
        raise NotImplementedError


class _ArrayCopy(Copy):
    def __init__(self, codec: Codec, array: Array) -> None:
        self._array = np.array(array, object if array.dtype.kind in "UST" else None, subok=False)
        floats = [(np.arange(array.shape[1]), self._array.T)] if array.dtype.kind == "f" else []
        super().__init__(codec, len(array), floats)

    def finish(self) -> Array:
        array = self._array
        for position, fills in self._other_columns():
            column = fill_numpy(array[:, position], fills)
            array = array.astype(column.dtype, copy=False)
            array[:, position] = column
        return array


class _PandasCopy(Copy):
    def __init__(self, codec: Codec, frame: pd.DataFrame, realign: bool) -> None:
        if realign:
            frame = frame.reindex(columns=list(codec.names))
        self._frame = frame.copy()
        floats = [
            (block.mgr_locs.as_array, block.values)
            for block in self._frame._mgr.blocks
            if block.values.ndim == 2 and block.dtype.kind == "f"
        ]
        super().__init__(codec, len(frame), floats)

    def finish(self) -> pd.DataFrame:
        frame = self._frame
        for position, fills in self._other_columns():
            old = frame.iloc[:, position]
            is_numpy = isinstance(old.dtype, np.dtype)
            column = fill_pandas(old.to_numpy() if is_numpy else old.array, fills)
            if column.dtype == object:  # pandas 3 would turn a bare array of text into str
                column = pd.Series(column, frame.index, object, copy=False)
            frame.isetitem(position, column)
        return frame


class _PolarsCopy(Copy):
    def __init__(self, codec: Codec, frame: Any, realign: bool) -> None:
        import polars as pl

        self._columns = frame.get_columns()
        if realign:
            given = {column.name: column for column in self._columns}
            blank = pl.repeat(None, len(frame), eager=True)
            self._columns = [given[n] if n in given else blank.alias(str(n)) for n in codec.names]
        floats = []
        for dtype in (pl.Float32, pl.Float64):
            positions = [at for at, column in enumerate(self._columns) if column.dtype == dtype]
            if positions:
                block = pl.DataFrame([self._columns[at] for at in positions]).to_numpy()
                floats.append((np.array(positions), block.T.copy()))
        super().__init__(codec, len(frame), floats)

    def finish(self) -> Any:
        import polars as pl

        for positions, block in self._floats:
            for at, cells in zip(positions.tolist(), block, strict=True):
                self._columns[at] = pl.Series(self._columns[at].name, cells)
        for position, fills in self._other_columns():
            self._columns[position] = fill_polars(self._columns[position], fills)
        return pl.DataFrame(self._columns)


def copy_to_fill(reading: Reading) -> Copy:
    """A copy of the table, of the same kind, with the codec's columns in the codec's order."""
    codec, table = reading.codec, reading.table
    realign = list(reading.places) != list(range(len(codec.variables)))
    if isinstance(table, PandasTable):
        return _PandasCopy(codec, table.data, realign)
    if isinstance(table, PolarsTable):
        return _PolarsCopy(codec, table.data, realign)
    return _ArrayCopy(codec, table.data)


def append_columns(table: Any, flags: Bools, names: Sequence[Any]) -> Any:
    """A filled table with columns of flags added. ``names`` covers the old columns and the new."""
    if isinstance(table, np.ndarray):
        return np.hstack([table, flags.astype(table.dtype)])
    if isinstance(table, pd.DataFrame):
        return pd.concat([table, pd.DataFrame(flags, table.index)], axis=1).set_axis(names, axis=1)
    table.columns = list(names[: table.width])
    added = type(table)(dict(zip(names[table.width :], flags.T, strict=True)))
    return table.hstack(added.get_columns())
