"""Multiply a bucket's factors: into its table, or straight into its message.

Both ways round alike, so that a row's answer does not depend on its neighbours: first come the
factors with several axes, in turn, and then the product of those with one.
"""

import numpy as np

from skbn._arrays import Array
from skbn._inference.discrete.alignment import align, small_strides, table_start, width_of
from skbn._inference.discrete.records import END, MEMORY, Record, Task, Work
from skbn._inference.jit import inline

at = np.uint64  # an unsigned index spares numba's check for negative ones


@inline
def _multiply(
    task: Task,
    work: Work,
    bucket: Record,
    factor: Record,
    lane: int,
    lanes: int | None,
    logs: bool,
    is_first: bool,
) -> None:
    memory, index, width = work.memory, work.alignment, width_of(lanes)
    source = memory if factor.source == MEMORY else task.log_tables if logs else task.tables
    start, target = table_start(work, factor, lane), bucket.start
    if lanes is None and bucket.arity <= 1 and not logs:
        own_stride, other_stride, size = small_strides(work, bucket, factor)
        for state in range(bucket.states):
            entry, stop = start + state * own_stride, target + size
            while target < stop:
                memory[at(target)] = (1.0 if is_first else memory[at(target)]) * source[at(entry)]
                entry, target = entry + other_stride, target + 1
        return
    n_inner, n_outer = align(work, bucket, bucket.arity + 1, factor, index)
    for outer in range(n_outer):
        base = np.int64(index[at(n_inner + outer)])
        if lanes is None and index[at(n_inner - 1)] == 0 and not (logs or is_first):
            constant = source[at(start + base)]  # the factor has none of the inner axes
            for cell in range(at(target), at(target + n_inner)):
                memory[cell] *= constant
            target += n_inner
            continue
        for inner in range(n_inner):
            entry = base + index[inner]
            if lanes is None:
                ours, theirs = 1.0 if is_first else memory[at(target)], source[at(start + entry)]
                memory[at(target)] = ours + theirs if logs else ours * theirs
            elif factor.source == MEMORY:
                for side in range(width):
                    memory[at(target * width + side)] *= memory[at((start + entry) * width + side)]
            else:
                offsets = work.offsets[factor.source, lane:]
                for side in range(width):
                    memory[at(target * width + side)] *= source[at(offsets[side] + entry)]
            target += 1


@inline
def _fold(task: Task, work: Work, factor: Record, lane: int, lanes: int | None) -> None:
    """Multiply `work.unary` by a factor that has one axis."""
    axis, width, unary = work.axes[at(factor.first_axis)], width_of(lanes), work.unary
    for side in range(width):
        source, start, stride = task.tables, table_start(work, factor, lane + side), axis.stride
        if factor.source == MEMORY:
            source, start, stride = work.memory, start * width + side, stride * width
        for state in range(axis.states):
            unary[at(state * width + side)] *= source[at(start + state * stride)]


@inline
def fill_table(
    task: Task, work: Work, bucket: Record, lane: int, lanes: int | None, logs: bool
) -> None:
    """Make the bucket's table the product of its factors."""
    width, is_first, has_unary = width_of(lanes), lanes is None and not logs, False
    table, unary = work.memory[at(bucket.start * width) :], work.unary
    for cell in range(0 if is_first else bucket.size * width):
        table[at(cell)] = 0.0 if logs else 1.0
    for cell in range(bucket.states * width):
        unary[at(cell)] = 1.0
    following = bucket.first_factor
    while following != END:
        factor = work.factors[at(following)]
        following = factor.next
        if logs or (factor.arity > 1 and not factor.is_ones):
            _multiply(task, work, bucket, factor, lane, lanes, logs, is_first)
            is_first = False
        elif not factor.is_ones:
            _fold(task, work, factor, lane, lanes)
            has_unary = True
    size = work.axes[at(bucket.first_axis + bucket.arity)].stride
    for state in range(bucket.states if has_unary else 0):
        only = unary[at(state)]
        for entry in range(state * size, (state + 1) * size):
            if lanes is None:
                table[at(entry)] = only if is_first else only * table[at(entry)]
            else:
                for side in range(width):
                    table[at(entry * width + side)] *= unary[at(state * width + side)]


@inline
def _all_but_two(task: Task, work: Work, bucket: Record, lane: int) -> tuple[int, int, int]:
    """Count the factors with several axes, and return the last two.

    The others are multiplied into the bucket's table, and those with one axis into `work.unary`.
    """
    for state in range(bucket.states):
        work.unary[at(state)] = 1.0
    count, last, previous, following = 0, END, END, bucket.first_factor
    while following != END:
        number, factor = following, work.factors[at(following)]
        following = factor.next
        if factor.is_ones:
            continue
        if factor.arity == 1:
            _fold(task, work, factor, lane, None)
            continue
        if count >= 2:
            _multiply(task, work, bucket, work.factors[at(previous)], lane, None, False, count == 2)
        count, last, previous = count + 1, number, last
    return count, last, previous


@inline
def _align_message(
    work: Work, bucket: Record, factor: Record, index: Array
) -> tuple[int, int, int]:
    """As `align`, without the bucket's own node. Its stride in the factor comes last."""
    n_inner, n_outer = align(work, bucket, bucket.arity, factor, index)
    variable = work.variables[at(bucket.node)]
    stride, variable.stride = variable.stride, 0
    return n_inner, n_outer, stride


@inline
def fill_message(task: Task, work: Work, bucket: Record, lane: int) -> None:
    """Sum the product of one row's factors as it is made, which mostly needs no table."""
    count, last, previous = _all_but_two(task, work, bucket, lane)
    unary, states, table = work.unary, bucket.states, work.memory[at(bucket.start) :]
    message, size = table[at(bucket.size) :], work.axes[at(bucket.first_axis + bucket.arity)].stride
    if count == 0:
        total = 0.0
        for state in range(states):
            total += unary[at(state)]
        for entry in range(size):
            message[at(entry)] = total
        return
    one, two = work.factors[at(last)], work.factors[at(previous if count > 1 else last)]
    left = (work.memory if one.source == MEMORY else task.tables)[table_start(work, one, lane) :]
    right = (work.memory if two.source == MEMORY else task.tables)[table_start(work, two, lane) :]
    index, other = work.alignment, work.alignment[at(size + 2) :]
    n_inner, n_outer, left_stride = _align_message(work, bucket, one, index)
    right_stride = _align_message(work, bucket, two, other)[2] if count > 1 else 0
    for outer in range(n_outer):
        for inner in range(n_inner):
            entry, total = outer * n_inner + inner, 0.0
            i = np.int64(index[at(n_inner + outer)]) + index[at(inner)]
            if count == 1:
                for state in range(states):
                    total += unary[at(state)] * left[at(i + state * left_stride)]
            else:
                j = np.int64(other[at(n_inner + outer)]) + other[at(inner)]
                for state in range(states):
                    term = right[at(j + state * right_stride)]
                    if count > 2:
                        term *= table[at(entry + state * size)]
                    total += term * left[at(i + state * left_stride)] * unary[at(state)]
            message[at(entry)] = total
