"""Kernels of the importance sampler: make a proposal, then draw, weigh and tally.

They work on the row that `solve_rows` has just surveyed, which lies in lane 0.
"""

import math

import numpy as np

from skbn._arrays import Array, Floats
from skbn._inference.discrete.alignment import table_start
from skbn._inference.discrete.buckets import arrange
from skbn._inference.discrete.drawing import choose, locate
from skbn._inference.discrete.elimination import calibrate, eliminate
from skbn._inference.discrete.records import END, TILE, Graph, Task, Work
from skbn._inference.jit import inline, kernel

_FLOOR = math.log(1e-2)  # loops make beliefs too sure, so no correction rules a state out
_SETTLED = 0.01


@kernel
def plan_proposal(graph: Graph, work: Work, subgroup: int, limit: int) -> None:
    arrange(work, graph.state_starts, work.subgroups[subgroup], limit, True)


@inline
def _correct_node(work: Work, first: int, stop: int, rate: float) -> float:
    """Tell each bucket of a split node what the others believe. Return the largest change."""
    memory, states = work.memory, work.buckets[first].states
    combined, change = work.scratch[2 * TILE :], 0.0
    for state in range(states):
        combined[state] = 0.0
    for number in range(first, stop):
        correction, peak = work.buckets[number].correction, -math.inf
        opinion = correction + states  # its posterior, from which the correction is taken out
        for state in range(states):
            belief = math.log(max(memory[opinion + state], 1e-300))
            memory[opinion + state] = belief - memory[correction + state]
            peak = max(peak, memory[opinion + state])
        for state in range(states):
            memory[opinion + state] = max(memory[opinion + state] - peak, _FLOOR)
            combined[state] += memory[opinion + state]
    for number in range(first, stop):
        correction, peak = work.buckets[number].correction, -math.inf
        opinion = correction + states
        for state in range(states):
            peak = max(peak, combined[state] - memory[opinion + state])
        for state in range(states):
            target = max(combined[state] - memory[opinion + state] - peak, 10 * _FLOOR)
            change = max(change, abs(target - memory[correction + state]))
            memory[correction + state] += rate * (target - memory[correction + state])
    return change


@inline
def _correct(work: Work, rate: float) -> float:
    first, change, n_buckets = 0, 0.0, work.usage[0].buckets
    while first < n_buckets:
        stop = first + 1
        while stop < n_buckets and work.buckets[stop].node == work.buckets[first].node:
            stop += 1
        if stop > first + 1:
            change = max(change, _correct_node(work, first, stop, rate))
        first = stop
    return change


@kernel
def tune_proposal(graph: Graph, task: Task, work: Work, rounds: int, rate: float) -> bool:
    """Pass beliefs between the buckets of split nodes, and leave the tables ready for `choose`.

    With every factor in a bucket of its own, this is loopy belief propagation. False means that
    even the relaxed problem has no solution, so the evidence is impossible.
    """
    memory, buckets = work.memory, work.buckets[: work.usage[0].buckets]
    for bucket in buckets:
        if bucket.correction != END:
            for state in range(bucket.states):
                memory[bucket.correction + state] = 0.0
    is_settled = False
    for done in range(rounds + 1):
        eliminate(task, work, 0, None, True)
        if work.scratch[0] == -math.inf:
            return False
        if is_settled or done == rounds:
            break
        calibrate(graph, task, work, 0, 0, None, True)
        is_settled = _correct(work, rate) < _SETTLED
    for bucket in buckets:
        if bucket.correction != END:  # a draw meets the other buckets themselves
            size = bucket.size // bucket.states
            for state in range(bucket.states):
                undo = math.exp(-memory[bucket.correction + state])
                for cell in range(bucket.start + state * size, bucket.start + (state + 1) * size):
                    memory[cell] *= undo
    return True


@kernel
def draw_weighted(
    task: Task, work: Work, subgroup: int, seed: int, particles: Array, chances: Floats
) -> None:
    """Fill each column of `particles` with a draw, and `chances[1]` with its log weight."""
    size = particles.shape[1]
    for column in range(size):
        chances[0, column], chances[1, column] = 1.0, 0.0
    choose(work, particles, 0, size, seed, False, chances)
    log_weights = chances[1]
    for column in range(size):
        log_weights[column] = -log_weights[column] - np.log(chances[0, column])
    number = work.subgroups[subgroup].first_factor
    while number != END:
        factor = work.factors[number]
        start, first_axis, arity = table_start(work, factor, 0), factor.first_axis, factor.arity
        for column in range(size):
            entry = start + locate(work.axes, first_axis, arity, particles, column)
            log_weights[column] += task.log_tables[np.uint64(entry)]
        number = factor.sibling


@kernel
def tally(
    graph: Graph, task: Task, work: Work, subgroup: int, row: int, particles: Array, shares: Floats
) -> None:
    """Add the draws, each with its share of the posterior, to the counts and marginals."""
    group, weight = work.subgroups[subgroup], task.weights[row]
    number = group.first_factor if len(task.counts) else END
    while number != END:
        factor = work.factors[number]
        start, first_axis, arity = table_start(work, factor, 0), factor.first_axis, factor.arity
        for column in range(len(shares)):
            entry = start + locate(work.axes, first_axis, arity, particles, column)
            task.counts[np.uint64(entry)] += weight * shares[column]
        number = factor.sibling
    if len(task.marginals):
        for node in work.order[group.start : group.stop]:
            start = graph.state_starts[node]
            for column in range(len(shares)):
                task.marginals[start + particles[node, column], row] += shares[column]
