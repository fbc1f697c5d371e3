"""A pass forward through a circuit for the likelihood, and one back for the posteriors."""

from typing import NamedTuple

from skbn._arrays import Array, Bools, Floats
from skbn._inference.circuit.lanes import LANES, multiply_add
from skbn._inference.jit import inline, kernel


class Program(NamedTuple):
    """A circuit's terms, with the coefficients that one set of parameters gives them."""

    state_starts: Array
    slots: Array  # (n_terms, 3): target, left, right
    coefficients: Floats
    uses: Array  # (n_uses, 3): a term, an entry of the tables in its coefficient, and whose it is


class Batch(NamedTuple):
    """Some rows, and room for their answers. Empty arrays are not filled."""

    codes: Array  # (n_nodes, n_rows)
    weights: Floats
    is_counted: Bools  # (n_nodes, n_rows)
    totals: Floats
    marginals: Floats  # (n_states, n_rows)
    counts: Floats  # (n_entries, LANES)


@inline
def _clear(values: Floats) -> None:
    for cell in range(values.size):
        values.flat[cell] = 0.0


@inline
def _forward(program: Program, codes: Array, first: int, lanes: int, values: Floats) -> None:
    starts, slots = program.state_starts, program.slots
    _clear(values)
    for node in range(len(codes)):
        shown = codes[node, first:]
        for state in range(starts[node + 1] - starts[node]):
            allowed = values[starts[node] + state]
            for lane in range(lanes):
                allowed[lane] = (shown[lane] < 0) | (shown[lane] == state)
    values[starts[-1]] = 1.0
    for term in range(len(slots)):
        target, left, right = values[slots[term, 0]], values[slots[term, 1]], values[slots[term, 2]]
        multiply_add(target, program.coefficients[term], left, right, target)


@inline
def _backward(program: Program, values: Floats, slopes: Floats) -> None:
    """Find the slope of the total in each slot."""
    slots = program.slots
    for term in range(len(slots) - 1, -1, -1):
        above, left, right = slopes[slots[term, 0]], slots[term, 1], slots[term, 2]
        multiply_add(slopes[left], program.coefficients[term], above, values[right], slopes[left])
        multiply_add(slopes[right], program.coefficients[term], above, values[left], slopes[right])


@inline
def _write_marginals(
    starts: Array, first: int, lanes: int, values: Floats, slopes: Floats, marginals: Floats
) -> None:
    """Each node is divided by its own sum, which makes an observed state exactly 1."""
    one, sums = values[starts[-1]], slopes[-1]
    for node in range(len(starts) - 1):
        multiply_add(sums, 0.0, one, one, 0.0)
        for slot in range(starts[node], starts[node + 1]):
            multiply_add(slopes[slot], one, values[slot], slopes[slot], 0.0)
            multiply_add(sums, one, one, slopes[slot], sums)
        for slot in range(starts[node], starts[node + 1]):
            written = marginals[slot, first:]
            for lane in range(lanes):
                written[lane] = slopes[slot, lane] / sums[lane]


@inline
def _add_counts(
    program: Program, batch: Batch, first: int, lanes: int, values: Floats, slopes: Floats
) -> None:
    """A term's posterior counts for each entry in its coefficient."""
    slots, uses = program.slots, program.uses
    weights, posterior = slopes, slopes[program.state_starts[-1]]  # of no further use as slopes
    for node in range(len(batch.codes)):
        for lane in range(lanes):
            weights[node, lane] = batch.weights[first + lane] * batch.is_counted[node, first + lane]
    for use in range(len(uses)):
        term, counts, weight = uses[use, 0], batch.counts[uses[use, 1]], weights[uses[use, 2]]
        above, left, right = slopes[slots[term, 0]], values[slots[term, 1]], values[slots[term, 2]]
        multiply_add(posterior, left, right, above, 0.0)
        multiply_add(counts, program.coefficients[term], posterior, weight, counts)


@kernel
def run_circuit(program: Program, batch: Batch, values: Floats, slopes: Floats) -> None:
    for first in range(0, len(batch.totals), LANES):
        lanes = min(LANES, len(batch.totals) - first)
        _forward(program, batch.codes, first, lanes, values)
        for lane in range(lanes):
            batch.totals[first + lane] = values[-1, lane]
        if len(batch.counts) or len(batch.marginals):
            _clear(slopes)
            for lane in range(lanes):
                slopes[-1, lane] = 1 / values[-1, lane]
            _backward(program, values, slopes)
        if len(batch.marginals):
            _write_marginals(program.state_starts, first, lanes, values, slopes, batch.marginals)
        elif len(batch.counts):
            _add_counts(program, batch, first, lanes, values, slopes)
