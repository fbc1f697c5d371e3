"""EM on graphs that the user gives."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from skbn._learning.em import Fit, best_fit, best_of
from skbn._learning.graph.clusters import Trials, is_unlabelled
from skbn._learning.graph.families import Families
from skbn._learning.graph.parameters import MStep, mixture_of
from skbn._learning.graph.pooled import Pooled
from skbn._learning.graph.spec import Given
from skbn._learning.training import Settings, Training
from skbn._model.graph_block import GraphBlock
from skbn._model.mixture import Mixture

_TRIAL_STEPS = 20


def learn_given(
    graphs: tuple[Given, ...], hidden: tuple[int, ...], training: Training, settings: Settings
) -> Fit:
    """Fit one graph for all groups, or one for each. Restarts are made only where starts differ."""
    attempt = partial(_attempt, graphs * (training.n_groups // len(graphs)), hidden)
    if is_unlabelled(training) or (hidden and not all(graph.start for graph in graphs)):
        return best_of(attempt, training, settings)
    return attempt(training, settings)


def _attempt(
    graphs: tuple[Given, ...], hidden: tuple[int, ...], training: Training, settings: Settings
) -> Fit:
    rng = np.random.default_rng(settings.options.seed)
    step = MStep([graph.layout for graph in graphs], Pooled.of(training), settings.alpha)
    pairs = zip(graphs, step.families, strict=True)
    start = mixture_of([_start(graph, families, hidden, rng) for graph, families in pairs])
    if is_unlabelled(training):
        start = _start_clusters(step, start, Trials(training, rng), settings)
    return step.fit(start, training, settings)


def _start(
    graph: Given, families: Families, hidden: tuple[int, ...], rng: np.random.Generator
) -> GraphBlock:
    block = families.scattered(hidden, rng) if hidden else families.independent()
    for node, lines in graph.start.items():
        if node < graph.layout.n_categorical:
            graph.layout.table(block.probabilities, node)[:] = lines
        else:
            graph.layout.regression(block.regressions, node)[:] = lines
    return block


def _start_clusters(step: MStep, start: Mixture, trials: Trials, settings: Settings) -> Mixture:
    brief = replace(settings, max_iter=min(settings.max_iter, _TRIAL_STEPS))
    seeds = [trials.by_distance(), *trials.at_random()]
    fits = [step.fit(step.once(rows, settings, start), trials.sample, brief) for rows in seeds]
    return best_fit(fits).mixture
