"""Public cancer data sets, and random networks."""

from skbn.datasets._cancer import fetch_kidney_cancer, fetch_pancancer

__all__ = ["fetch_kidney_cancer", "fetch_pancancer"]
