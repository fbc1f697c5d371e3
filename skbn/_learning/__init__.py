"""Fitting: EM, priors, structure search and model choice."""
