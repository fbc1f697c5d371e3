"""A greedy elimination order: always the node whose removal adds the fewest edges."""

from __future__ import annotations

import math

import numpy as np

from skbn._inference.discrete.records import END, MAXIMIZE, Graph, Record, Task, Work
from skbn._inference.jit import count_ones, inline, step

_ONE = np.uint64(1)
_LAST = 1e12  # added to the score of a node that must wait for all others
_SIZE_WEIGHT = 1.0  # of a bucket's log size, against one added edge


@inline
def _lowest(word: int, bits: np.uint64) -> int:
    return 64 * word + count_ones(~bits & (bits - _ONE))


@inline
def _connect(work: Work, subgroup: Record, words: int) -> None:
    """Fill the bit sets: each node with all that share a factor with it, itself included."""
    for word in range((subgroup.stop - subgroup.start) * words):
        work.neighbours[word] = 0
    number = subgroup.first_factor
    while number != END:
        factor = work.factors[number]
        for one in range(factor.first_axis, factor.first_axis + factor.arity):
            row = work.variables[work.axes[one].node].rank * words
            for other in range(factor.first_axis, factor.first_axis + factor.arity):
                column = work.variables[work.axes[other].node].rank
                work.neighbours[row + (column >> 6)] |= _ONE << np.uint64(column & 63)
        number = factor.sibling


@inline
def _measure(work: Work, graph: Graph, start: int, words: int, local: int) -> tuple[int, float]:
    """Twice the number of edges that eliminating a node would add, and its bucket's size."""
    sets, added, size = work.neighbours, 0, 1.0
    for word in range(words):
        bits = sets[np.uint64(local * words + word)]
        while bits:
            other = _lowest(word, bits)
            bits &= bits - _ONE
            node = work.order[np.uint64(start + other)]
            size *= graph.state_starts[np.uint64(node + 1)] - graph.state_starts[np.uint64(node)]
            for part in range(words):
                ours = sets[np.uint64(local * words + part)]
                added += count_ones(ours & ~sets[np.uint64(other * words + part)])
    return added, min(size, 1e300)


@inline
def _rescore(work: Work, graph: Graph, task: Task, start: int, words: int, local: int) -> None:
    added, size = _measure(work, graph, start, words, local)
    waits = task.goal == MAXIMIZE and task.wanted[work.order[start + local]]
    variable = work.variables[np.uint64(local)]
    variable.score = added / 2 + _SIZE_WEIGHT * math.log2(size) * (added > 0) + _LAST * waits
    variable.size = size


@step
def order_greedily(graph: Graph, task: Task, work: Work, subgroup: Record) -> tuple[float, float]:
    """Write the order to `work.spare`. Return its largest table and the memory that it needs."""
    start, n_nodes = subgroup.start, subgroup.stop - subgroup.start
    words = (n_nodes + 63) >> 6
    sets, variables, queue = work.neighbours, work.variables, work.spare
    for local in range(n_nodes):
        variables[work.order[start + local]].rank = queue[local] = local
    _connect(work, subgroup, words)
    for local in range(n_nodes):
        _rescore(work, graph, task, start, words, local)

    largest = memory = 0.0
    for done in range(n_nodes):
        best, least = done, math.inf
        for position in range(done, n_nodes):
            score = variables[np.uint64(queue[np.uint64(position)])].score
            if score < least:
                best, least = position, score
            if score == 0:
                break
        local, queue[best] = queue[best], queue[done]
        node = queue[done] = work.order[start + local]
        size = variables[local].size
        largest = max(largest, size)
        memory += size + 2 * size / (graph.state_starts[node + 1] - graph.state_starts[node])

        bit = _ONE << np.uint64(local & 63)
        sets[local * words + (local >> 6)] ^= bit
        for is_joined in (False, True):
            for word in range(words):
                bits = sets[local * words + word]
                while bits:
                    other = _lowest(word, bits)
                    bits &= bits - _ONE
                    if is_joined:
                        _rescore(work, graph, task, start, words, other)
                        continue
                    for part in range(words):
                        sets[np.uint64(other * words + part)] |= sets[
                            np.uint64(local * words + part)
                        ]
                    sets[other * words + (local >> 6)] ^= bit
    return largest, memory
