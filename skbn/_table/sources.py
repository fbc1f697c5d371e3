"""pandas frames, polars frames and arrays behind one interface."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from skbn._arrays import Array, Ints
from skbn._table.limits import check_shape
from skbn._table.parts import (
    FEW_CELLS,
    Labels,
    Numbers,
    Part,
    distinct,
    from_objects,
    one_column,
    unusable_dtype,
)

ALL_ROWS = slice(None)


class Table:
    """A user's table, which is only ever read."""

    named = True

    def __init__(self, data: Any) -> None:
        self.data = data
        self.n_rows: int = data.shape[0]
        self.n_columns: int = data.shape[1]
        check_shape(self.n_rows, self.n_columns)

    @property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(range(self.n_columns))

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.n_rows)

    def select(self, positions: Sequence[int]) -> Table:
        return type(self)(self.data[:, list(positions)])

    def parts(self, span: slice = ALL_ROWS) -> Iterator[Part]:
        """Every column's cells in these rows. Columns of numbers come in blocks."""
        raise NotImplementedError


class ArrayTable(Table):
    named = False

    def parts(self, span: slice = ALL_ROWS) -> Iterator[Part]:
        cells = self.data[span].T
        kind = cells.dtype.kind
        if kind not in "biufOUST":
            raise unusable_dtype(0, cells.dtype)
        if np.ma.is_masked(cells):
            data = cells.data if kind in "biuf" else cells.data.astype(object)
            cells = np.where(cells.mask, np.nan, data)
        if kind in "biuf":
            yield Numbers(np.arange(self.n_columns), np.asarray(cells))
        else:
            for position, column in enumerate(np.asarray(cells, object)):
                yield from_objects(position, position, column)


class PandasTable(Table):
    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        columns = self.data.columns
        return tuple(columns if columns.nlevels > 1 else _as_list(columns.array))

    @property
    def index(self) -> pd.Index:
        return self.data.index

    def select(self, positions: Sequence[int]) -> Table:
        return PandasTable(self.data.iloc[:, positions])

    @cached_property
    def storage(self) -> tuple[list[tuple[Ints, list[Array]]], list[tuple[int, Any]]]:
        """The frame's own arrays: 2-D blocks of numbers by dtype, and the other columns.

        pandas has no public way to get these, and making a Series of each column instead would
        take longer than all the inference on a short or wide table.
        """
        numeric = defaultdict(list)
        others: list[tuple[int, Any]] = []
        for block in self.data._mgr.blocks:
            values = block.values
            if values.ndim == 1:
                others.append((block.mgr_locs.as_array.item(), values))
            elif values.dtype.kind in "biuf":
                numeric[values.dtype].append(block)
            else:
                others.extend(zip(block.mgr_locs.as_array.tolist(), values, strict=True))
        numbers = [
            (np.concatenate([b.mgr_locs.as_array for b in blocks]), [b.values for b in blocks])
            for blocks in numeric.values()
        ]
        return numbers, others

    def parts(self, span: slice = ALL_ROWS) -> Iterator[Part]:
        numbers, others = self.storage
        whole = span.indices(self.n_rows)[:2] == (0, self.n_rows)
        for positions, blocks in numbers:
            cut = blocks if whole else [block[:, span] for block in blocks]
            yield Numbers(positions, cut[0] if len(cut) == 1 else np.concatenate(cut))
        nullable: dict[str, dict[int, Array]] = defaultdict(dict)
        for position, values in others:
            if isinstance(values, pd.Categorical):
                levels = _as_list(values.categories.array)
                yield Labels(position, levels, values.codes[span], True)
                continue
            values, kind = values if whole else values[span], values.dtype.kind
            if kind in "biuf":
                nullable[kind][position] = values.to_numpy(np.float64, na_value=np.nan)
            else:
                yield self._other_column(position, values)
        for columns in nullable.values():
            yield Numbers(np.array(list(columns)), np.array(list(columns.values())))

    def _other_column(self, position: int, values: Any) -> Part:
        if isinstance(values, pd.arrays.ArrowStringArray):
            few = self.n_rows <= FEW_CELLS
            return Labels(position, _as_list(values)) if few else distinct(position, values)
        if values.dtype.kind in "cmM":
            raise unusable_dtype(self.names[position], values.dtype)
        return from_objects(position, self.names[position], np.asarray(values, object))


def _as_list(values: Any) -> list[Any]:
    """Like ``tolist``, which pandas does cell by cell for text."""
    if isinstance(values, pd.arrays.ArrowStringArray):
        return list(values.__arrow_array__().to_pylist())
    return list(values.tolist())


class PolarsTable(Table):
    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(self.data.columns)

    @cached_property
    def _kinds(self) -> tuple[Ints, Any, list[tuple[int, Any]]]:
        """The positions and the frame of the numeric columns, and the other columns."""
        numeric = np.array([d.is_integer() or d.is_float() for d in self.data.dtypes], bool)
        others = [(i, self.data.to_series(i)) for i in np.flatnonzero(~numeric).tolist()]
        return np.flatnonzero(numeric), self.data[:, numeric] if others else self.data, others

    def parts(self, span: slice = ALL_ROWS) -> Iterator[Part]:
        positions, numbers, others = self._kinds
        if len(positions):
            yield Numbers(positions, numbers[span].to_numpy().T)
        for position, column in others:
            yield self._other_column(position, column[span])

    def _other_column(self, position: int, column: Any) -> Part:
        import polars as pl

        dtype = column.dtype
        if dtype == pl.Enum:
            return Labels(position, dtype.categories.to_list(), _enum_codes(column), True)
        if dtype.is_temporal() or dtype.is_nested():
            raise unusable_dtype(column.name, dtype)
        if len(column) > FEW_CELLS and dtype in (pl.String, pl.Categorical):
            levels = [level for level in column.unique().to_list() if level is not None]
            return Labels(position, levels, _enum_codes(column.cast(pl.Enum(levels))))
        if dtype == pl.Boolean:
            return one_column(position, column.cast(pl.Float32).to_numpy())
        return from_objects(position, column.name, np.fromiter(column.to_list(), object))


def _enum_codes(column: Any) -> Ints:
    return np.asarray(np.fmax(column.to_physical().to_numpy(), -1.0), np.int32)  # nulls are NaN


def as_table(X: Any) -> Table:
    """Wrap a frame, an array or a list of rows, without copying where that is possible."""
    if isinstance(X, Table):
        return X
    if isinstance(X, pd.DataFrame):
        return PandasTable(X)
    if "polars" in sys.modules and isinstance(X, sys.modules["polars"].DataFrame):
        return PolarsTable(X)
    if "pyarrow" in sys.modules and isinstance(X, sys.modules["pyarrow"].Table):
        return PandasTable(X.to_pandas(types_mapper=pd.ArrowDtype))
    if issparse(X):
        raise ValueError(
            "X is a sparse matrix, whose empty cells could be zeros or gaps, so sparse input is "
            "not supported. Pass X.toarray(), with NaN for gaps."
        )
    return ArrayTable(_as_array(X))


def _as_array(X: Any) -> Array:
    try:
        array = X if np.ma.isMaskedArray(X) else np.asarray(X)
    except ValueError as error:
        raise ValueError("The rows of X differ in length. Write None for each gap.") from error
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        array = np.array(X, object)  # or numbers and NaN among text would become text
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, not a {type(X).__name__} of shape "
            f"{array.shape}. Reshape your data: one row is X.iloc[[i]] or [row], and one column is "
            "X[[name]] or array.reshape(-1, 1). Dicts and records need pandas.DataFrame(X)."
        )
    return array
