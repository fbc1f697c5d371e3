"""Bayesian-network estimators for tables with gaps."""

from skbn._inference.importance import SamplingWarning
from skbn._model.network import BayesianNetwork

__all__ = ["BayesianNetwork", "SamplingWarning"]
