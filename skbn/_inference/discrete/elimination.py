"""The one elimination routine: a pass up the planned buckets, and a pass back down."""

import math

import numpy as np

from skbn._inference.discrete.alignment import align, small_strides, table_start, width_of
from skbn._inference.discrete.products import fill_message, fill_table
from skbn._inference.discrete.records import END, MAXIMIZE, MEMORY, SUM, Graph, Record, Task, Work
from skbn._inference.jit import inline, step

at = np.uint64  # an unsigned index spares numba's check for negative ones

# No factor exceeds 1, so whatever underflowed on the way to a larger sum than this was negligible.
_SAFE_SUM = 1e-200
_SAFE_PRODUCT = 1e-100


@inline
def _sum_out(work: Work, bucket: Record, size: int, width: int) -> None:
    memory, table = work.memory, bucket.start * width
    message = table + bucket.size * width
    for entry in range(size):
        memory[at(message + entry)] = memory[at(table + entry)] + memory[at(table + size + entry)]
    for state in range(2, bucket.states):
        for entry in range(size):
            memory[at(message + entry)] += memory[at(table + state * size + entry)]


@inline
def _sum_out_logs(work: Work, bucket: Record, size: int, maximize: bool) -> None:
    """Leave the message in logs, and the table as the node's distribution given the other axes."""
    memory, message = work.memory, bucket.start + bucket.size
    for entry in range(size):
        peak, total = -math.inf, 0.0
        for cell in range(bucket.start + entry, message, size):
            peak = max(peak, memory[at(cell)])
        for cell in range(bucket.start + entry, message, size):
            memory[at(cell)] = math.exp(memory[at(cell)] - peak) if peak > -math.inf else 0.0
            total += memory[at(cell)]
        for cell in range(bucket.start + entry, message, size):
            memory[at(cell)] /= max(total, 1.0)
        memory[at(message + entry)] = peak if maximize else peak + np.log(total)


@step
def eliminate(task: Task, work: Work, lane: int, lanes: int | None, logs: bool) -> bool:
    """Sum out every planned node, and leave each lane's log total at the start of `work.scratch`.

    Without `logs` nothing is rescaled, and False means that a sum was too small to trust.
    """
    memory, width = work.memory, width_of(lanes)
    totals, products = work.scratch, work.scratch[width:]
    needs_tables = task.goal != SUM or len(task.counts) > 0 or len(task.marginals) > 0
    for side in range(width):
        totals[side], products[side] = 0.0, 1.0
    for number in range(work.usage[0].buckets):
        bucket = work.buckets[number]
        message = (bucket.start + bucket.size) * width
        size = work.axes[at(bucket.first_axis + bucket.arity)].stride * width
        if lanes is None and not (logs or needs_tables):
            fill_message(task, work, bucket, lane)
        else:
            fill_table(task, work, bucket, lane, lanes, logs)
            if lanes is None and logs:
                _sum_out_logs(
                    work, bucket, size, task.goal == MAXIMIZE and task.wanted[bucket.node]
                )
                totals[0] += 0.0 if bucket.arity else memory[message]
                continue
            _sum_out(work, bucket, size, width)
        if bucket.arity == 0:  # the last node of a subgroup
            for side in range(width):
                if memory[at(message + side)] < _SAFE_SUM:
                    return False
                products[side] *= memory[at(message + side)]
                if products[side] < _SAFE_PRODUCT:
                    totals[side] += np.log(products[side])
                    products[side] = 1.0
    for side in range(width):
        totals[side] += np.log(products[side])
    return True


@inline
def _project(
    task: Task, work: Work, bucket: Record, factor: Record, row: int, lane: int, lanes: int | None
) -> None:
    """Sum the bucket's posterior down to the factor's axes: a message's posterior, or counts."""
    memory, index, width = work.memory, work.alignment, width_of(lanes)
    start, source = table_start(work, factor, lane), bucket.start
    target, weights, weight = task.counts, task.weights[row:], task.weights[row]
    if factor.source == MEMORY:
        target, start, weight = memory, start + factor.size, 1.0
        for cell in range(start * width, (start + factor.size) * width):
            memory[at(cell)] = 0.0
    if lanes is None and bucket.arity <= 1:
        own_stride, other_stride, size = small_strides(work, bucket, factor)
        for state in range(bucket.states):
            entry, stop = start + state * own_stride, source + size
            while source < stop:
                target[at(entry)] += weight * memory[at(source)]
                entry, source = entry + other_stride, source + 1
        return
    n_inner, n_outer = align(work, bucket, bucket.arity + 1, factor, index)
    for outer in range(n_outer):
        base = np.int64(index[at(n_inner + outer)])
        if lanes is None and index[at(n_inner - 1)] == 0:
            total = target[at(start + base)]
            for cell in range(source, source + n_inner):
                total += weight * memory[at(cell)]
            target[at(start + base)], source = total, source + n_inner
            continue
        for inner in range(n_inner):
            entry = base + index[inner]
            if lanes is None:
                target[at(start + entry)] += weight * memory[at(source)]
            elif factor.source == MEMORY:
                for side in range(width):
                    memory[at((start + entry) * width + side)] += memory[at(source * width + side)]
            else:
                offsets = work.offsets[factor.source, lane:]
                for side in range(width):
                    target[at(offsets[side] + entry)] += (
                        weights[side] * memory[at(source * width + side)]
                    )
            source += 1


@inline
def _read_marginal(
    task: Task, work: Work, bucket: Record, first_state: int, row: int, lanes: int | None
) -> None:
    """Sum the bucket's posterior down to its node."""
    memory, size = work.memory, work.axes[at(bucket.first_axis + bucket.arity)].stride
    if lanes is None:
        for state in range(0, bucket.states, 2):  # two sums do not wait for each other
            other, one, two = min(state + 1, bucket.states - 1), 0.0, 0.0
            for cell in range(bucket.start, bucket.start + size):
                one += memory[at(cell + state * size)]
                two += memory[at(cell + other * size)]
            task.marginals[at(first_state + state), at(row)] = one
            task.marginals[at(first_state + other), at(row)] = two
        return
    for state in range(bucket.states):
        sums = task.marginals[first_state + state, row:]
        for cell in range(bucket.start + state * size, bucket.start + (state + 1) * size):
            for side in range(lanes):
                sums[side] += memory[at(cell * lanes + side)]


@step
def calibrate(
    graph: Graph, task: Task, work: Work, row: int, lane: int, lanes: int | None, logs: bool
) -> None:
    """After `eliminate`, turn each bucket into its posterior, and read off marginals and counts."""
    memory, width = work.memory, width_of(lanes)
    for number in range(work.usage[0].buckets - 1, -1, -1):
        bucket = work.buckets[number]
        if bucket.is_barren:
            continue
        table, message = bucket.start * width, (bucket.start + bucket.size) * width
        size = work.axes[at(bucket.first_axis + bucket.arity)].stride * width
        scale = message + size  # holds the posterior of the message's axes
        for entry in range(size):
            posterior = memory[at(scale + entry)] if bucket.arity else 1.0
            total = 1.0 if logs else max(memory[at(message + entry)], 5e-324)
            memory[at(scale + entry)] = posterior / total
        for state in range(bucket.states):
            cells = table + state * size
            for entry in range(size):
                memory[at(cells + entry)] *= memory[at(scale + entry)]
        if len(task.marginals):
            _read_marginal(task, work, bucket, graph.state_starts[at(bucket.node)], row, lanes)
        following = bucket.first_factor
        while following != END:
            factor = work.factors[at(following)]
            if factor.source == MEMORY or len(task.counts):
                _project(task, work, bucket, factor, row, lane, lanes)
            following = factor.next
