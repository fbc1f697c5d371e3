"""The one operation of a circuit, on all of its lanes at once."""

from collections.abc import Callable
from typing import Any

import numba
import numba.extending
import numpy as np
from llvmlite import ir

from skbn._arrays import Floats

LANES = 16  # rows side by side; with more, the slots leave the processor's cache


def zero_lanes(n_slots: int) -> Floats:
    """Zeros, of shape (n_slots, LANES). Vectors that straddle cache lines take twice as long."""
    room = np.zeros((n_slots + 1) * LANES)
    start = -room.ctypes.data // room.itemsize % LANES
    return room[start : start + n_slots * LANES].reshape(n_slots, LANES)


type Operand = float | Floats


def _multiply_add(target: Floats, a: Operand, b: Floats, c: Floats, addend: Operand) -> None:
    target[:] = addend + a * b * c


def _in_vectors(_context: Any, target: Any, a: Any, b: Any, c: Any, addend: Any) -> Any:
    """A loop would be slower, as it first checks whether the arrays overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)

        def address(number: int) -> Any:
            array = context.make_array(signature.args[number])(context, builder, arguments[number])
            return builder.bitcast(array.data, vector.as_pointer())

        def load(number: int) -> Any:
            if signature.args[number] != numba.float64:
                return builder.load(address(number), align=8, typ=vector)
            repeated = vector(None)
            for lane in map(ir.IntType(32), range(LANES)):
                repeated = builder.insert_element(repeated, arguments[number], lane)
            return repeated

        total = builder.fadd(load(4), builder.fmul(builder.fmul(load(1), load(2)), load(3)))
        builder.store(total, address(0), align=8)

    return numba.void(target, a, b, c, addend), generate


#: ``target[:] = addend + a * b * c``, on contiguous arrays of ``LANES`` floats.
multiply_add: Callable[[Floats, Operand, Floats, Floats, Operand], None] = (
    _multiply_add if numba.config.DISABLE_JIT else numba.extending.intrinsic(_in_vectors)
)
