"""The score of a continuous family, against least squares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbn._arrays import Rows
from skbn._learning.graph.constraints import Candidates, Constraints
from skbn._learning.graph.search import _Scorer
from skbn._learning.training import Training

SIZES, N_NODES, N_ROWS = (2, 3, 2), 8, 400


def bic(codes, values, child, parents):
    """With one imagined row of independent standard normals in each configuration."""
    groups = [parent for parent in parents if parent < len(SIZES)]
    regressors = [parent - len(SIZES) for parent in parents if parent >= len(SIZES)]
    design = np.column_stack([np.ones(N_ROWS), values[:, regressors]])
    total, width = 0, design.shape[1]
    for states in np.ndindex(*(SIZES[group] for group in groups)):
        rows = (codes[:, groups] == states).all(axis=1)
        targets = np.append(values[rows, child - len(SIZES)], np.zeros(width))
        squares = np.linalg.lstsq(np.vstack([design[rows], np.eye(width)]), targets)[1][0] + 1
        total -= rows.sum() * np.log(squares / (rows.sum() + 1)) + np.log(N_ROWS) * (width + 1)
    return total / 2


@pytest.mark.parametrize("seed", range(8))
def test_each_toggled_parent(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(SIZES, size=(N_ROWS, 3)).astype(np.int16)
    values = np.hstack([codes, rng.normal(size=(N_ROWS, 5))]) @ rng.normal(size=(N_NODES, 5))
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    training = Training(Rows(codes, values), np.zeros(N_ROWS, int), np.ones(N_ROWS), SIZES, 1)
    edges = Candidates(np.column_stack(np.triu_indices(N_NODES, 1)), SIZES, N_NODES, Constraints())
    child, present = rng.integers(3, N_NODES), rng.random(N_NODES - 1) < 0.5
    span = slice(*edges.starts[child : child + 2])
    score, gains = _Scorer(training, edges, Constraints())(child, span, present)
    parents = edges.parents[span]
    toggled = [bic(codes, values, child, parents[present ^ flip]) for flip in np.eye(7, dtype=bool)]
    assert_allclose(
        [score, *score + gains], [bic(codes, values, child, parents[present]), *toggled]
    )
