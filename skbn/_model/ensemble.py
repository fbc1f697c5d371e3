"""An average of fitted mixtures: what a fitted estimator holds."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from skbn._arrays import Floats, Rows, log, normalize_logs
from skbn._inference.options import Options
from skbn._model.mixture import Mixture
from skbn._model.warp import Warp


@dataclass(frozen=True)
class Ensemble:
    """Mixtures over the same columns and groups. Only ``structure="auto"`` has more than one.

    Attributes
    ----------
    members : tuple of Mixture
    shares : array of shape (n_members,)
        Each member's weight in the average.
    sharpness : array of shape (n_members,)
        The power to which each member's likelihood is raised; below 1 it is less sure.
    warp : Warp
        Takes continuous columns from the user's units to the members' scale.
    """

    members: tuple[Mixture, ...]
    shares: Floats
    sharpness: Floats
    warp: Warp = field(default_factory=Warp)

    @classmethod
    def of(cls, mixture: Mixture) -> Ensemble:
        return cls((mixture,), np.ones(1), np.ones(1))

    def group_log_likelihood(self, rows: Rows, options: Options) -> Floats:
        """log P(observed cells | group) in the user's units, of shape (n_rows, n_groups)."""
        warped = self.warp.apply(rows)
        logs = np.stack([member.group_log_likelihood(warped, options) for member in self.members])
        pooled = normalize_logs(logs.reshape(len(logs), -1).T + log(self.shares))[1]
        return pooled.reshape(logs.shape[1:]) + self.warp.log_slope(rows)[:, None]
