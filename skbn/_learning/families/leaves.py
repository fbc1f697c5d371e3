"""Latent classes that are the leaves of decision trees, for thresholds and how they interact.

A leaf is a network without edges, whose tables all but rule out what lies beyond its thresholds.
Each class weighs the leaves in its own way. A complete row falls into one leaf of each tree, and a
row with gaps is spread over those that its other cells make likely.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from skbn._arrays import MISSING, Array, Bools, Floats, Ints, starts_of
from skbn._learning.families.binned import bin_count, choose_bins
from skbn._learning.families.family import (
    FEWEST_SUBJECTS,
    START_ROWS,
    Ladder,
    Recipe,
    Trained,
    Workspace,
)
from skbn._learning.subsample import subsample
from skbn._learning.training import Training
from skbn._model.binned_block import BinnedBlock, Bins
from skbn._model.block import Block
from skbn._model.factor_block import FactorBlock
from skbn._model.mixture import Mixture
from skbn._states import normalized, owners_and_states

_MOST_TREES, _MOST_LEAVES = 12, 64
_MOST_PARAMETERS = 2**19  # each costs a multiplication in every prediction
_TREE_WORK, _CELL_WORK = 2e6, 300  # in rough nanoseconds
_PROMISING = 1.03  # times the best loss
_SIGN = 0.97  # times the loss of straight lines
_FINENESS = 8  # thresholds to choose from, for each bin that a histogram would have
_KEPT_EDGES = 16  # one in so many stays even if no tree cuts there, to outline the column
_TRIED_COLUMNS, _REWEIGHTING = 0.7, 0.7  # shares that make the trees differ
_LEAF_STRENGTH, _CLASS_STRENGTH = 2.0, 10.0  # imagined rows
_LEAK = 1e-3  # how far those rows reach beyond a leaf's thresholds
_NO_LEAF = 0.005  # the share of each class's plain network, for rows that fit none of its leaves


def tree_leaves(space: Workspace) -> Ladder:
    """They slow every prediction, so they wait for a sign that straight lines serve worse."""
    table, losses = space.table, space.losses
    straight = min(losses["independent"], losses.get("factors", np.inf))
    to_beat = min(_SIGN * straight, _PROMISING * min(losses.values()))
    is_promising = any(
        loss <= to_beat for name, loss in losses.items() if re.search("binned|latent", name)
    )
    n_columns = table.rows.n_columns
    if not is_promising or n_columns * FEWEST_SUBJECTS > table.n_subjects:
        return
    cost = _TREE_WORK + _CELL_WORK * min(len(table), START_ROWS) * n_columns
    n_trees = int(min(space.budget.work / cost, _MOST_TREES))
    size = _MOST_LEAVES * table.n_groups * (table.width + _MOST_LEAVES)
    if n_trees and size <= _MOST_PARAMETERS:
        yield [Recipe("leaves", partial(_learn, space, n_trees))]


class _Leaves(NamedTuple):
    """Networks, each with its class and the weight of that class's rows in it."""

    tables: Floats
    groups: Ints
    mass: Floats


@dataclass(frozen=True)
class _Grower:
    """Grows trees on labelled rows."""

    original: Training
    bins: Bins
    rng: np.random.Generator

    @cached_property
    def training(self) -> Training:
        """With the continuous columns as the last categorical ones."""
        rows, sizes = self.original.rows, self.original.cardinalities + self.bins.sizes
        rows = self.bins.apply(rows) if self.bins.edges else rows
        return replace(self.original, rows=rows, cardinalities=sizes)

    @cached_property
    def _starts(self) -> Ints:
        return starts_of(self.training.cardinalities)

    @cached_property
    def _columns(self) -> Ints:
        return owners_and_states(self.training.cardinalities)[0]

    @cached_property
    def _pooled(self) -> Floats:
        counts = self._counts(np.zeros(len(self.training), np.int64), 1)[0]
        return normalized(counts + 0.5, self.training.cardinalities)

    @cached_property
    def plain(self) -> _Leaves:
        """One network for each class."""
        training = self.training
        counts = self._counts(training.labels, training.n_groups) + _CLASS_STRENGTH * self._pooled
        tables, mass = normalized(counts, training.cardinalities), training.group_weights + 1
        return _Leaves(tables, np.arange(training.n_groups), _NO_LEAF * mass)

    def grow(self) -> tuple[_Leaves, Bools]:
        """One tree's leaves, and the states at which it cuts."""
        training, sizes = self.training, self.training.cardinalities
        inside, leaf = self._partition()
        imagined = _LEAF_STRENGTH * normalized(self._pooled * np.where(inside, 1, _LEAK), sizes)
        mass = np.zeros((len(inside), training.n_groups))
        np.add.at(mass, (leaf, training.labels), training.weights)
        # A leaf of too few patients would give their cells away.
        mass[self._n_patients(leaf) < FEWEST_SUBJECTS] = 0
        tables = normalized(self._counts(leaf, len(inside)) + imagined, sizes)
        leaves, groups = np.nonzero(mass)
        cuts = np.diff(inside, axis=1, prepend=True).any(axis=0)
        return _Leaves(tables[leaves], groups, mass[leaves, groups]), cuts

    def _n_patients(self, leaf: Ints) -> Array:
        subjects = self.original.subjects
        if subjects is None:
            return np.bincount(leaf, self.original.copies)
        return np.bincount(np.unique([leaf, subjects], axis=1)[0])

    def _partition(self) -> tuple[Bools, Ints]:
        """The states that each leaf admits, and each row's leaf."""
        training, ranks = self.training, self._ranks()
        cells = ranks[self._filled()]
        jitter = 1 + _REWEIGHTING * (self.rng.poisson(1, len(training)) - 1)
        model = DecisionTreeClassifier(
            criterion="entropy",
            max_features=_TRIED_COLUMNS,
            max_leaf_nodes=_MOST_LEAVES,
            min_samples_leaf=math.ceil(FEWEST_SUBJECTS * len(training) / self.original.n_subjects),
            random_state=self.rng.integers(2**31),
        )
        tree = model.fit(cells, training.labels, training.weights * jitter).tree_
        inside = np.ones((tree.node_count, len(ranks)), bool)
        for node in np.flatnonzero(tree.children_left >= 0):
            is_other, is_low = self._columns != tree.feature[node], ranks <= tree.threshold[node]
            inside[tree.children_left[node]] = inside[node] & (is_other | is_low)
            inside[tree.children_right[node]] = inside[node] & (is_other | ~is_low)
        nodes, leaf = np.unique(model.apply(cells), return_inverse=True)
        return inside[nodes], leaf

    def _ranks(self) -> Ints:
        """Each state's place: bins in order, and categories by a random contrast of the classes."""
        contrast = self.rng.normal(size=self.training.n_groups) @ (self.plain.tables / self._pooled)
        keys = np.where(self._columns < len(self.original.cardinalities), contrast.round(9), 0)
        return np.argsort(np.lexsort((keys, self._columns)))

    def _filled(self) -> Ints:
        """Each cell's state among all. Gaps are drawn given the class, so no tree can use them."""
        codes, starts = self.training.rows.codes, self._starts
        row, column = np.nonzero(codes == MISSING)
        states, labels = codes + starts[:-1], self.training.labels[row]
        levels = labels * codes.shape[1] + column + self.rng.random(len(row))
        drawn = np.searchsorted(self.plain.tables.cumsum(), levels) - labels * starts[-1]
        states[row, column] = drawn.clip(starts[column], starts[column + 1] - 1)
        return np.asarray(states)

    def _counts(self, parts: Ints, n_parts: int) -> Floats:
        """The weight of each observed state in each part of the rows."""
        codes, n_states = self.training.rows.codes, self._starts[-1]
        places = parts[:, None] * n_states + self._starts[:-1] + codes.clip(0)
        weights = self.training.weights[:, None] * (codes != MISSING)
        counts = np.bincount(places.ravel(), weights.ravel(), n_parts * n_states)
        return counts.reshape(n_parts, n_states)


def _fine_bins(_: Workspace, table: Training) -> Bins:
    values = table.rows.values
    return choose_bins(values, _FINENESS * bin_count(len(values))) if values.size else Bins(())


def _learn(space: Workspace, n_trees: int, training: Training) -> Trained:
    rng, bins = space.rng(), space.once(_fine_bins, space.table)
    sample = subsample(training[training.labels != MISSING], START_ROWS, rng)
    grower, trees = _Grower(sample, bins, rng), list[_Leaves]()
    columns, states = owners_and_states(grower.training.cardinalities)
    is_kept = (columns < len(sample.cardinalities)) | (states % _KEPT_EDGES == 0)
    for _ in range(n_trees):
        leaves, cuts = grower.grow()
        is_kept |= cuts
        trees.append(leaves)
        if sum(len(each.mass) for each in trees) * is_kept.sum() > _MOST_PARAMETERS:
            break
    shared = [each._replace(mass=each.mass / len(trees)) for each in trees]
    tables, groups, mass = map(np.concatenate, zip(*shared, grower.plain, strict=True))
    block = _merged(tables, sample.cardinalities, bins, is_kept)
    log_weights = np.log(mass / np.bincount(groups, mass)[groups])
    mixture = Mixture((block,), groups, log_weights, space.log_prior)
    return Trained(mixture, partial(_learn, space, n_trees))


def _merged(tables: Floats, cardinalities: tuple[int, ...], fine: Bins, is_kept: Bools) -> Block:
    """Networks in which each bin that is not kept has joined the one below."""
    marks = np.split(is_kept, sum(cardinalities) + fine.starts)[1:-1]
    bins = Bins(tuple(edges[[*own, True]] for edges, own in zip(fine.edges, marks, strict=True)))
    tables, none = np.add.reduceat(tables, np.flatnonzero(is_kept), axis=1), tables[:, :0]
    block = FactorBlock.independent(cardinalities + bins.sizes, tables, none, none)
    return BinnedBlock(block, bins) if bins.edges else block
