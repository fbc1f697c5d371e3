"""Normal distributions given some of their columns, for covariances of diagonal plus low rank."""

from skbn._inference.factors.covariance import Covariance
from skbn._inference.factors.patterns import Patterns

__all__ = ["Covariance", "Patterns"]
