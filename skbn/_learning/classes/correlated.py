"""One network for each class, with hidden factors that all classes share."""

from __future__ import annotations

from dataclasses import dataclass, replace

from typing import NamedTuple

import numpy as np

from skbn._arrays import MISSING, Floats
from skbn._inference.factors import Covariance, Patterns
from skbn._learning.training import Training
from skbn._model.factor_block import FactorBlock
from skbn._model.mixture import Mixture

RANK = dict(most=40, fill=3, least=0.01, borrow=1.0)


def principal_axes(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The leading eigenvalues of ``matrix.T @ matrix``, and its eigenvectors as columns."""
    width = count + 10
    if min(matrix.shape) > 2 * width:
        span = np.random.default_rng(0).standard_normal((len(matrix), width))
        for _ in range(2):
            span = np.linalg.qr(matrix @ (matrix.T @ span))[0]
        matrix = span.T @ matrix
    if len(matrix) >= matrix.shape[1]:
        values, axes = np.linalg.eigh(matrix.T @ matrix)
    else:
        values, mixes = np.linalg.eigh(matrix @ matrix.T)
        axes = matrix.T @ mixes / np.sqrt(np.maximum(values, 1e-12))
    return np.maximum(values[::-1][:count], 0), axes[:, ::-1][:, :count]


def _factorize(residuals: Floats, weights: Floats, unexplained: Floats) -> Covariance:
    """Principal factors of weighted complete rows. ``unexplained`` is what filling took away."""
    n_rows, n_columns = residuals.shape
    scaled = residuals * np.sqrt(weights / weights.sum())[:, None]
    rank = max(min(RANK["most"], n_rows // 2, n_columns - 1), 1)
    values, axes = principal_axes(scaled, rank)
    variances = np.vecdot(scaled, scaled, axis=0) + unexplained
    rest = (variances.sum() - values.sum()) / max(n_columns - rank, 1)
    loadings = axes * np.sqrt(np.maximum(values - rest, 0))
    noise = np.maximum(variances - np.vecdot(loadings, loadings), RANK["least"])
    return Covariance(loadings, noise)


class Filling(NamedTuple):
    """Values without gaps, and the variance that each column lost by being filled."""

    values: Floats
    lost: Floats


def completed(training: Training) -> Filling:
    """Fill the standardized values from their principal factors, blind to the labels."""
    gaps = np.isnan(training.rows.values)
    values, lost = np.where(gaps, 0.0, training.rows.values), gaps.mean(axis=0)
    if gaps.any() and gaps.shape[1] > 1:
        patterns = Patterns.of(gaps)
        for _ in range(RANK["fill"]):
            covariance = _factorize(values, training.weights, lost)
            values, variances = covariance.complete(values, patterns)
            lost = np.average(variances, axis=0, weights=training.weights)
    return Filling(values, lost)


@dataclass(frozen=True)
class Discriminant:
    """Class means, and the covariance about them: one for all classes, or one for each."""

    means: Floats
    covariances: list[Covariance]

    @classmethod
    def fit(cls, filled: Training, lost: Floats, shared: bool) -> Discriminant:
        """A class's own covariance also gets pseudo-rows from all classes."""
        labelled = filled[filled.labels != MISSING]
        values, labels, weights = labelled.rows.values, labelled.labels, labelled.weights
        members = (labels == np.arange(filled.n_groups)[:, None]) * weights
        totals = members.sum(axis=1, keepdims=True)
        means = members @ values / np.where(totals > 0, totals, 1)
        borrowed = weights * (RANK["borrow"] * values.shape[1] / weights.sum())
        weightings = [weights] if shared else members + borrowed
        residuals = values - means[labels]
        return cls(means, [_factorize(residuals, each, lost) for each in weightings])

    def mixture(self, naive: Mixture, ridge: float) -> Mixture:
        """Replace the continuous part of naive networks. A larger ridge weakens the factors."""
        (block,) = naive.blocks
        assert isinstance(block, FactorBlock)
        loadings = np.stack([each.loadings for each in self.covariances]) / np.sqrt(1 + ridge)
        noise = (np.stack([each.noise for each in self.covariances]) + ridge) / (1 + ridge)
        block = replace(block, means=self.means, loadings=loadings, noise=noise)
        return replace(naive, blocks=(block,))
