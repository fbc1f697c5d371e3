"""Structural EM: learn graphs from rows that the last fit completes, refit, and repeat."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from skbn._arrays import MISSING
from skbn._inference.layout import Layout
from skbn._learning.em import Fit, best_of
from skbn._learning.graph.clusters import is_unlabelled, seed_clusters
from skbn._learning.graph.completion import fill_gaps, share_out
from skbn._learning.graph.constraints import Constraints, layout_of
from skbn._learning.graph.parameters import MStep, count_parameters, graphs_of
from skbn._learning.graph.pooled import Pooled
from skbn._learning.graph.search import search_graph
from skbn._learning.graph.tree import learn_tree
from skbn._learning.training import Settings, Training

_MAX_ROUNDS = 8
_STEPS_PER_ROUND = 5
_RESTART_WORK = 2**24
_MAX_RESTARTS = 20


def learn_structure(
    method: str, constraints: Constraints, pooled: Pooled, training: Training, settings: Settings
) -> Fit:
    """Learn a ``"tree"`` or ``"search"`` for a graph, for each group."""
    attempt = partial(_attempt, method, constraints, pooled)
    if is_unlabelled(training) or method == "search":
        return best_of(attempt, training, settings)
    return attempt(training, settings)


def _attempt(
    method: str, constraints: Constraints, pooled: Pooled, training: Training, settings: Settings
) -> Fit:
    learner = _Learner(constraints, pooled, training, settings)
    return learner.run(method)


class _Learner:
    def __init__(
        self, constraints: Constraints, pooled: Pooled, training: Training, settings: Settings
    ) -> None:
        self.constraints, self.pooled = constraints, pooled
        self.training, self.settings = training, settings
        self.rng = np.random.default_rng(settings.options.seed)
        self.brief = replace(settings, max_iter=min(settings.max_iter, _STEPS_PER_ROUND))

    def run(self, method: str) -> Fit:
        training = self.training
        labelled = training.n_groups == 1 or not (training.labels == MISSING).any()
        if labelled and method == "tree":
            step = self._step(self._trees(training, self.constraints))
            return step.fit(step.independent(), training, self.settings)
        if labelled and not training.rows.gaps().any():
            step = self._step(self._searches(training, None))
            return step.fit(step.independent(), training, self.settings)

        edgeless = layout_of([], training.cardinalities, training.rows.n_columns)
        step = self._step([edgeless] * training.n_groups)
        if is_unlabelled(training):
            mixture = seed_clusters(step, step.independent(), training, self.settings)
        else:
            mixture = step.once(training, self.settings)
        if method == "search":
            rows = share_out(mixture, training, self.settings)
            step = self._step(self._trees(rows, Constraints()))
            mixture = step.fit(step.once(rows, self.settings), training, self.brief).mixture

        best, best_score, layouts = mixture, -np.inf, None
        for _ in range(_MAX_ROUNDS):
            rows = share_out(mixture, training, self.settings)
            if method == "search":
                rows = fill_gaps(mixture, rows, self.settings, self.rng)
                layouts = self._searches(rows, layouts)
            else:
                layouts = self._trees(rows, self.constraints)
            step = self._step(layouts)
            fit = step.fit(step.once(rows, self.settings), training, self.brief)
            mixture, score = fit.mixture, self._score(fit)
            if score < best_score + self.settings.tol:
                break
            best, best_score = mixture, score
        step = self._step([graph.layout for graph in graphs_of(best)])
        return step.fit(best, training, self.settings)

    def _step(self, layouts: list[Layout]) -> MStep:
        return MStep(layouts, self.pooled, self.settings.alpha)

    def _groups(self, rows: Training) -> list[Training]:
        if rows.n_groups == 1:
            return [rows]
        return [rows[rows.labels == group] for group in range(rows.n_groups)]

    def _trees(self, rows: Training, constraints: Constraints) -> list[Layout]:
        learn = partial(learn_tree, constraints=constraints)
        return list(self.settings.workers.map(learn, self._groups(rows), "Trees"))

    def _searches(self, rows: Training, starts: list[Layout] | None) -> list[Layout]:
        n_restarts = _MAX_RESTARTS
        return [
            search_graph(group, self.constraints, starts and starts[g], n_restarts, self.rng)
            for g, group in enumerate(self._groups(rows))
        ]

    def _score(self, fit: Fit) -> float:
        total = self.pooled.total_weight
        penalty = np.log(max(total / self.training.n_groups, 1)) / 2 * count_parameters(fit.mixture)
        return fit.objective[-1] - penalty / total
