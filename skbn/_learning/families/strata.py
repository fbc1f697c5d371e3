"""Clusters that remain within strata of the covariates, such as levels of mutation burden.

There is a network for each cluster in each stratum. The covariates follow the stratum alone, and
continuous columns the cluster alone. A state's log odds add an effect of each.
"""

from dataclasses import dataclass, replace

import numpy as np

from skbn._arrays import Bools, Floats
from skbn._learning.families.family import FEWEST_SUBJECTS
from skbn._learning.families.latent import Prior, copies, expect_given
from skbn._learning.k_means import k_means, nearest_centres
from skbn._learning.training import Training
from skbn._model.factor_block import FactorBlock
from skbn._model.mixture import Expectation, Mixture
from skbn._states import by_column, by_state, normalized

_MOST_STRATA, _STRATUM_ROWS = 8, 10  # the latter for each cluster
_SHRINKAGE, _STRENGTHS = 0.1, (2, 40)  # imagined rows for each of a cluster's own; and in all
_SWEEPS = 2  # of proportional fitting in each M-step, which goes on from the last one


@dataclass(frozen=True)
class StrataStep:
    """The M-step. Component ``c * n_strata + s`` is cluster ``c`` in stratum ``s``.

    Attributes
    ----------
    prior : Prior
        Of the clusters' networks.
    strata : Mixture
        A network for each stratum, which stays as it is.
    is_covariate : array of shape (n_columns,)
    """

    prior: Prior
    strata: Mixture
    is_covariate: Bools

    def blank(self, log_prior: Floats) -> Mixture:
        """Clusters that are all alike."""
        size, n_strata = len(log_prior), len(self.strata.groups)
        block = FactorBlock.of(self.strata).take(np.tile(np.arange(n_strata), size))
        block = replace(block, means=np.where(self._of_continuous, block.means, 0))
        groups = np.repeat(np.arange(size), n_strata)
        return Mixture((block,), groups, np.tile(self.strata.log_weights, size), log_prior)

    def __call__(self, mixture: Mixture, found: Expectation) -> tuple[Mixture, float]:
        old, size = FactorBlock.of(mixture), len(mixture.log_prior)
        shape = size, len(self.strata.groups)
        mass, counts, *moments = (
            each.reshape(*shape, each.size // len(old.means))
            for each in (found.mass, *found.statistics[0])
        )
        clusters = copies(old.take(np.arange(size) * shape[1]), 1, mixture.log_prior)
        summed = tuple(each.sum(axis=1) for each in (counts, *moments))
        clusters = self.prior(clusters, Expectation(0.0, mass.sum(axis=(1, 2)), (summed,)))[0]
        own = FactorBlock.of(clusters).take(mixture.groups)
        tables = old.probabilities.reshape(counts.shape)
        tables, log_density = self._tables(tables, counts, float(mass.sum()) / size)
        means, noise = np.where(self._of_continuous, [old.means, old.noise], [own.means, own.noise])
        block = FactorBlock.independent(old.cardinalities, tables, means, noise)
        return replace(mixture, blocks=(block,)), log_density

    @property
    def _of_continuous(self) -> Bools:
        return self.is_covariate[len(self.prior.centre.cardinalities) :]

    def _tables(self, tables: Floats, counts: Floats, mass: float) -> tuple[Floats, float]:
        """Proportional fitting matches the counts of each cluster, and those of each stratum.

        ``mass`` is that of an average cluster.
        """
        usual, sizes = FactorBlock.of(self.strata).probabilities, self.prior.centre.sizes
        strength = np.clip(_SHRINKAGE * mass, *_STRENGTHS)
        imagined = strength * np.exp(self.strata.log_weights)[:, None] * usual
        counts = counts + imagined
        totals = by_state(by_column(counts, sizes), sizes)
        for axis in (1, 0) * _SWEEPS:
            ratios = counts.sum(axis, keepdims=True) / (totals * tables).sum(axis, keepdims=True)
            tables = normalized(tables * ratios, sizes)
        tables = np.where(by_state(self.is_covariate[: len(sizes)], sizes), usual, tables)
        return tables.reshape(-1, usual.shape[1]), float((imagined * np.log(tables)).sum())


def stratify(
    table: Training, points: Floats, prior: Prior, rng: np.random.Generator
) -> tuple[Mixture, Floats]:
    """A network for each stratum, and each row's stratum as ones. ``points`` are the covariates."""
    most = np.clip(table.weights.sum() / (_STRATUM_ROWS * table.n_groups), 2, _MOST_STRATA)
    members = nearest_centres(points, replace(table, n_groups=int(most)), rng)
    # A stratum of a patient or two would hold their cells, so they join the nearest other one.
    mass, centres = table.weights @ members, (members.T * table.weights) @ points
    least = FEWEST_SUBJECTS * table.weights.sum() / table.n_subjects
    is_kept = mass >= min(least, mass.max())
    members = k_means(points, table.weights, centres[is_kept] / mass[is_kept, None], 1)
    blank = copies(prior.centre, members.shape[1], np.zeros(1))
    found = expect_given(blank, table.rows, members * table.weights[:, None])
    return prior(blank, found)[0], members
