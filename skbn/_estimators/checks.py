"""Checks of parameters, labels and weights."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from skbn._arrays import MISSING, Array, Floats, Ints, log
from skbn._table import Table
from skbn._table.cells import some
from skbn._table.overrides import read_markers
from skbn._table.suspicions import warn_of_respellings
from skbn._warnings import warn


def check_count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be an integer of at least 1, not {value!r}.")
    return int(value)


def check_amount(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}.")
    return value


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(np.asarray(sample_weight), np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    if n_rows and not weights.any():
        raise ValueError("Every sample weight is zero. At least one must be positive.")
    return weights


def read_target(y: Any, table: Table, missing_values: Any) -> pd.Series:
    """The label of each of the table's rows, with NaN for none."""
    labels = read_labels(y, table.n_rows)
    if isinstance(y, pd.Series | pd.DataFrame):
        _check_aligned(table.index, y.index)
    # A number that marks gaps in X, such as 0 or -1, may well be a class.
    markers = [marker for marker in read_markers(missing_values) if isinstance(marker, str)]
    return labels.mask(labels.isin(markers)) if markers else labels


def _check_aligned(rows: pd.Index, labelled: pd.Index) -> None:
    """Numbers in an index are often stale positions, so only names can show a mismatch."""
    if rows.dtype.kind != "O" or rows.equals(labelled):
        return
    names = set(labelled)
    for name, other in zip(rows, labelled, strict=True):
        if name in names and name not in {other}:
            raise ValueError(
                f"X and y list their samples in different orders: {name!r} would get the label of "
                f"{other!r}. Pass y.reindex(X.index), or to pair them by position, y.to_numpy()."
            )


def warn_of_leak(table: Table, labels: pd.Series) -> None:
    if table.named and isinstance(labels.name, str) and labels.name in table.names:
        warn(f"X has a column {labels.name!r}, the name of y. If it holds the labels, drop it.")


def read_labels(y: Any, n_rows: int) -> pd.Series:
    """One label for each row, with NaN for none."""
    if y is None:
        raise ValueError("BNClassifier requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series):
        array = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
        if np.ma.is_masked(y):
            array = np.where(y.mask, np.nan, array.astype(object))
        if array.ndim == 2 and array.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
            warn(message, DataConversionWarning)
            array = array[:, 0]
        if array.ndim != 1:
            raise ValueError(f"y should be a 1d array, got an array of shape {array.shape}.")
        y = pd.Series(array, dtype=object if array.dtype.kind in "OUS" else None, copy=False)
    if len(y) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but y has {len(y)}: inconsistent numbers of samples."
        )
    return y


def find_classes(labels: pd.Series) -> Array:
    """The distinct labels, sorted."""
    found = labels.dropna().unique().tolist()
    if not found:
        raise ValueError("y holds no label. To cluster rows without labels, use BNMixture.")
    if all(isinstance(label, str) for label in found):
        warn_of_respellings({"y": found})
        return np.array(sorted(found), object)
    if not all(isinstance(label, Real | np.bool_) for label in found):
        raise ValueError(
            f"Unknown label type: y must hold only text or only numbers: {some(found)}."
        )
    if not all(float(label).is_integer() for label in found):
        raise ValueError(f"Unknown label type: continuous. y must hold classes: {some(found)}.")
    is_numpy = isinstance(labels.dtype, np.dtype) and labels.dtype.kind != "O"
    return np.array(sorted(found), labels.dtype if is_numpy else None)


def class_numbers(labels: pd.Series, classes: Array) -> Ints:
    """Each label's position among the classes, or ``MISSING`` for none."""
    picks, found = pd.factorize(labels)
    positions = {label: position for position, label in enumerate(classes.tolist())}
    unknown = [label for label in found.tolist() if label not in positions]
    if unknown:
        raise ValueError(f"y holds {some(unknown)}, but the classes are {some(positions)}.")
    numbers = [positions[label] for label in found.tolist()]
    return np.take([*numbers, MISSING], np.asarray(picks))


def read_class_prior(class_prior: Any, classes: Array) -> Floats:
    """The log of the prior that the user states."""
    weights = class_prior
    try:
        if isinstance(weights, str) and weights == "uniform":
            weights = np.ones(len(classes))
        elif hasattr(weights, "keys") and set(weights.keys()) == set(classes.tolist()):
            weights = [weights[label] for label in classes.tolist()]
        weights = np.empty(0) if hasattr(weights, "keys") else np.asarray(weights, np.float64)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != classes.shape or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError(
            'class_prior must be None, "uniform", or a list or dict with a non-negative weight for '
            f"each of the {len(classes)} classes ({some(classes.tolist())}), not {class_prior!r}."
        )
    return log(weights / weights.sum())
