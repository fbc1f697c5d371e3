"""How inference is to be done."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

EXACT_METHODS = ("variable_elimination", "junction_tree")
METHODS = ("subgroup", *EXACT_METHODS, "lbp", "gibbs")
MAX_TABLE_SIZE = 2**20
N_SAMPLES = 1000
_LIMITS = {"max_table_size": 2**28, "n_samples": 10**8}


@dataclass(frozen=True)
class Options:
    """The inference keywords that networks and estimators share."""

    method: str = "subgroup"
    max_table_size: int = MAX_TABLE_SIZE
    n_samples: int = N_SAMPLES
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}, not {self.method!r}.")
        for name, limit in _LIMITS.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or not 1 <= int(value) <= limit:
                raise ValueError(f"{name} must be an integer from 1 to {limit:,}, not {value!r}.")
