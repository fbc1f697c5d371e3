"""Bayesian-network estimators for tables with gaps."""

from skbn._estimators import (
    BNClassifier,
    BNImputer,
    BNMixture,
    Explanation,
    PanelSelector,
    edge_confidence,
)
from skbn._files.public import load, read_network, save
from skbn._inference.importance import SamplingWarning
from skbn._model.network import BayesianNetwork
from skbn._pooling import pool
from skbn._version import __version__

__all__ = [
    "BNClassifier",
    "BNImputer",
    "BNMixture",
    "BayesianNetwork",
    "Explanation",
    "PanelSelector",
    "SamplingWarning",
    "__version__",
    "edge_confidence",
    "load",
    "pool",
    "read_network",
    "save",
]
