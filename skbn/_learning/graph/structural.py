"""Structural EM: learn graphs from rows that the last fit completes, refit, and repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from skbn._arrays import MISSING
from skbn._inference.layout import Layout
from skbn._learning.em import Fit, best_fit, best_of
from skbn._learning.graph.chance import fallback_for, with_chance_costs
from skbn._learning.graph.completion import fill_gaps, label_rows
from skbn._learning.graph.constraints import Constraints, layout_of
from skbn._learning.graph.families import Fallback
from skbn._learning.graph.parameters import GraphFit, MStep, count_free, graphs_of
from skbn._learning.graph.partitions import by_correlations, by_margins, is_unlabelled, sample_of
from skbn._learning.graph.pooled import Pooled
from skbn._learning.graph.search import search_graph
from skbn._learning.graph.tree import learn_tree
from skbn._learning.monitor import Monitor
from skbn._learning.training import Settings, Training
from skbn._model.mixture import Mixture

_MAX_ROUNDS = 8
_STEPS_PER_ROUND = 4
_LEAST_GAIN = 10  # times tol, for a round to be followed by another
_TRIAL_ROUNDS = 2
_N_TRIALS = 2
_LAST_STEPS = 15


class _Learned(NamedTuple):
    layout: Layout
    fallback: Fallback | None = None
    log_prior: float = 0.0


def learn_structure(
    method: str, constraints: Constraints, training: Training, settings: Settings
) -> Fit:
    """Learn each group's graph by ``"tree"`` or ``"search"``."""
    attempt = partial(_attempt, method == "search", constraints)
    if is_unlabelled(training) or method == "search":
        return best_of(attempt, training, settings)
    return attempt(training, settings)


def learn_clusters(guesses: list[Training], training: Training, settings: Settings) -> Fit:
    """A brief search for each cluster. Trees choose among the guesses, and some by correlations."""
    rng, pooled = np.random.default_rng(settings.options.seed), Pooled.of(training)
    sample = sample_of(training, rng)
    trees = _Learner(False, Constraints(), pooled, sample, settings, rng, thorough=False)
    for _ in range(settings.n_init):
        guesses = [*guesses, *by_correlations(sample, rng, 1)]
    start = best_fit([trees.improve(each, None, _TRIAL_ROUNDS)[0] for each in guesses]).mixture
    learner = replace(trees, search=True)
    fit, graphs = learner.improve(label_rows(start, sample, settings), start, _TRIAL_ROUNDS)
    fit = replace(learner, training=training).fit(graphs, fit.mixture, _LAST_STEPS)
    return replace(fit, converged=fit.converged or settings.max_iter >= _LAST_STEPS)


def _attempt(search: bool, constraints: Constraints, training: Training, settings: Settings) -> Fit:
    rng = np.random.default_rng(settings.options.seed)
    learner = _Learner(search, constraints, Pooled.of(training), training, settings, rng)
    if is_unlabelled(training):
        fit, graphs = learner.improve(*learner.start_clusters(), _MAX_ROUNDS)
    else:
        labelled = training.labels != MISSING
        if training.n_groups == 1 or labelled.all():
            rows = replace(training, labels=np.maximum(training.labels, 0))
            if not (search and training.rows.gaps().any()):
                return learner.fit(learner.graphs(rows))
        else:
            rows = training[labelled]
        fit, graphs = learner.improve(rows, None, _MAX_ROUNDS)
    return learner.fit(graphs, fit.mixture)


@dataclass(frozen=True)
class _Learner:
    search: bool  # else trees
    constraints: Constraints
    pooled: Pooled
    training: Training
    settings: Settings
    rng: np.random.Generator
    thorough: bool = True

    def graphs(
        self, rows: Training, filled: Training | None = None, starts: Sequence[_Learned] = ()
    ) -> list[_Learned]:
        """Each group's graph, from labelled rows. A search needs them ``filled`` too."""
        size = rows.n_groups
        known = [starts[group].layout if starts else None for group in range(size)]
        tables = _by_group(rows), _by_group(rows if filled is None else filled)
        jobs = list(zip(*tables, known, self.rng.spawn(size), strict=True))
        if self.search:
            work = partial(_searched, self.constraints, self.thorough)
        else:
            shrinks = self.settings.alpha is None
            work = partial(_tree, self.constraints, self.pooled if shrinks else None)
        return list(self.settings.workers.map(work, jobs, "Graphs"))

    def fit(
        self, graphs: Sequence[_Learned], start: Mixture | Training | None = None, steps: int = 0
    ) -> GraphFit:
        """EM from a mixture or from labelled rows, to convergence or for a few ``steps``."""
        (layouts, fallbacks, log_priors), settings = zip(*graphs, strict=True), self.settings
        step = MStep(layouts, self.pooled, settings.alpha, fallbacks=fallbacks)
        if isinstance(start, Training):
            start = step.once(start, settings)
        if steps:
            settings = replace(settings.unwatched(), max_iter=min(settings.max_iter, steps))
        fit = step.fit(start or step.independent(), self.training, settings)
        penalty = self._bic_penalty(fit.mixture) - sum(log_priors)
        return replace(fit, penalty=penalty / float(self.training.weights.sum()))

    def improve(
        self, rows: Training, mixture: Mixture | None, n_rounds: int
    ) -> tuple[Fit, list[_Learned]]:
        """Alternate between graphs and parameters for as long as the penalized fit gains.

        The first graphs are learned from the labelled ``rows``, which ``mixture`` completes.
        """
        fits: list[Fit] = []
        learned: list[list[_Learned]] = []

        def is_stalled(fit: Fit) -> bool:
            return len(fits) > 1 and fit.score < fits[-2].score + _LEAST_GAIN * self.settings.tol

        monitor = self.settings.monitor if self.thorough else Monitor()
        rounds = monitor.watch("graphs", n_rounds, self._rounds(rows, mixture, learned), is_stalled)
        for fit in self.settings.workers.progress(rounds, "Rounds", n_rounds):
            fits.append(fit)  # one by one, for is_stalled
        best = best_fit(fits)
        return best, next(own for fit, own in zip(fits, learned, strict=False) if fit is best)

    def _rounds(
        self, rows: Training, mixture: Mixture | None, learned: list[list[_Learned]]
    ) -> Iterator[Fit]:
        while True:
            filled = rows
            if self.search and rows.rows.gaps().any():
                filled = fill_gaps(mixture or self._trees(rows), rows, self.settings, self.rng)
            learned.append(self.graphs(rows, filled, learned[-1] if learned else ()))
            fit = self.fit(learned[-1], filled, _STEPS_PER_ROUND)
            yield fit
            mixture = fit.mixture
            rows = label_rows(mixture, self.training, self.settings)

    def start_clusters(self) -> tuple[Training, Mixture | None]:
        """Follow several guesses a short way, on a sample, and return the most promising."""
        rows = by_margins(self.training, self.rng)
        sample = sample_of(self.training, self.rng)
        others = by_correlations(sample, self.rng, _N_TRIALS)
        if not others:
            return rows, None
        quick = replace(self, training=sample, thorough=False)
        guesses = [sample_of(rows, self.rng, 2 * len(sample)), *others]
        mixture = best_fit(
            [quick.improve(each, None, _TRIAL_ROUNDS)[0] for each in guesses]
        ).mixture
        return label_rows(mixture, self.training, self.settings), mixture

    def _trees(self, rows: Training) -> Mixture:
        """Trees need no complete rows, and fill gaps far better than a graph without edges."""
        free = replace(self, search=False, constraints=Constraints(), training=rows)
        return free.fit(free.graphs(rows), steps=_STEPS_PER_ROUND).mixture

    def _bic_penalty(self, mixture: Mixture) -> float:
        sizes = np.maximum(np.exp(mixture.log_prior) * self.training.weights.sum(), 1)
        return float(np.log(sizes) @ list(map(count_free, graphs_of(mixture))) / 2)


type _Job = tuple[Training, Training, Layout | None, np.random.Generator]


def _by_group(rows: Training) -> list[Training]:
    size = rows.n_groups
    return [rows] if size == 1 else [rows[rows.labels == group] for group in range(size)]


def _required(constraints: Constraints, rows: Training) -> _Learned:
    return _Learned(layout_of(constraints.required, rows.cardinalities, rows.rows.n_columns))


def _searched(constraints: Constraints, thorough: bool, job: _Job) -> _Learned:
    rows, filled, start, rng = job
    if not len(rows):
        return _required(constraints, rows)
    wary = with_chance_costs(constraints, rows)
    layout = search_graph(filled, wary, start, rng if thorough else None)
    return _Learned(layout, None, replace(constraints, edge_cost=wary.edge_cost).log_prior(layout))


def _tree(constraints: Constraints, pooled: Pooled | None, job: _Job) -> _Learned:
    """With the ``pooled`` columns of all groups, it is to be shrunk."""
    rows = job[0]
    if not len(rows):
        return _required(constraints, rows)
    layout = learn_tree(rows, constraints)
    fallback = fallback_for(layout, rows, pooled) if pooled else None
    return _Learned(layout, fallback, constraints.log_prior(layout))
