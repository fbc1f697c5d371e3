"""Public cancer data sets, and random networks."""

from skbn.datasets._cancer import fetch_kidney_cancer, fetch_pancancer
from skbn.datasets._random import make_network

__all__ = ["fetch_kidney_cancer", "fetch_pancancer", "make_network"]
