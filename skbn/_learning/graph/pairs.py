"""The mutual information of pairs of columns, each from the rows that show both."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skbn._arrays import Floats, Ints, starts_of
from skbn._learning.graph.pooled import Pooled
from skbn._learning.training import Training
from skbn._parallel import batches
from skbn._states import by_column, one_hot


class Gains(NamedTuple):
    """What single edges add to the log likelihood of the rows that show both of their ends."""

    seen: Floats
    counts: Floats  # of those rows
    n_parameters: Floats

    def in_all(self, total_weight: float) -> Floats:
        """The gain that all rows would show, less the extra optimism of having fewer of them."""
        shortfall = total_weight / np.maximum(self.counts, 1e-9 * total_weight)
        return np.asarray(self.seen * shortfall - self.n_parameters / 2 * (shortfall - 1))


def gain_blocks(training: Training) -> Iterator[tuple[int, Gains]]:
    """The first child of each block of columns, and its gains: children by possible parents."""
    return _Pairs(training).blocks()


def strongest_pairs(training: Training, n_partners: int) -> tuple[Ints, Floats]:
    """Each column's best possible parents as (parent, child) rows, and their log-likelihood gains.

    Columns are taken a block at a time, so that no columns-by-columns matrix is needed.
    """
    pairs, gains = [], []
    for first, found in gain_blocks(training):
        block = found.in_all(float(training.weights.sum()))
        children = first + np.arange(len(block))
        block[np.arange(len(block)), children] = -np.inf
        kept = min(n_partners, block.shape[1] - 1)
        if kept:
            # Single precision makes equals of gains that differ only by rounding.
            parents = np.argpartition(-block.astype(np.float32), kept - 1, axis=1)[:, :kept]
            pairs.append(np.column_stack([parents.ravel(), np.repeat(children, kept)]))
            gains.append(np.take_along_axis(block, parents, axis=1).ravel())
    return np.vstack([np.zeros((0, 2), np.int64), *pairs]), np.concatenate([[], *gains])


def _gains(seen: Floats, counts: Any, n_parameters: Any) -> Gains:
    return Gains(*np.broadcast_arrays(seen, counts, n_parameters))


def _x_log_x(values: Floats) -> Floats:
    return np.asarray(values * np.log(np.maximum(values, 1e-300)))


def _spread(count: Floats, total: Floats, squares: Floats) -> Floats:
    """Minus the log likelihood of one normal, fitted with one imagined standard row."""
    deviations = squares - total**2 / np.maximum(count, 1e-300)
    return np.asarray(count / 2 * np.log((deviations + 1) / (count + 1)))


class _Pairs:
    def __init__(self, training: Training) -> None:
        self.codes, self.weights = training.rows.codes, training.weights
        self.total_weight = self.weights.sum()
        self.cardinalities = np.array(training.cardinalities, np.int64)
        self.starts = starts_of(self.cardinalities)
        self.n_states = int(self.starts[-1])
        values = Pooled.of(training).standardize(training.rows.values)
        self.complete = not np.isnan(values).any()
        self.powers = (np.isfinite(values) * 1.0, np.nan_to_num(values), np.nan_to_num(values) ** 2)

    def blocks(self) -> Iterator[tuple[int, Gains]]:
        n_categorical, n_continuous = len(self.cardinalities), self.powers[0].shape[1]
        n_states = self.n_states
        for span in batches(n_categorical, int(n_states * self.cardinalities.max(initial=0))):
            yield span.start, self._among_categorical(span)
        for span in batches(n_continuous, max(n_states + n_continuous, len(self.weights) // 64)):
            gains = self._among_continuous(span)
            if n_categorical:
                gains = Gains(
                    *map(np.hstack, zip(self._from_categorical(span), gains, strict=True))
                )
            yield n_categorical + span.start, gains

    def _indicators(self) -> Iterator[tuple[slice, Floats]]:
        for rows in batches(len(self.weights), self.n_states):
            yield rows, one_hot(self.codes[rows], self.cardinalities)

    def _by_column(self, by_state: Floats) -> Floats:
        return by_column(by_state, self.cardinalities)

    def _among_categorical(self, span: slice) -> Gains:
        states = slice(self.starts[span.start], self.starts[span.stop])
        joint = np.zeros((states.stop - states.start, self.n_states))
        for rows, shown in self._indicators():
            joint += (shown[:, states].T * self.weights[rows]) @ shown
        firsts = self.starts[span] - states.start
        of_child, of_parent = self._by_column(joint), np.add.reduceat(joint, firsts)
        count = self._by_column(of_parent)
        gain = np.add.reduceat(self._by_column(_x_log_x(joint)) - _x_log_x(of_child), firsts)
        gain += _x_log_x(count) - self._by_column(_x_log_x(of_parent))
        return _gains(gain, count, np.outer(self.cardinalities[span] - 1, self.cardinalities - 1))

    def _from_categorical(self, span: slice) -> Gains:
        sums = np.zeros((3, span.stop - span.start, self.n_states))
        for rows, shown in self._indicators():
            sums += [(power[rows, span].T * self.weights[rows]) @ shown for power in self.powers]
        pooled = [self._by_column(each) for each in sums]
        gain = _spread(*pooled) - self._by_column(_spread(*sums))
        return _gains(gain, pooled[0], 2.0 * (self.cardinalities - 1))

    def _among_continuous(self, span: slice) -> Gains:
        shown, values, squares = self.powers

        def summed(ours: Floats, theirs: Floats) -> Floats:
            return np.asarray((ours[:, span].T * self.weights) @ theirs)

        count: Any
        norms: Any
        if self.complete:
            count, norms = self.total_weight, (self.total_weight + 1) ** 2
        else:
            count = summed(shown, shown)
            norms = (summed(squares, shown) + 1) * (summed(shown, squares) + 1)
        return _gains(-count / 2 * np.log1p(-(summed(values, values) ** 2) / norms), count, 1)
