"""The tasks whose best model is the user's own less a price."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from sklearn import get_config

from fairproj._crossfit.members import Task
from fairproj._crossfit.models import weights_name
from fairproj._data.moments import mean


def priced_classes(task: Task, is_second: np.ndarray, cutoff: float, prices: np.ndarray) -> Task:
    """Each row gains y − `cutoff` − its price by being given the second class.

    A classifier that is fitted to the gain's sign, weighted by its size, gives that class where the
    expected gain is positive (Zadrozny et al., 2003; Agarwal et al., 2018).
    """
    name = weights_name(task.estimator, routed=get_config()["enable_metadata_routing"])
    gains = is_second - cutoff - prices
    weights = np.asarray(task.params.get(name, np.ones(len(gains))), dtype=np.float64)
    params = task.params | {name: weights * np.abs(gains) / mean(np.abs(gains), weights)}
    return replace(task, truth=np.unique(task.truth)[(gains > 0) * 1], params=params)


def priced_numbers(task: Task, own: np.ndarray, prices: np.ndarray, level: float) -> Task:
    """Take the price off y or, if it is an amount with this mean `level`, off its logarithm.

    Either moves a mean and a quantile alike, so the model's loss keeps its meaning. So does moving
    y halfway to the model's `own` output, which leaves less noise for a second fit to follow.
    """
    target = (task.truth + own) / 2
    return replace(task, truth=target * np.exp(-prices / level) if level else target - prices)
