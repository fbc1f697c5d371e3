"""Separate a row into subgroups, and plan those that can be summed exactly."""

import math

from skbn._inference.discrete.buckets import arrange
from skbn._inference.discrete.ordering import order_greedily
from skbn._inference.discrete.records import END, MAX_GREEDY, SURVEY, Graph, Record, Task, Work
from skbn._inference.jit import inline

# Below these sizes, looking for a better order takes longer than it can save.
_SMALL_TABLE = 8192
_SMALL_BUDGET = 2048
_SMALL_MEMORY_PER_NODE = 150
_ATTEMPT_COST = 2000  # for each node, in table entries
_MAX_ATTEMPTS = 12
_WITHIN_REACH = 2**9  # how far over the budget an order can be, and another may yet fit

type Checkpoint = tuple[int, int, int, int]


@inline
def _checkpoint(work: Work) -> Checkpoint:
    usage = work.usage[0]
    return usage.factors, usage.axes, usage.buckets, usage.memory


@inline
def _restore(work: Work, saved: Checkpoint) -> None:
    usage = work.usage[0]
    usage.factors, usage.axes, usage.buckets, usage.memory = saved


@inline
def _leader(work: Work, node: int) -> int:
    variables = work.variables
    while variables[node].leader != node:
        variables[node].leader = variables[variables[node].leader].leader
        node = variables[node].leader
    return node


@inline
def _separate(work: Work) -> None:
    """Split the one subgroup that holds the whole row into its connected parts, by union-find."""
    n_nodes, usage = work.subgroups[0].stop, work.usage[0]
    variables, subgroups = work.variables, work.subgroups
    for rank in range(n_nodes):
        node = work.spare[rank] = work.order[rank]
        variables[node].leader, variables[node].subgroup = node, END
    for number in range(usage.factors):
        factor = work.factors[number]
        leader = _leader(work, work.axes[factor.first_axis].node)
        for axis in range(factor.first_axis + 1, factor.first_axis + factor.arity):
            variables[_leader(work, work.axes[axis].node)].leader = leader

    usage.subgroups = 0
    for rank in range(n_nodes):
        node = work.spare[rank]
        head = variables[_leader(work, node)]
        if head.subgroup == END:
            head.subgroup = usage.subgroups
            subgroups[head.subgroup].stop, subgroups[head.subgroup].first_factor = 0, END
            usage.subgroups += 1
        variables[node].subgroup = head.subgroup
        subgroups[head.subgroup].stop += 1
    start = 0
    for number in range(usage.subgroups):
        size = subgroups[number].stop
        subgroups[number].start = subgroups[number].stop = start
        start += size
    for rank in range(n_nodes):
        subgroup = subgroups[variables[work.spare[rank]].subgroup]
        work.order[subgroup.stop] = work.spare[rank]
        subgroup.stop += 1
    for number in range(usage.factors):
        factor = work.factors[number]
        subgroup = subgroups[variables[work.axes[factor.first_axis].node].subgroup]
        factor.sibling, subgroup.first_factor = subgroup.first_factor, number


@inline
def _improve_order(graph: Graph, task: Task, work: Work, subgroup: Record, memory: float) -> float:
    """Try greedy orders for as long as that may pay. Return the new largest table, or else 0."""
    n_nodes, limit, found = subgroup.stop - subgroup.start, task.max_table_size, 0.0
    fits = memory < math.inf
    for attempt in range(_MAX_ATTEMPTS if n_nodes <= MAX_GREEDY else 0):
        if fits and memory * task.uses <= n_nodes * (
            _SMALL_MEMORY_PER_NODE + attempt * _ATTEMPT_COST
        ):
            break
        if found > limit * _WITHIN_REACH or (attempt and limit <= _SMALL_BUDGET):
            break
        largest, new_memory = order_greedily(graph, task, work, subgroup, attempt)
        if (largest > limit, new_memory) < (not fits, memory):
            found, memory, fits = largest, new_memory, largest <= limit
            for local in range(n_nodes):
                work.order[subgroup.start + local] = work.spare[local]
    return found


@inline
def _plan_subgroup(graph: Graph, task: Task, work: Work, subgroup: Record) -> None:
    """Plan it in the network's order or a better one, if it fits."""
    saved, usage = _checkpoint(work), work.usage[0]
    fits = arrange(work, graph.state_starts, subgroup, task.max_table_size, False)
    largest = _improve_order(
        graph, task, work, subgroup, usage.memory - saved[3] if fits else math.inf
    )
    if largest:
        _restore(work, saved)
        fits = arrange(work, graph.state_starts, subgroup, task.max_table_size, False)
        subgroup.table_size = largest
    subgroup.is_exact = fits and usage.memory <= task.max_memory
    if not subgroup.is_exact:
        usage.oversize = max(usage.oversize, subgroup.table_size)
        _restore(work, saved)


@inline
def plan_row(graph: Graph, task: Task, work: Work) -> None:
    """Arrange the buckets of the exact subgroups. `usage.oversize` tells of any others."""
    whole, saved, usage = work.subgroups[0], _checkpoint(work), work.usage[0]
    if task.max_table_size == 0:
        usage.oversize, whole.is_exact = whole.stop, whole.stop == 0
        return
    if task.goal != SURVEY:
        # Most rows need only small tables, and elimination keeps their subgroups apart anyway.
        limit = min(task.max_table_size, _SMALL_TABLE)
        if (
            arrange(work, graph.state_starts, whole, limit, False)
            and usage.memory <= task.max_memory
        ):
            return
        _restore(work, saved)
    _separate(work)
    for number in range(usage.subgroups):
        _plan_subgroup(graph, task, work, work.subgroups[number])
