"""Structural EM: learn graphs from rows that the last fit completes, refit, and repeat."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skbn._arrays import MISSING
from skbn._inference.layout import Layout
from skbn._learning.em import Fit, best_fit, best_of
from skbn._learning.graph.completion import fill_gaps, share_out
from skbn._learning.graph.constraints import Constraints, edges_of, layout_of
from skbn._learning.graph.parameters import GraphFit, MStep, count_free, graphs_of
from skbn._learning.graph.pooled import Pooled
from skbn._learning.graph.search import search_graph
from skbn._learning.graph.tree import learn_tree
from skbn._learning.graph.trials import Trials, is_unlabelled
from skbn._learning.training import Settings, Training
from skbn._model.mixture import Mixture

_MAX_ROUNDS = 8
_STEPS_PER_ROUND = 4
_TRIAL_ROUNDS = 6
_TRIAL_STEPS = 20
_AUTO_COST = 1.0


def learn_structure(
    method: str, constraints: Constraints, training: Training, settings: Settings
) -> Fit:
    """Learn each group's graph by ``"tree"``, ``"search"`` or ``"auto"``.

    ``"auto"`` is a search whose prior expects about one parent for each node. Without that, the
    best of many candidate parents would often be one that only chance favours.
    """
    if method == "auto":
        cost = _AUTO_COST * float(np.log(training.rows.n_columns))
        fit = learn_structure("search", replace(constraints, edge_cost=cost), training, settings)
        n_edges = [len(edges_of(graph.layout)) for graph in graphs_of(fit.mixture)]
        return replace(fit, choices={"structure": "sparse search", "n_edges": tuple(n_edges)})
    attempt = partial(_attempt, method == "search", constraints)
    if is_unlabelled(training) or method == "search":
        return best_of(attempt, training, settings)
    return attempt(training, settings)


def _attempt(search: bool, constraints: Constraints, training: Training, settings: Settings) -> Fit:
    rng = np.random.default_rng(settings.options.seed)
    learner = _Learner(search, constraints, Pooled.of(training), training, settings, rng)
    labelled = training.n_groups == 1 or not (training.labels == MISSING).any()
    if labelled and not (search and training.rows.gaps().any()):
        return learner.fit(learner.graphs(training))
    start = learner.start_clusters() if is_unlabelled(training) else learner.start_classes()
    fit = learner.improve(start, _MAX_ROUNDS)
    return learner.fit([graph.layout for graph in graphs_of(fit.mixture)], fit.mixture)


@dataclass(frozen=True)
class _Learner:
    search: bool  # else trees
    constraints: Constraints
    pooled: Pooled
    training: Training
    settings: Settings
    rng: np.random.Generator
    thorough: bool = True

    def graphs(self, rows: Training, starts: Sequence[Layout] | None = None) -> list[Layout]:
        """Each group's graph, from labelled rows. A search needs them complete."""
        size = rows.n_groups
        groups = [rows] if size == 1 else [rows[rows.labels == group] for group in range(size)]
        jobs = list(zip(groups, starts or [None] * size, self.rng.spawn(size), strict=True))
        work = partial(_graph, self.search, self.constraints, self.thorough)
        return list(self.settings.workers.map(work, jobs, "Graphs"))

    def fit(
        self, layouts: Sequence[Layout], start: Mixture | Training | None = None, steps: int = 0
    ) -> GraphFit:
        """EM from a mixture or from labelled rows, to convergence or for a few ``steps``."""
        step, settings = MStep(layouts, self.pooled, self.settings.alpha), self.settings
        if isinstance(start, Training):
            start = step.once(start, settings)
        settings = replace(settings, max_iter=min(settings.max_iter, steps or settings.max_iter))
        fit = step.fit(start or step.independent(), self.training, settings)
        return replace(fit, penalty=self._penalty(fit.mixture) / self.training.weights.sum())

    def improve(self, mixture: Mixture, n_rounds: int) -> Fit:
        """Alternate between graphs and parameters for as long as the penalized fit gains."""
        fits: list[Fit] = []
        layouts = None
        for _ in self.settings.workers.progress(range(n_rounds), "Rounds", n_rounds):
            rows = share_out(mixture, self.training, self.settings)
            if self.search:
                rows = fill_gaps(mixture, rows, self.settings, self.rng)
            layouts = self.graphs(rows, layouts)
            fits.append(self.fit(layouts, rows, _STEPS_PER_ROUND))
            mixture = fits[-1].mixture
            if len(fits) > 1 and fits[-1].score < fits[-2].score + self.settings.tol:
                break
        return best_fit(fits)

    def start_classes(self) -> Mixture:
        """Trees need no complete rows, and fill gaps far better than a graph without edges."""
        labelled = self.training[self.training.labels != MISSING]
        rows = self.training if self.training.n_groups == 1 else labelled
        return self.fit(self._free_trees().graphs(rows), rows, _STEPS_PER_ROUND).mixture

    def start_clusters(self) -> Mixture:
        """Follow several starts a short way, on a sample, and return the most promising."""
        trials = Trials(self.training, self.rng)
        quick = replace(self, training=trials.sample, thorough=False)
        trees, seeds = quick._free_trees(), trials.at_random()
        edgeless = [_edgeless(self.training)] * self.training.n_groups
        plain = [quick.fit(edgeless, rows, _TRIAL_STEPS) for rows in (trials.by_distance(), *seeds)]
        starts = [best_fit([*plain]).mixture]
        for rows in seeds:
            seeded = trees.fit(trees.graphs(rows), rows, _STEPS_PER_ROUND).mixture
            starts.append(trees.improve(seeded, _TRIAL_ROUNDS).mixture)
        return best_fit([quick.improve(start, 1) for start in starts]).mixture

    def _free_trees(self) -> _Learner:
        return replace(self, search=False, constraints=Constraints())

    def _penalty(self, mixture: Mixture) -> float:
        """What BIC and the prior over edges charge for the graphs."""
        sizes = np.maximum(np.exp(mixture.log_prior) * self.training.weights.sum(), 1)
        return sum(
            np.log(size) / 2 * count_free(graph) - self.constraints.log_prior(graph.layout)
            for size, graph in zip(sizes, graphs_of(mixture), strict=True)
        )


def _edgeless(training: Training) -> Layout:
    return layout_of([], training.cardinalities, training.rows.n_columns)


def _graph(
    search: bool,
    constraints: Constraints,
    thorough: bool,
    job: tuple[Training, Layout | None, np.random.Generator],
) -> Layout:
    rows, start, rng = job
    if not len(rows):
        return layout_of(constraints.required, rows.cardinalities, rows.rows.n_columns)
    if search:
        return search_graph(rows, constraints, start, rng if thorough else None)
    return learn_tree(rows, constraints)
