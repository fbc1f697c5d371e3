"""Fitting one network per group, from all rows at once or batch by batch."""

from __future__ import annotations

from dataclasses import dataclass

from skbn._learning.em import Fit, e_step
from skbn._learning.graph.given import learn_given
from skbn._learning.graph.parameters import MStep, graphs_of, mixture_of
from skbn._learning.graph.pooled import Pooled
from skbn._learning.graph.spec import Spec
from skbn._learning.graph.structural import learn_structure
from skbn._learning.graph.target import labels_as_column, split_by_target
from skbn._learning.training import Settings, Training
from skbn._model.mixture import Expectation


def learn_graphs(training: Training, settings: Settings, spec: Spec) -> Fit:
    """Fit what ``spec`` asks for. Labels may be missing, all of them too."""
    table = labels_as_column(training) if spec.has_target else training
    fit = _learn(table, settings, spec, Pooled.of(table))
    return split_by_target(fit, training, settings.options) if spec.has_target else fit


def _learn(training: Training, settings: Settings, spec: Spec, pooled: Pooled) -> Fit:
    if not isinstance(spec.structure, str):
        return learn_given(spec.structure, spec, pooled, training, settings)
    method = "search" if spec.structure == "auto" else spec.structure
    return learn_structure(method, spec.constraints, pooled, training, settings)


@dataclass(frozen=True)
class Online:
    """A fit, and all that must be remembered of the batches behind it."""

    fit: Fit
    pooled: Pooled
    expectation: Expectation


def learn_online(past: Online | None, training: Training, settings: Settings, spec: Spec) -> Online:
    """Incremental EM: iterate on one more batch, while earlier ones keep their statistics."""
    table = labels_as_column(training) if spec.has_target else training
    if past is None:
        pooled = Pooled.of(table)
        fit = _learn(table, settings, spec, pooled)
    else:
        pooled = past.pooled + Pooled.of(table, past.pooled.origin)
        graphs = graphs_of(past.fit.mixture)[: table.n_groups]
        step = MStep([graph.layout for graph in graphs], pooled, settings.alpha, past.expectation)
        # The extra row lets in a class that no batch has shown yet.
        fit = step.fit(mixture_of(graphs, past.expectation.mass + 1), table, settings)
    expectation = e_step(table, settings)(fit.mixture)
    if spec.has_target:
        fit = split_by_target(fit, training, settings.options)
    return Online(fit, pooled, expectation + past.expectation if past else expectation)
