"""What ``structure="auto"`` means: a task, and one search among the families for it."""

from skbn._learning.select.auto import (
    Learner,
    learn_auto,
    learn_classifier,
    learn_imputer,
    learn_mixture,
)

__all__ = ["Learner", "learn_auto", "learn_classifier", "learn_imputer", "learn_mixture"]
