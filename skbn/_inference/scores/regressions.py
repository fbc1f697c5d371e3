"""Scoring a continuous node's family with each candidate parent toggled."""

from __future__ import annotations

import math

import numpy as np

from skbn._arrays import Bools, Floats, Ints
from skbn._inference.jit import allocating_kernel, step
from skbn._inference.scores.counts import MAX_CELLS


@step
def _residual(moments: Floats, configuration: int) -> float:
    """Eliminate the regressors in place, leaving the last variable's residual sum of squares.

    One imagined row of independent standard normals keeps it positive, for twin columns too.
    """
    width = moments.shape[1]
    for i in range(width):
        moments[configuration, i, i] += 1
    for pivot in range(width - 1):
        for i in range(pivot + 1, width):
            factor = moments[configuration, i, pivot] / moments[configuration, pivot, pivot]
            for j in range(pivot + 1, i + 1):
                moments[configuration, i, j] -= factor * moments[configuration, j, pivot]
    return max(float(moments[configuration, width - 1, width - 1]), 1.0)


@step
def _score(moments: Floats, total_weight: float) -> float:
    """BIC. Each configuration has as many parameters as the moments have rows."""
    score: float = -math.log(max(total_weight, 1.0)) / 2 * moments.shape[0] * moments.shape[1]
    for configuration in range(len(moments)):
        weight = moments[configuration, 0, 0]
        score -= weight / 2 * math.log(_residual(moments, configuration) / (weight + 1))
    return score


@step
def _dot(one: Floats, two: Floats) -> float:
    even = odd = 0.0  # two sums do not wait for each other
    for pair in range(len(one) // 2):
        even += one[2 * pair] * two[2 * pair]
        odd += one[2 * pair + 1] * two[2 * pair + 1]
    return even + odd + (one[len(one) - 1] * two[len(one) - 1] if len(one) % 2 else 0.0)


@step
def _add_products(
    values: Floats, members: Ints, configurations: Ints, i: int, j: int, moments: Floats
) -> None:
    one, two = values[members[i]], values[members[j]]
    if len(moments) == 1:
        moments[0, i, j] = _dot(one, two)
        return
    for row in range(len(one)):
        moments[np.uint32(configurations[row]), i, j] += one[row] * two[row]


@step
def _configure(
    codes: Ints, cardinalities: Ints, candidates: Ints, present: Bools, toggle: int, out: Ints
) -> int:
    """Number each row's configuration, with one candidate toggled, and return how many exist."""
    count = 1
    for row in range(len(out)):
        out[row] = 0
    for slot in range(len(candidates)):
        if candidates[slot] < len(cardinalities) and present[slot] != (slot == toggle):
            states = codes[candidates[slot]]
            for row in range(len(out)):
                out[row] += count * states[row]
            count *= cardinalities[candidates[slot]]
    return count


@step
def _list_members(
    child: int, n_categorical: int, candidates: Ints, present: Bools, toggle: int, members: Ints
) -> int:
    """List the rows of ``values`` in a family: ones, parents, child. Return their number."""
    width = 1
    for slot in range(len(candidates)):
        if candidates[slot] >= n_categorical and present[slot] != (slot == toggle):
            members[width] = candidates[slot] - n_categorical + 1
            width += 1
    members[width] = child - n_categorical + 1
    return width + 1


@allocating_kernel
def score_continuous(
    codes: Ints,
    cardinalities: Ints,
    values: Floats,
    child: int,
    candidates: Ints,
    present: Bools,
    wanted: Bools,
    total_weight: float,
    toggled: Floats,
) -> float:
    """The BIC of ``child`` with the ``present`` candidates as parents.

    ``toggled`` receives the score with each ``wanted`` candidate added or removed. ``values`` has
    a row of ones, then one row per standardized column, all times the root of the weights.
    """
    n_categorical, none = len(cardinalities), len(candidates)
    members = np.zeros(len(candidates) + 2, np.int64)
    configurations = np.empty(values.shape[1], np.int32)
    others = np.empty_like(configurations)
    count = _configure(codes, cardinalities, candidates, present, none, configurations)
    width = _list_members(child, n_categorical, candidates, present, none, members)
    family = np.zeros((count, width, width))
    places = np.zeros(len(values), np.int32)  # in the family, counted from 1
    for i in range(width):
        places[members[i]] = i + 1
        for j in range(i + 1):
            _add_products(values, members, configurations, i, j, family)

    for slot in range(len(candidates)):
        if not wanted[slot]:
            continue
        regroups = candidates[slot] < n_categorical
        count = len(family)
        if regroups:
            count = _configure(codes, cardinalities, candidates, present, slot, others)
        width = _list_members(child, n_categorical, candidates, present, slot, members)
        # BIC approves of any regression that has about as many parameters as rows.
        if not present[slot] and count * width > min(total_weight / 2, MAX_CELLS):
            continue
        moments = np.zeros((count, width, width))
        for i in range(width):
            for j in range(i + 1):
                one, two = places[members[i]], places[members[j]]
                if regroups or not (one and two):
                    _add_products(
                        values, members, others if regroups else configurations, i, j, moments
                    )
                    continue
                for configuration in range(count):
                    moments[configuration, i, j] = family[configuration, one - 1, two - 1]
        toggled[slot] = _score(moments, total_weight)
    return _score(family, total_weight)
