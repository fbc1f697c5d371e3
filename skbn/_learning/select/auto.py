"""From a table in canonical order to a model of all its columns."""

from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial

import numpy as np

from skbn._arrays import MISSING, Bools, Floats, Ints
from skbn._learning.adjusting import adjusted
from skbn._learning.canonical import apart_columns
from skbn._learning.doubt import count_cells
from skbn._learning.em import Fit
from skbn._learning.graph.pooled import Pooled
from skbn._learning.order import Order
from skbn._learning.scales import straight_warp
from skbn._learning.select.classify import Classification
from skbn._learning.select.cluster import Clustering
from skbn._learning.select.impute import Imputation
from skbn._learning.select.search import search
from skbn._learning.stand_ins import with_stand_ins
from skbn._learning.standardized import Standardized
from skbn._learning.training import Settings, Training
from skbn._model.adjustment import Adjustment
from skbn._model.composing import widened
from skbn._model.factor_block import FactorBlock
from skbn._model.mixture import Mixture
from skbn._model.warp import Warp
from skbn._states import normalized

type Learner = Callable[[Training, Settings], Fit]

_CONSTANT_VARIANCE = 1e-6  # on the scale that the column is given


def learn_classifier(training: Training, settings: Settings) -> Fit:
    task = Classification.of(with_stand_ins(training, settings.options.seed), settings.unwatched())
    return search(task, task.entrants(), settings.monitor)


def learn_imputer(training: Training, settings: Settings) -> Fit:
    task = Imputation.of(training, settings.unwatched())
    return search(task, task.entrants(), settings.monitor)


def learn_mixture(training: Training, settings: Settings) -> Fit:
    task = Clustering.of(with_stand_ins(training, settings.options.seed), settings.unwatched())
    return search(task, task.entrants(), settings.monitor)


def learn_auto(
    learn: Learner,
    groups: Ints,
    training: Training,
    settings: Settings,
    is_apart: Bools | None = None,
) -> Fit:
    """Learn without the constant columns, which come last, so that they cannot move any draw.

    ``groups`` gives the number that each of the table's groups has in the result. ``is_apart``
    marks those columns, if an earlier fit has chosen them.
    """
    constant, adjustment = apart_columns(training) if is_apart is None else is_apart, None
    constant &= not (constant | training.is_covariate).all()  # a learner needs some column
    if training.nuisances:
        training, adjustment = adjusted(with_stand_ins(training, settings.options.seed), constant)
        if (training.labels == MISSING).all() and not constant[: len(training.cardinalities)].all():
            # Nothing can be subtracted from a category, so a mixture needs the covariates too.
            training = replace(training, nuisances=frozenset(np.flatnonzero(constant).tolist()))
            constant = np.zeros_like(constant)
    finish = partial(_restored, training, constant, groups, adjustment)
    varying = training.with_columns(np.flatnonzero(~constant)) if constant.any() else training
    return finish(learn(varying, replace(settings, monitor=settings.monitor.through(finish))))


def _restored(
    training: Training, constant: Bools, groups: Ints, adjustment: Adjustment | None, fit: Fit
) -> Fit:
    members = tuple(each.relabelled(groups) for each in fit.model.members)
    model, doubt = replace(fit.model, members=members, adjustment=adjustment), fit.doubt
    if model.reference:
        model = replace(model, reference=model.reference.relabelled(groups))
    if constant.any():
        extra = training.with_columns(np.flatnonzero(constant))
        pooled, sizes, warp = Pooled.of(extra), extra.cardinalities, model.warp
        own, variances = _constant_scales(training, constant[len(training.cardinalities) :])
        means: Floats = np.zeros(len(variances))
        if warp.origin.size:
            warp = Warp(*map(np.concatenate, zip(astuple(warp), astuple(own), strict=True)))
        else:
            means, variances = own.moments(np.arange(len(means)), means, variances)
        tables = normalized(pooled.counts + 0.5, sizes)
        network = FactorBlock.independent(sizes, tables[None], means[None], variances[None])
        members = tuple(_widened(each, network) for each in members)
        apart = tuple(np.flatnonzero(constant).tolist())
        model = replace(model, members=members, warp=warp, constant=apart)
        if doubt and doubt.mixture:
            doubt = replace(doubt, mixture=_widened(doubt.mixture, network))
    if doubt:  # the learner may have had only some of the rows and columns
        doubt = replace(
            count_cells(training), mixture=doubt.mixture, roots=doubt.roots, freedom=doubt.freedom
        )
    return Fit(model, fit.objective, fit.converged, fit.choices, doubt=doubt)


def _widened(mixture: Mixture, network: FactorBlock) -> Mixture:
    return replace(mixture, blocks=tuple(widened(block, network) for block in mixture.blocks))


def _constant_scales(training: Training, constant: Bools) -> tuple[Warp, Floats]:
    """The warp that takes each constant column's value to 0, and the variance that it may have."""
    values = training.rows.values
    if not constant.any():
        return Warp(), np.empty(0)
    warp = straight_warp(values, training.weights)
    warp.origin[constant] = np.nan_to_num(Order.of(values[:, constant]).median)
    standardized = Standardized.of(warp, training)
    has_strays = np.fmin.reduce(values) < np.fmax.reduce(values)
    variances = np.where(has_strays, 1, np.maximum(standardized.variances, _CONSTANT_VARIANCE))
    return Warp(*(part[constant] for part in astuple(standardized.warp))), variances[constant]
