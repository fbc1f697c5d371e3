"""Trial starts: a sample to try them on, and labels for rows that have none."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from skbn._arrays import MISSING, Floats, Ints, starts_of
from skbn._learning.graph.pooled import Pooled
from skbn._learning.training import Training

_SAMPLE_ROWS = 2000
_SAMPLE_ROWS_PER_CLUSTER = 100
_SEED_ROWS = 30
_TRIAL_CELLS = 2**21  # rows times columns times clusters, over all random trials
_MAX_TRIALS = 4
_MAX_LLOYD_STEPS = 20
_N_PARTITIONS = 4


def is_unlabelled(training: Training) -> bool:
    return training.n_groups > 1 and bool((training.labels == MISSING).all())


class Trials:
    """Several ways to label rows, and a ``sample`` on which to see cheaply where each leads."""

    def __init__(self, training: Training, rng: np.random.Generator) -> None:
        self.rng, self.n_clusters = rng, training.n_groups
        size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * self.n_clusters)
        if len(training) > size:
            training = training[np.sort(rng.choice(len(training), size, replace=False))]
        self.sample = training
        cells = len(training) * training.rows.n_columns * self.n_clusters
        self.count = min(max(_TRIAL_CELLS // cells, 1), _MAX_TRIALS)

    def by_distance(self) -> Training:
        """The sample, labelled by k-means. It finds clusters that differ in their means."""
        points, weights = _points(self.sample), self.sample.weights
        partitions = [self._k_means(points, weights) for _ in range(_N_PARTITIONS)]
        least = min(inertia for inertia, _ in partitions)
        labels = next(labels for inertia, labels in partitions if inertia <= least * (1 + 1e-9))
        return replace(self.sample, labels=labels)

    def at_random(self) -> list[Training]:
        """A few rows for each cluster, several times over.

        Large random parts would all look alike. Small ones differ in every respect, so that EM
        can also find clusters that differ only in how their columns depend on each other.
        """
        sample = self.sample
        size = min(_SEED_ROWS * self.n_clusters, len(sample))
        labels, shares = np.arange(size) % self.n_clusters, sample.weights / sample.weights.sum()
        return [
            replace(
                sample[self.rng.choice(len(sample), size, replace=False, p=shares)],
                labels=self.rng.permutation(labels),
                weights=np.full(size, min(sample.weights.sum() / size, 1.0)),
            )
            for _ in range(self.count)
        ]

    def _k_means(self, points: Floats, weights: Floats) -> tuple[float, Ints]:
        from sklearn.cluster import kmeans_plusplus

        size, seed = min(self.n_clusters, len(points)), self.rng.integers(2**31)
        centres, _ = kmeans_plusplus(points, size, sample_weight=weights, random_state=seed)
        labels, norms = np.full(len(points), -1), (points**2).sum(axis=1, keepdims=True)
        for _ in range(_MAX_LLOYD_STEPS):
            distances = np.maximum(norms - 2 * points @ centres.T + (centres**2).sum(axis=1), 0)
            least = distances.min(axis=1, keepdims=True)
            labels, previous = (distances <= least + 1e-9).argmax(axis=1), labels
            if (labels == previous).all():
                break
            members = (labels == np.arange(size)[:, None]) * weights
            centres = members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1e-300)
        return float(weights @ least[:, 0]), labels


def _points(training: Training) -> Floats:
    """Centred indicators of the states, and standardized values. A gap is zero."""
    pooled, codes = Pooled.of(training), training.rows.codes
    columns = np.repeat(np.arange(codes.shape[1]), training.cardinalities)
    states = np.arange(len(columns)) - starts_of(training.cardinalities)[columns]
    shares = pooled.counts / np.maximum(np.bincount(columns, pooled.counts)[columns], 1e-300)
    indicators = np.where(codes[:, columns] == MISSING, 0, (codes[:, columns] == states) - shares)
    values = np.nan_to_num(pooled.standardize(training.rows.values))
    return np.hstack([indicators, values.round(9)])  # rounded, so that units cannot break a tie
