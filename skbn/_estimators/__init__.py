"""The scikit-learn estimators. Only this layer knows scikit-learn's conventions."""

from skbn._estimators.classifier import BNClassifier
from skbn._estimators.confidence import edge_confidence
from skbn._estimators.explanation import Explanation
from skbn._estimators.imputer import BNImputer
from skbn._estimators.mixture import BNMixture
from skbn._estimators.selector import PanelSelector

__all__ = [
    "BNClassifier",
    "BNImputer",
    "BNMixture",
    "Explanation",
    "PanelSelector",
    "edge_confidence",
]
