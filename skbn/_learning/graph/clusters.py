"""Starts for rows that have no labels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from skbn._arrays import MISSING
from skbn._learning.em import e_step
from skbn._learning.graph.parameters import MStep
from skbn._learning.training import Settings, Training
from skbn._model.mixture import Mixture


def is_unlabelled(training: Training) -> bool:
    return training.n_groups > 1 and bool((training.labels == MISSING).all())


def seed_clusters(step: MStep, start: Mixture, training: Training, settings: Settings) -> Mixture:
    rng = np.random.default_rng(settings.options.seed)
    seeds = replace(training, labels=rng.integers(training.n_groups, size=len(training)))
    return step(start, e_step(seeds, settings)(start))[0]
