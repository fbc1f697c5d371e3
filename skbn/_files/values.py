"""The labels and parameters that a saved model may hold. A tag, once released, never changes."""

import datetime as dt
import zoneinfo
from collections.abc import Callable, Mapping, MappingView
from decimal import Decimal
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from skbn._arrays import Array

type Parts = dict[str, Any]


class Kind(NamedTuple):
    """How the values of one type come apart into simpler ones, and go together again."""

    tag: str
    type: type
    split: Callable[[Any], Parts]
    join: Callable[..., Any]


def _collection(tag: str, cls: type, items_of: Callable[[Any], Any] = iter) -> Kind:
    return Kind(tag, cls, lambda value: {"items": tuple(items_of(value))}, lambda items: cls(items))


def _spelled(tag: str, cls: type, spell: Callable[[Any], str], read: Callable[[str], Any]) -> Kind:
    return Kind(tag, cls, lambda value: {"text": spell(value)}, lambda text: read(text))


def _attributes(tag: str, cls: type, *names: str) -> Kind:
    """A type whose constructor takes these attributes, in this order."""
    return Kind(
        tag,
        cls,
        lambda value: {name: getattr(value, name) for name in names},
        lambda **parts: cls(*(parts[name] for name in names)),
    )


def _sorted(items: set[Any]) -> list[Any]:
    return sorted(items, key=repr)


def _split_objects(array: Array) -> Parts:
    if array.dtype != object:
        raise ValueError(f"A saved model cannot hold an array of dtype {array.dtype}.")
    return {"items": tuple(array.flat), "shape": array.shape}


def _join_objects(items: tuple[Any, ...], shape: tuple[int, ...]) -> Array:
    if max(shape, default=0) > len(items):  # an empty array could have endless rows
        raise ValueError("an array has too many rows for its entries")
    return np.fromiter(items, object).reshape(shape)


def _join_index(items: tuple[Any, ...], name: Any) -> pd.Index:
    return pd.Index(list(items), name=name, tupleize_cols=False)


def _split_moment(moment: dt.datetime) -> Parts:
    return {"text": moment.isoformat(), "zone": getattr(moment.tzinfo, "key", None)}


def _join_datetime(text: str, zone: str | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(zoneinfo.ZoneInfo(zone)) if zone else moment


def _join_timestamp(text: str, zone: str | None, unit: str) -> pd.Timestamp:
    moment = pd.Timestamp(text).as_unit(unit)
    return moment.tz_convert(zoneinfo.ZoneInfo(zone)) if zone else moment


def _join_graph(nodes: tuple[Any, ...], edges: tuple[Any, ...]) -> Any:
    # The edges come by child, so that each node's parents keep their order.
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph


def _join_random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    _, key, position, *_ = state
    if not 0 <= position <= len(key) == 624:  # NumPy would read outside the key
        raise ValueError("a random state is not valid")
    random_state = np.random.RandomState(0)
    random_state.set_state(state)
    return random_state


def _split_random_state(random_state: np.random.RandomState) -> Parts:
    _require_algorithm(random_state.get_state(legacy=False), "MT19937")
    return {"state": random_state.get_state()}


def _join_generator(state: Any) -> np.random.Generator:
    generator = np.random.default_rng(0)
    generator.bit_generator.state = state
    return generator


def _split_generator(generator: np.random.Generator) -> Parts:
    _require_algorithm(generator.bit_generator.state, "PCG64")
    return {"state": generator.bit_generator.state}


def _require_algorithm(state: Mapping[str, Any], default: str) -> None:
    if state["bit_generator"] != default:
        raise ValueError(f"To be saved, random_state must be an integer, or use {default}.")


VALUE_KINDS = (
    _collection("list", list),
    _collection("set", set, _sorted),
    _collection("frozenset", frozenset, _sorted),
    _collection("dict", dict, lambda mapping: mapping.items()),
    _spelled("float", float, repr, float),
    _spelled("bytes", bytes, bytes.hex, bytes.fromhex),
    _spelled("decimal", Decimal, str, Decimal),
    _spelled("date", dt.date, dt.date.isoformat, dt.date.fromisoformat),
    _spelled("time", dt.time, dt.time.isoformat, dt.time.fromisoformat),
    Kind("datetime", dt.datetime, _split_moment, _join_datetime),
    _attributes("timedelta", dt.timedelta, "days", "seconds", "microseconds"),
    Kind("scalar", np.generic, lambda value: {"array": np.array([value])}, lambda array: array[0]),
    Kind("objects", np.ndarray, _split_objects, _join_objects),
    Kind("random_state", np.random.RandomState, _split_random_state, _join_random_state),
    Kind("generator", np.random.Generator, _split_generator, _join_generator),
    Kind("na", type(pd.NA), lambda _: {}, lambda: pd.NA),
    Kind("nat", type(pd.NaT), lambda _: {}, lambda: pd.NaT),
    Kind(
        "timestamp",
        pd.Timestamp,
        lambda moment: _split_moment(moment) | {"unit": moment.unit},
        _join_timestamp,
    ),
    _attributes("duration", pd.Timedelta, "asm8"),
    Kind(
        "period",
        pd.Period,
        lambda period: {"ordinal": period.ordinal, "frequency": period.freqstr},
        lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    ),
    _attributes("interval", pd.Interval, "left", "right", "closed"),
    Kind("index", pd.Index, lambda index: {"items": tuple(index), "name": index.name}, _join_index),
    Kind(
        "series",
        pd.Series,
        lambda series: {"items": tuple(series), "index": series.index, "name": series.name},
        lambda items, index, name: pd.Series(list(items), index, name=name),
    ),
    Kind(
        "frame",
        pd.DataFrame,
        lambda frame: {
            "items": tuple(tuple(column) for _, column in frame.items()),
            "index": frame.index,
            "columns": frame.columns,
        },
        lambda items, index, columns: pd.DataFrame(dict(enumerate(items)), index).set_axis(
            columns, axis=1
        ),
    ),
    Kind(
        "links",
        nx.Graph,
        lambda graph: {"edges": tuple(graph.edges(data=True))},
        lambda edges: nx.Graph(list(edges)),
    ),
    Kind(
        "graph",
        nx.DiGraph,
        lambda graph: {"nodes": tuple(graph), "edges": tuple(graph.in_edges())},
        _join_graph,
    ),
)

#: Types whose subclasses, such as ``RangeIndex`` or ``graph.edges``, are saved under these tags.
LOOKALIKES: dict[type, str] = {
    np.generic: "scalar",
    pd.Index: "index",
    nx.DiGraph: "graph",
    nx.reportviews.OutEdgeView: "list",
    Mapping: "dict",
    MappingView: "list",
    range: "list",
}
