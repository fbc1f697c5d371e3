"""One network with any graph, as a block of a mixture."""

from __future__ import annotations

from dataclasses import dataclass

from skbn._arrays import Floats
from skbn._inference.layout import Layout


@dataclass(frozen=True)
class GraphBlock:
    """A graph and its parameters, laid out as ``Layout`` describes.

    Its statistics are the expected ``(counts, moments)`` of each family. A family that is pruned
    from a row adds nothing: EM keeps its fixed points, and reaches them sooner.

    Attributes
    ----------
    layout : Layout
    probabilities : array
        The tables of the categorical nodes.
    regressions : array
        The intercepts, slopes and variances of the continuous nodes.
    origin : array of shape (n_continuous,)
        Moments are taken about this point, so that a large mean costs no precision.
    """

    layout: Layout
    probabilities: Floats
    regressions: Floats
    origin: Floats
