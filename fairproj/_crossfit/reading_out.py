"""A solved rule, applied to what the folds' models give new rows."""

from __future__ import annotations

import numpy as np

from fairproj._crossfit.members import Models
from fairproj._learners import Learner, Sample, predict_all
from fairproj._limits.rule import Rule, read_out, scale_of


def read_out_folds(
    rule: Rule, models: Models, linear: Learner, sample: Sample, y_scale: float
) -> np.ndarray:
    """Where prices bend a model's own output, each fold's is bent before they are averaged.

    That keeps the covariances that the solve saw, however much the folds differ.
    """
    is_positive = bool(scale_of(rule).unit)
    is_bent = models.start and "prices" in rule and (is_positive or rule["link"] == "tilt")
    outputs, own = [], []
    for model in map(models.of_fold, range(models.n_folds)) if is_bent else [models]:
        features = predict_all([model, linear], sample)
        as_given = model.as_given(sample, features)
        outputs.append(read_out(rule, features, as_given))
        own.append((features if as_given is None else as_given)[:, :1])
    if is_positive:  # such a model may yet extrapolate to below zero
        return np.mean(outputs, 0) + np.mean(own, 0).clip(max=0) / y_scale
    return np.mean(outputs, 0)
