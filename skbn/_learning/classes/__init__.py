"""What ``structure="auto"`` means for a classifier."""

from skbn._learning.classes.auto import learn_classes

__all__ = ["learn_classes"]
