"""Bayesian-network estimators for tables with gaps."""
