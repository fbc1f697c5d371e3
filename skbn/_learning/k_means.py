"""k-means that breaks ties by order, unlike scikit-learn's. Tables of states are full of ties."""

import numpy as np

from skbn._arrays import Floats
from skbn._learning.training import Training

_MOST_ROUNDS = 40


def k_means(points: Floats, weights: Floats, centres: Floats, n_rounds: int) -> Floats:
    """Each point's cluster, as ones in an array of shape (n_points, n_centres)."""
    members = np.zeros((len(points), len(centres)), points.dtype)
    for left in reversed(range(n_rounds)):
        distances = np.vecdot(centres, centres) - points @ (2 * centres.T)
        nearest = (distances <= distances.min(axis=1, keepdims=True) + 1e-9).argmax(axis=1)
        members, previous = np.eye(len(centres), dtype=points.dtype)[nearest], members
        if not left or (members == previous).all():
            break
        shares = members.T * weights
        centres = shares @ points / np.maximum(shares.sum(axis=1, keepdims=True), 1e-30)
    return members


def nearest_centres(points: Floats, sample: Training, rng: np.random.Generator) -> Floats:
    """The clusters of the sample's points, from one start by k-means++."""
    from sklearn.cluster import kmeans_plusplus

    size, seed = min(sample.n_groups, len(points)), rng.integers(2**31)
    centres, _ = kmeans_plusplus(points, size, sample_weight=sample.weights, random_state=seed)
    members = k_means(points, sample.weights, centres, _MOST_ROUNDS)
    return np.pad(members, [(0, 0), (0, sample.n_groups - size)])
