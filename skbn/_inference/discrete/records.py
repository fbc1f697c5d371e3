"""The arrays that the kernels read and write. Python allocates them all."""

from typing import Any, NamedTuple

import numpy as np

from skbn._arrays import Array, Bools, Floats
from skbn._inference.jit import compact, record_type

type Record = Any  # one element of a structured array

TILE = 64  # rows whose evidence is read side by side; a row's place in its tile is its lane
MAX_GREEDY = 4096  # larger subgroups keep the network's fixed elimination order
_FIRST_MEMORY = 2**12
END = -1  # ends a linked list

# Bits of Work.status
UNOBSERVED = 1
OPEN = 2  # the node or one of its parents is unobserved
NEEDED = 4  # the node or one of its descendants is observed or asked for

# Factor.source, where it is not the number of a node
MEMORY = -1
POTENTIAL = -2

# Task.goal
SUM, DRAW, MAXIMIZE, SURVEY = range(4)


#: One axis of a table.
AXIS = record_type("node states stride")
#: A table over `axes[first_axis:][:arity]`. `next` links a bucket's factors, and `sibling` a
#: subgroup's. One that lies in memory is followed there by room for its posterior. A message
#: `is_ones` if it only sums a node out of its own table.
FACTOR = record_type("source start size first_axis arity next sibling is_ones")
#: The product of the factors that mention `node`, which is its last and slowest axis. The other
#: axes are those of its message. A split node has several buckets, each with a `correction`.
BUCKET = record_type("node states start size first_axis arity first_factor correction is_barren")
#: Scratch for each node.
VARIABLE = record_type("rank first_factor is_marked stride leader subgroup", "score size")
#: The nodes `order[start:stop]`, and the factors over them.
SUBGROUP = record_type("start stop first_factor is_exact", "table_size")
#: How much of each array is in use.
USAGE = record_type("factors axes buckets memory subgroups", "oversize")


class Graph(NamedTuple):
    """The categorical nodes of a network."""

    state_starts: Array
    table_starts: Array
    family_starts: Array
    families: Array  # AXIS: each node's parents, then the node
    topological: Array
    order: Array  # a good elimination order when nothing is observed


class Potentials(NamedTuple):
    """Further factors of each row, over unobserved nodes. Their tables follow the network's."""

    row_starts: Array
    table_starts: Array
    axis_starts: Array
    axes: Array  # AXIS


class Task(NamedTuple):
    """A question about some rows, and room for its answers. Empty arrays are not filled."""

    goal: int
    max_table_size: int  # 0 leaves each row whole, for a sampler
    max_memory: int
    uses: int  # about how many rows an order will serve, and so how much care it is worth
    with_barren: bool  # keep the nodes that pruning would drop
    seed: int
    wanted: Bools  # (n_nodes,): never pruned, and the ones to maximize over
    tables: Floats
    log_tables: Floats
    codes: Array  # (n_nodes, n_rows); drawn or best states are written here
    repeats: Bools  # (n_rows,): the row has the same gaps as the one before
    weights: Floats  # (n_rows,)
    log_likelihood: Floats  # (n_rows,)
    oversize: Floats  # (n_rows,): the largest table of the subgroups left out, or 0
    counts: Floats  # shaped like tables
    marginals: Floats  # (n_states, n_rows)


class Work(NamedTuple):
    """Scratch space for one thread."""

    status: Array  # (n_nodes, TILE)
    offsets: Array  # (n_nodes, TILE): where the observed states put each family in its table
    order: Array  # the unobserved nodes of a row, in the order of elimination
    spare: Array
    variables: Array
    factors: Array
    axes: Array
    buckets: Array
    subgroups: Array
    usage: Array
    neighbours: Array  # bit sets
    alignment: Array  # where a bucket's entries lie in one or two of its factors
    unary: Floats  # the product of a bucket's factors that have one axis
    scratch: Floats
    memory: Floats


def new_work(graph: Graph, extra_axes: int) -> Work:
    """Room for any row that has up to `extra_axes` axes in its potentials."""
    n_nodes = len(graph.order)
    n_axes = len(graph.families) + extra_axes  # each bucket removes an axis, so this bounds them
    n_greedy = min(n_nodes, MAX_GREEDY)
    return Work(
        status=np.empty((n_nodes, TILE), compact(np.uint8)),
        offsets=np.empty((n_nodes, TILE), compact(np.uint32)),
        order=np.empty(n_nodes + 1, np.int64),
        spare=np.empty(n_nodes + 1, np.int64),
        variables=np.zeros(n_nodes, VARIABLE),
        factors=np.empty(3 * n_axes + 1, FACTOR),
        axes=np.empty(34 * n_axes + 1, AXIS),  # no table has 32 axes
        buckets=np.empty(n_axes, BUCKET),
        subgroups=np.empty(n_nodes + 1, SUBGROUP),
        usage=np.zeros(1, USAGE),
        neighbours=np.empty((n_greedy + 1) * (n_greedy // 64 + 1), np.uint64),
        alignment=np.empty(_FIRST_MEMORY + 2, compact(np.uint32)),
        unary=np.empty(graph.state_starts[-1] * TILE),
        scratch=np.empty(2 * TILE + graph.state_starts[-1]),
        memory=np.empty(_FIRST_MEMORY),
    )


def with_memory(work: Work, size: int) -> Work:
    """The same scratch space, with room for tables of `size` entries in all."""
    return work._replace(memory=np.empty(size), alignment=np.empty(size + 2, compact(np.uint32)))
