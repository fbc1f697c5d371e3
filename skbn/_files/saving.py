"""A model to a file and back."""

from pathlib import Path
from typing import Any

import numpy as np

from skbn._files.archive import ContentError, read_archive, write_archive
from skbn._files.disk import FilePath
from skbn._files.schema import ESTIMATORS
from skbn._files.tree import Decoder, encode
from skbn._model.network import BayesianNetwork
from skbn._table.cells import some

_MODELS = (BayesianNetwork, *ESTIMATORS.values())


def write_model(model: Any, path: FilePath) -> None:
    if type(model) not in _MODELS:
        names = ", ".join(cls.__name__ for cls in _MODELS)
        raise ValueError(
            f"save takes a model ({names}) and then a path, not a {type(model).__name__}. "
            "For a pipeline or a subclass, use joblib.dump."
        )
    if lone := getattr(model, "choices_", {}).get("lone_classes"):
        raise ValueError(
            f"One patient's cells could be read from this model: no other has the class "
            f"{some(lone)}. Drop or merge such classes, and fit again. For a copy that only you "
            "will see, use joblib.dump."
        )
    if lone := getattr(model, "choices_", {}).get("lone_levels"):
        raise ValueError(
            f"One patient's cells could be read from this model: no other has that level of the "
            f"covariate {some(lone)}. Merge such levels, and fit again. For a copy that only you "
            "will see, use joblib.dump."
        )
    if getattr(model, "choices_", {}).get("n_lone_clusters"):
        raise ValueError(
            "One patient's cells could be read from this model: a cluster has no other. Drop that "
            "row or ask for fewer clusters, and fit again. For a copy that only you will see, use "
            "joblib.dump."
        )
    arrays: list[bytes] = []
    write_archive(path, encode(model, arrays), arrays)


def read_model(path: Path) -> Any:
    tree, arrays = read_archive(path)
    decoder = Decoder(arrays)
    try:
        with np.errstate(all="ignore"):
            model = decoder.decode(tree)
    except MemoryError:
        raise
    except ContentError as error:
        raise ValueError(f"its contents are damaged: {error!s:.300}") from error
    except Exception as error:
        # No check has found fault with the file, so it must not take the blame.
        raise ValueError(
            f"its checksums are right, but skbn failed on it with {error!r:.300}. Unless another "
            "program has edited the file, this is a fault in skbn: keep the file, and report it."
        ) from error
    if type(model) not in _MODELS or len(decoder.unread):
        raise ValueError("its contents are damaged: they are not one model.")
    return model
