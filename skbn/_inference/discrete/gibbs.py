"""Gibbs sampling, which gives the second baseline its proposal."""

import math

import numpy as np

from skbn._arrays import Array, Floats
from skbn._inference.discrete.alignment import table_start
from skbn._inference.discrete.drawing import pick, uniform
from skbn._inference.discrete.records import END, Graph, Task, Work
from skbn._inference.jit import allocating_kernel

_FLOOR = -30.0  # stands for log 0, so that the chain can leave an impossible start


@allocating_kernel
def _mentions(work: Work) -> tuple[Array, Array, Array]:
    """Linked lists of the axes on each node, and the factor that each axis belongs to."""
    usage = work.usage[0]
    heads = np.full(len(work.variables), END)
    following, owners = np.empty(usage.axes, np.int64), np.empty(usage.axes, np.int64)
    for number in range(usage.factors):
        factor = work.factors[number]
        for axis in range(factor.first_axis, factor.first_axis + factor.arity):
            node = work.axes[axis].node
            owners[axis], following[axis], heads[node] = number, heads[node], axis
    return heads, following, owners


@allocating_kernel
def gibbs_marginals(graph: Graph, task: Task, work: Work, sweeps: int, seed: int) -> Floats:
    """Each node's conditional distribution, averaged over a chain after a fifth of it."""
    heads, following, owners = _mentions(work)
    entries = np.empty(work.usage[0].factors, np.int64)  # where the chain stands in each table
    for number in range(len(entries)):
        entries[number] = table_start(work, work.factors[number], 0)
    current = np.zeros(len(heads), np.int64)
    marginals, odds, burn_in = np.zeros(graph.state_starts[-1]), work.scratch, sweeps // 5
    for sweep in range(sweeps):
        for node in work.order[: work.subgroups[0].stop]:
            start = graph.state_starts[node]
            states, peak, total = graph.state_starts[node + 1] - start, -math.inf, 0.0
            for state in range(states):
                odds[state], axis = 0.0, heads[node]
                while axis != END:
                    entry = entries[owners[axis]] + (state - current[node]) * work.axes[axis].stride
                    odds[state] += max(task.log_tables[entry], _FLOOR)
                    axis = following[axis]
                peak = max(peak, odds[state])
            for state in range(states):
                odds[state] = math.exp(odds[state] - peak)
                total += odds[state]
            if sweep >= burn_in:
                for state in range(states):
                    marginals[start + state] += odds[state] / total / (sweeps - burn_in)
            chosen, axis = pick(odds, 0, states, total * uniform(seed, node, sweep)), heads[node]
            while axis != END:
                entries[owners[axis]] += (chosen - current[node]) * work.axes[axis].stride
                axis = following[axis]
            current[node] = chosen
    return marginals
