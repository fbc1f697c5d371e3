"""Where the entries of a bucket lie in each of its factors.

Rows that share a plan go through side by side: entry `i` of lane `l` lies at `i * lanes + l`.
Where `lanes` is None there is one row, and numba compiles the loops over lanes away.
"""

import numpy as np

from skbn._arrays import Array
from skbn._inference.discrete.records import Record, Work
from skbn._inference.jit import inline

at = np.uint64  # an unsigned index spares numba's check for negative ones

_INNER_SIZE = 16


@inline
def width_of(lanes: int | None) -> int:
    if lanes is None:
        return 1
    return lanes


@inline
def table_start(work: Work, factor: Record, lane: int) -> int:
    start: int = factor.start
    if factor.source >= 0:
        start = np.int64(work.offsets[at(factor.source), at(lane)])  # type: ignore[assignment]
    return start


@inline
def align(work: Work, bucket: Record, n_axes: int, factor: Record, index: Array) -> tuple[int, int]:
    """Map the entries of the bucket's first axes to the factor's, as two short lists in `index`.

    Entry `outer * n_inner + inner` meets the factor's `index[inner] + index[n_inner + outer]`.
    """
    axes, variables = work.axes, work.variables
    for position in range(factor.first_axis, factor.first_axis + factor.arity):
        variables[at(axes[at(position)].node)].stride = axes[at(position)].stride
    start, length = 0, 1
    index[0] = 0
    for position in range(bucket.first_axis, bucket.first_axis + n_axes):
        axis = axes[at(position)]
        variable = variables[at(axis.node)]
        stride, variable.stride = variable.stride, 0
        if length >= _INNER_SIZE and start == 0:
            start, length = length, 1
            index[at(start)] = 0
        for entry in range(start, start + length * (axis.states - 1)):
            index[at(entry + length)] = index[at(entry)] + stride
        length *= axis.states
    if start == 0:
        index[at(length)] = 0
        return length, 1
    return start, length


@inline
def _stride(work: Work, factor: Record, node: int) -> int:
    """The stride of a node, or 0, in a factor with one or two axes."""
    first = work.axes[at(factor.first_axis)]
    last = work.axes[at(factor.first_axis + factor.arity - 1)]
    stride: int = max(first.stride * (first.node == node), last.stride * (last.node == node))
    return stride


@inline
def small_strides(work: Work, bucket: Record, factor: Record) -> tuple[int, int, int]:
    """Most buckets have one or two axes, and two strides do what `align` would."""
    other = work.axes[at(bucket.first_axis)]
    size = other.states if bucket.arity else 1
    return _stride(work, factor, bucket.node), _stride(work, factor, other.node), size
