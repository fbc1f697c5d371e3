"""The one decorator that compiles kernels."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _digest(folder: Path) -> str:
    sources = [Path(__file__), *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def _compiler(*, cache: bool, **options: Any) -> Callable[[Function], Function]:
    def compile_lazily(function: Function) -> Function:
        # numba's cache watches only a function's own file. Naming the entry after every source
        # in its folder retires it when a callee changes, so kernels call only their neighbours.
        function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
        compiled = numba.njit(
            function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
        )
        if cache:
            with contextlib.suppress(RuntimeError):  # no folder is writable
                compiled.enable_caching()
        # Otherwise every constant that a caller passes would compile the function once more.
        resolve = compiled.get_call_template
        compiled.get_call_template = lambda args, keywords: resolve(
            tuple(map(numba.types.unliteral, args)), keywords
        )
        return cast(Function, compiled)

    return compile_lazily


#: An entry point that Python calls. It may allocate arrays and call BLAS.
allocating_kernel = _compiler(cache=True)
#: An entry point that works in its caller's arrays, and so needs no reference counting.
kernel = _compiler(cache=True, _nrt=False)
#: A part of a kernel. Python cannot call it, and it cannot allocate.
step = _compiler(cache=False, _nrt=False, no_cpython_wrapper=True)
#: A step so small or so hot that it is always inlined.
inline = _compiler(cache=False, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def _count_ones(_context: Any, _bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), generate


#: The number of set bits in a uint64, as one instruction.
count_ones: Callable[[Any], int] = numba.extending.intrinsic(_count_ones)
