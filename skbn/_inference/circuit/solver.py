"""Answer a task by the circuit, where that is quicker than by subgroups."""

import numpy as np

from skbn._arrays import Bools, Floats
from skbn._inference.circuit.lanes import zero_lanes
from skbn._inference.circuit.passes import Batch, Program, run_circuit
from skbn._inference.circuit.wiring import Circuit, wire
from skbn._inference.discrete.engine import flatten
from skbn._inference.discrete.records import SUM, Task
from skbn._inference.layout import Layout

# What it costs to plan and sum out a gap, to wire a node and to fill a slot, in terms of one row.
_GAP_COST = 1000
_WIRING_COST = 200_000
_SLOT_COST = 2
_COUNTING_COST = 2  # expected counts slow the circuit so many times more than they slow subgroups
# No coefficient exceeds 1, so whatever underflowed on the way to a larger total was negligible.
_SAFE_TOTAL = 1e-200
_NO_ROWS = np.empty((0, 0), np.bool_)


def solve_by_circuit(layout: Layout, task: Task) -> bool:
    """Fill in the task's answers, unless subgroups are quicker or a row is too improbable."""
    circuit = _quicker_circuit(layout, task)
    if circuit is None:
        return False
    wants_counts = len(task.counts) > 0
    batch = Batch(
        task.codes, task.weights, _not_pruned(layout, task) if wants_counts else _NO_ROWS,
        np.empty(len(task.weights)), task.marginals, zero_lanes(len(task.counts)),
    )  # fmt: skip
    values, slopes = zero_lanes(circuit.n_slots), zero_lanes(circuit.n_slots)
    run_circuit(_program(circuit, task.tables), batch, values, slopes)
    if batch.totals.min() < _SAFE_TOTAL:
        task.marginals[:] = 0
        return False
    np.log(batch.totals, out=task.log_likelihood)
    batch.counts.sum(axis=1, out=task.counts)
    return True


def _program(circuit: Circuit, tables: Floats) -> Program:
    """The terms that these tables do not make zero."""
    slots, uses = circuit.terms
    coefficients = np.ones(len(slots))
    np.multiply.at(coefficients, uses[:, 0], tables[uses[:, 1]])
    if not (is_kept := coefficients > 0).all():
        slots, coefficients, uses = slots[is_kept], coefficients[is_kept], uses[is_kept[uses[:, 0]]]
        uses[:, 0] = np.cumsum(is_kept)[uses[:, 0]] - 1
    return Program(circuit.layout.state_starts, slots, coefficients, uses)


def _not_pruned(layout: Layout, task: Task) -> Bools:
    """Subgroups count a family only where it or a descendant is observed, and EM relies on that."""
    is_needed: Bools = (task.codes >= 0) | task.wanted[:, None]
    for node in layout.derive(flatten).topological[::-1].tolist():
        for parent in layout.parents[node]:
            is_needed[parent] |= is_needed[node]
    return is_needed


def _quicker_circuit(layout: Layout, task: Task) -> Circuit | None:
    n_nodes, n_rows = task.codes.shape
    if task.goal != SUM or n_rows * _GAP_COST < _WIRING_COST:
        return None
    if len(task.marginals) and len(task.counts):
        return None
    # A row with the gaps of the one before needs no plan, and they too go side by side.
    n_gaps = np.count_nonzero((task.codes < 0) & ~task.repeats)
    saved = n_gaps * _GAP_COST - n_nodes * _WIRING_COST
    circuit = layout.derive(wire) if saved > 0 else None
    if circuit is None or circuit.largest > task.max_table_size:
        return None
    cost = (circuit.n_terms + _SLOT_COST * circuit.n_slots) * n_rows
    return circuit if cost * (_COUNTING_COST if len(task.counts) else 1) < saved else None
