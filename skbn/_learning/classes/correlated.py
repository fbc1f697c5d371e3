"""One network for each class, with hidden factors that all classes share."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skbn._arrays import MISSING, Floats
from skbn._inference.factors import Covariance, Patterns
from skbn._learning.training import Training
from skbn._model.factor_block import FactorBlock
from skbn._model.mixture import Mixture

RANK = dict(most=40, fill=3, least=0.01)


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


def completed(training: Training) -> tuple[Floats, Floats]:
    """Standardized values with gaps filled, blind to labels; and the variance each column lost."""
    gaps = np.isnan(training.rows.values)
    values, lost = np.where(gaps, 0.0, training.rows.values), gaps.mean(axis=0)
    if gaps.any() and gaps.shape[1] > 1:
        patterns = Patterns.of(gaps)
        for _ in range(RANK["fill"]):
            values, variances = _factorize(values, training.weights, lost).complete(
                values, patterns
            )
            lost = np.average(variances, axis=0, weights=training.weights)
    return values, lost


@dataclass(frozen=True)
class Discriminant:
    """Class means, and the covariance about them."""

    means: Floats
    covariance: Covariance

    @classmethod
    def fit(cls, filled: Training, lost: Floats) -> Discriminant:
        labelled = filled[filled.labels != MISSING]
        values, labels, weights = labelled.rows.values, labelled.labels, labelled.weights
        members = (labels == np.arange(filled.n_groups)[:, None]) * weights
        means = members @ values / np.maximum(members.sum(axis=1, keepdims=True), 1e-300)
        return cls(means, _factorize(values - means[labels], weights, lost))

    def mixture(self, naive: Mixture, ridge: float) -> Mixture:
        """Replace the continuous part of naive networks. A larger ridge weakens the factors."""
        (block,) = naive.blocks
        assert isinstance(block, FactorBlock)
        loadings = self.covariance.loadings[None] / np.sqrt(1 + ridge)
        noise = (self.covariance.noise[None] + ridge) / (1 + ridge)
        block = replace(block, means=self.means, loadings=loadings, noise=noise)
        return replace(naive, blocks=(block,))
