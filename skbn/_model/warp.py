"""Increasing maps that take continuous columns to the scale on which they are modelled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skbn._arrays import Floats, Ints, Rows


@dataclass(frozen=True)
class Warp:
    """The default leaves every column as it is."""

    def apply(self, rows: Rows) -> Rows:
        return rows

    def log_slope(self, rows: Rows) -> Floats:
        """What the map adds to each row's log density."""
        return np.zeros(len(rows))

    def invert(self, column: Ints, values: Floats) -> Floats:
        """Values of these columns, back in the user's units."""
        return values

    def moments(self, column: Ints, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The mean and variance, in the user's units, of normals on the model's scale."""
        return mean, variance
