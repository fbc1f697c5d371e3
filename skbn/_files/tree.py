"""Objects to JSON trees and back.

None, bools, integers, finite floats and text stand for themselves, and a JSON list for a tuple.
Anything else is ``{tag: {part: tree}}``. Only what ``KINDS`` lists can be built from a tree.
"""

import math
import re
import sys
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from skbn._arrays import Array
from skbn._files.archive import ContentError
from skbn._files.schema import MODEL_KINDS
from skbn._files.values import LOOKALIKES, VALUE_KINDS

KINDS = (*VALUE_KINDS, *MODEL_KINDS)

_BY_TYPE = {kind.type: kind for kind in KINDS}
_BY_TAG = {kind.tag: kind for kind in KINDS}
_PLAIN = (type(None), bool, int, str)
_DTYPE = re.compile(r"[<|]([biufSU][1-9][0-9]{0,6}|[mM]8(\[[A-Za-z]{1,2}\])?)")
_MAX_DEPTH = 40
_MAX_EMPTY_ROWS = 2**20


def encode(value: Any, arrays: list[bytes]) -> Any:
    """The tree of a value. The bytes of its arrays are appended to ``arrays``, in order."""
    if type(value) in _PLAIN or (type(value) is float and math.isfinite(value)):
        return value
    if type(value) is tuple:
        return [encode(item, arrays) for item in value]
    if type(value) is np.ndarray and _DTYPE.fullmatch(value.dtype.newbyteorder("<").str):
        return {"array": _store(value, arrays)}
    if nw.dependencies.is_into_dataframe(value) and type(value) is not pd.DataFrame:
        value = pd.DataFrame(nw.from_native(value, eager_only=True).to_dict(as_series=False))
    kind = _BY_TYPE.get(type(value)) or next(
        (_BY_TAG[tag] for base, tag in LOOKALIKES.items() if isinstance(value, base)), None
    )
    if kind is None:
        raise ValueError(
            f"A saved model cannot hold {value!r:.60}, of type {type(value).__name__}. "
            "Use text, numbers or dates as labels, and lists, dicts or arrays as parameters."
        )
    return {kind.tag: {name: encode(part, arrays) for name, part in kind.split(value).items()}}


def _store(array: Array, arrays: list[bytes]) -> dict[str, Any]:
    # The memory order is kept, because it decides the order of sums and so their last digits.
    order: Any = "F" if np.isfortran(array) else "C"
    dtype = array.dtype.newbyteorder("<")
    arrays.append(array.astype(dtype, copy=False).tobytes(order))
    return {"dtype": dtype.str, "shape": array.shape, "order": order}


class Decoder:
    """Builds the value of a tree, taking each array's bytes from where the last one's ended."""

    def __init__(self, arrays: bytes) -> None:
        self.unread = memoryview(arrays)
        self.n_empty_rows = 0  # they take no room in the file, but would in a list

    def decode(self, tree: Any, depth: int = 0) -> Any:
        if depth > _MAX_DEPTH:
            raise ContentError("values are nested too deeply")
        if isinstance(tree, list):
            return tuple([self.decode(item, depth + 1) for item in tree])
        if not isinstance(tree, dict):
            return tree
        ((tag, parts),) = tree.items()
        if tag == "array":
            return self._array(**parts)
        if tag not in _BY_TAG:
            raise ContentError(f"{tag!r:.60} is no kind of value that this release knows")
        return _BY_TAG[tag].join(
            **{name: self.decode(part, depth + 1) for name, part in parts.items()}
        )

    def _array(self, dtype: str, shape: list[int], order: Any) -> Array:
        is_shape = len(shape) <= _MAX_DEPTH and all(type(n) is int and n >= 0 for n in shape)
        if not (is_shape and _DTYPE.fullmatch(dtype)):
            raise ContentError("an array has no valid type or shape")
        size = math.prod(shape) * np.dtype(dtype).itemsize
        self.n_empty_rows += 0 if size else max(shape)
        if self.n_empty_rows > _MAX_EMPTY_ROWS:
            raise ContentError("arrays without entries have too many rows")
        if size > len(self.unread):
            raise ContentError("an array is larger than the bytes that are left")
        content, self.unread = self.unread[:size], self.unread[size:]
        if "U" in dtype and np.frombuffer(content, "<u4").max(initial=0) > sys.maxunicode:
            raise ContentError("an array holds invalid text")
        flat = np.frombuffer(content, dtype).astype(np.dtype(dtype).newbyteorder("="))
        return flat.reshape(shape, order=order)
