"""Scoring a continuous node's family with each candidate parent toggled."""

from __future__ import annotations

import math

import numpy as np

from skbn._arrays import Bools, Floats, Ints
from skbn._inference.jit import allocating_kernel, step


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
def _product(values: Floats, first: int, second: int) -> float:
    total = 0.0
    for row in range(values.shape[1]):
        total += values[first, row] * values[second, row]
    return total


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
    n_categorical, n_rows = len(cardinalities), values.shape[1]
    members = np.zeros(len(candidates) + 2, np.int64)
    configurations = np.empty(n_rows, np.int64)
    score = 0.0
    for toggle in range(len(candidates) + 1):  # the last toggles nothing
        if toggle < len(candidates) and not wanted[toggle]:
            continue
        n_configurations, width = 1, 1
        for row in range(n_rows):
            configurations[row] = 0
        for slot in range(len(candidates)):
            parent = candidates[slot]
            if present[slot] == (slot == toggle):
                continue
            if parent >= n_categorical:
                members[width] = parent - n_categorical + 1
                width += 1
                continue
            for row in range(n_rows):
                configurations[row] += n_configurations * codes[parent, row]
            n_configurations *= cardinalities[parent]
        members[width] = child - n_categorical + 1
        width += 1

        # BIC approves of any regression that has about as many parameters as rows.
        n_parameters = n_configurations * width
        adding = toggle < len(candidates) and not present[toggle]
        if adding and n_parameters > min(total_weight / 2, 2**16):
            continue
        moments = np.zeros((n_configurations, width, width))
        for i in range(width):
            for j in range(i + 1):
                first, second = members[i], members[j]
                if n_configurations == 1:
                    moments[0, i, j] = _product(values, first, second)
                    continue
                for row in range(n_rows):
                    moments[configurations[row], i, j] += values[first, row] * values[second, row]
        score = -math.log(max(total_weight, 1.0)) / 2 * n_parameters
        for configuration in range(n_configurations):
            weight = moments[configuration, 0, 0]
            score -= weight / 2 * math.log(_residual(moments, configuration) / (weight + 1))
        if toggle < len(candidates):
            toggled[toggle] = score
    return score
