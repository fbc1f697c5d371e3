"""Split the labelled rows, so that every network can be judged on rows that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skbn._arrays import MISSING, Bools, Floats, Ints, starts_of
from skbn._learning.classes.sampling import blanked, class_weights, thinned
from skbn._learning.training import Training


@dataclass(frozen=True)
class Folds:
    """Rows, and how much of each row's weight each fold holds out.

    Attributes
    ----------
    training : Training
    held : array of shape (n_rows, n_folds)
        Zero for unlabelled rows.
    log_prior : array of shape (n_classes,)
        The class shares of the whole table, of which these rows may be a sample.
    """

    training: Training
    held: Floats
    log_prior: Floats

    def __len__(self) -> int:
        return int(self.held.shape[1])

    def seen(self, fold: int) -> Training:
        """What one fold learns from."""
        weights = self.training.weights - self.held[:, fold]
        return replace(self.training, weights=weights)[weights > 0]

    def unseen(self, n_rows: int, rng: np.random.Generator) -> list[Training]:
        """About ``n_rows`` held-out rows with further gaps, by fold. Small tables are repeated.

        The weights keep the class shares, and add up to the number of distinct rows.
        """
        parts = []
        for fold, held in enumerate(self.held.T):
            learned = np.append(class_weights(self.seen(fold)) > 0, False)
            part = replace(self.training, weights=held)[(held > 0) & learned[self.training.labels]]
            part = thinned(part, n_rows // len(self) + 1, rng)
            parts.append(part)
        n_distinct = sum(map(len, parts))
        copies = int(np.clip(n_rows // max(n_distinct, 1), 1, 4))
        totals = sum(map(class_weights, parts)) * copies
        n_distinct = min(n_distinct, len(self.training))
        factors = n_distinct * np.exp(self.log_prior) / np.where(totals > 0, totals, 1)
        parts = [part[np.tile(np.arange(len(part)), copies)] for part in parts]
        return [
            replace(part, rows=blanked(part.rows, rng), weights=part.weights * factors[part.labels])
            for part in parts
        ]


def deal(training: Training, subjects: Ints, n_folds: int, rng: np.random.Generator) -> Floats:
    """Deal each class's subjects to the folds in turn; returns the held-out weights.

    Equal rows stay together, since they may be copies of one record, unless they are common
    enough to recur by chance. Then their copies are dealt one by one.
    """
    _, first, subject = np.unique(subjects, return_index=True, return_inverse=True)
    whole = np.clip(np.floor(training.weights), 1, 2**30).astype(np.int64)
    copies = np.where(_common(training), whole, 1)
    order = np.lexsort((rng.random(len(first)), training.labels[first]))
    starts = np.empty(len(first), np.int64)
    starts[order] = starts_of(copies[first][order])[:-1]
    turn = (np.arange(n_folds) - starts[subject, None]) % n_folds
    dealt = copies[:, None] // n_folds + (turn < copies[:, None] % n_folds)
    labelled = np.where(training.labels == MISSING, 0, training.weights)
    return np.asarray(labelled[:, None] * (dealt / copies[:, None]))


def _common(training: Training) -> Bools:
    """The rows that a table of this length would hold even if its columns were independent."""
    common = (training.weights >= 2) & np.isnan(training.rows.values).all(axis=1)
    if not common.any():
        return common
    log_expected = np.full(common.sum(), np.log(len(training)))
    for column in training.rows.codes.T:
        shares = np.bincount(column - MISSING, training.weights) / training.weights.sum()
        log_expected += np.log(shares[column[common] - MISSING])
    common[common] = log_expected > np.log(0.1)
    return common
