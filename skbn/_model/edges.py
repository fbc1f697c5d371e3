"""How strongly, and in which sense, each parent bears on its child in a network."""

from collections.abc import Iterator, Sequence
from numbers import Real

import numpy as np
from scipy.special import xlogy

from skbn._arrays import Floats, Rows
from skbn._inference.options import Options
from skbn._inference.questions import Question
from skbn._model.graph_block import GraphBlock
from skbn._table import Variable

_TINY = 1e-300

#: A parent; what it tells of the child beyond the other parents, in nats; and their covariance.
type _Effect = tuple[int, float, float]


def edge_effects(
    block: GraphBlock, variables: Sequence[Variable]
) -> Iterator[tuple[int, int, int, float]]:
    """Each edge's parent, child, sign and strength.

    The strength is Linfoot's coefficient of the conditional mutual information. Between normal
    nodes it is the size of their partial correlation.
    """
    layout, levels = block.layout, list(map(_levels, variables))
    question = Question(weights=np.ones(1), wanted=np.ones(len(variables), np.bool_))
    blank = Rows.blank(1, layout.n_categorical, layout.n_continuous)
    expected = block.solver.solve(blank, Options(), question)
    for child in np.flatnonzero([len(own) for own in layout.parents]).tolist():
        switches = layout.categorical_parents(child)
        shape = [layout.cardinalities[parent] for parent in switches]
        if child < layout.n_categorical:
            joint = layout.table(expected.counts, child).reshape(*shape, -1)
            effects = _on_states(joint, switches, levels, levels[child])
        else:
            moments = layout.moments(expected.moments, child)
            effects = _on_values(moments, layout.continuous_parents(child))
            moments = moments.reshape(*shape, *moments.shape[1:])
            effects += _of_states_on_values(moments, switches, levels)
        for parent, information, covariance in effects:
            strength = np.sqrt(-np.expm1(-2 * max(information, 0)))
            yield parent, child, int(np.sign(covariance)) * (strength > 1e-6), float(strength)


def _levels(variable: Variable) -> Floats:
    """Each state as a number. Those of a column with no order are all zero, so it has no sign."""
    states = variable.states or ()
    if all(isinstance(state, Real) for state in states):
        return np.array(states, float)
    return np.arange(len(states), dtype=float) * (len(states) == 2)


def _on_states(
    joint: Floats, parents: list[int], levels: list[Floats], own: Floats
) -> list[_Effect]:
    effects = []
    for axis, parent in enumerate(parents):
        of_child, of_parent = joint.sum(axis, keepdims=True), joint.sum(-1, keepdims=True)
        apart = of_child * of_parent / (of_child.sum(-1, keepdims=True) + _TINY)
        information = (xlogy(joint, joint) - xlogy(joint, apart + _TINY)).sum()
        covariance = (np.moveaxis((joint - apart) @ own, axis, -1) @ levels[parent]).sum()
        effects.append((parent, float(information), float(covariance)))
    return effects


def _on_values(moments: Floats, parents: list[int]) -> list[_Effect]:
    weights = moments[:, 0, 0]
    precision = _inverse(moments)[:, 1:, 1:]
    scale = np.sqrt(np.diagonal(precision, axis1=1, axis2=2))
    partial = -precision[:, -1, :-1] / (scale[:, :-1] * scale[:, -1:])
    information = weights @ -np.log1p(-np.minimum(partial**2, 1 - 1e-15)) / 2
    return list(zip(parents, information.tolist(), (weights @ partial).tolist(), strict=True))


def _of_states_on_values(
    moments: Floats, parents: list[int], levels: list[Floats]
) -> list[_Effect]:
    """As if the child were normal without the parent too."""
    effects = []
    for axis, parent in enumerate(parents):
        merged = moments.sum(axis, keepdims=True)
        information = (_log_spread(merged) - _log_spread(moments)) / 2
        residuals = np.vecdot(
            moments[..., 0, :], (row := _inverse(merged)[..., -1]) / row[..., -1:]
        )
        covariance = (np.moveaxis(residuals, axis, -1) @ levels[parent]).sum()
        effects.append((parent, information, float(covariance)))
    return effects


def _log_spread(moments: Floats) -> float:
    """The mean log variance of the child about its regressions."""
    weights = moments[..., 0, 0]
    return float(-xlogy(weights, weights * _inverse(moments)[..., -1, -1]).sum())


def _inverse(moments: Floats) -> Floats:
    """A configuration may have no weight at all."""
    diagonal = np.diagonal(moments, axis1=-2, axis2=-1)
    padding = (1e-12 * diagonal + 1e-100)[..., None] * np.eye(moments.shape[-1])
    return np.asarray(np.linalg.inv(moments + padding))
