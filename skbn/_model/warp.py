"""Increasing maps that take continuous columns to the scale on which they are modelled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skbn._arrays import Floats, Rows


@dataclass(frozen=True)
class Warp:
    """The default leaves every column as it is."""

    def apply(self, rows: Rows) -> Rows:
        return rows

    def log_slope(self, rows: Rows) -> Floats:
        """What the map adds to each row's log density."""
        return np.zeros(len(rows))
