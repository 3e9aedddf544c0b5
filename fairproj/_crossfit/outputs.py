"""What fitted scikit-learn models give, as columns of numbers."""

from __future__ import annotations

from typing import Any, NotRequired, TypedDict

import numpy as np
from scipy.special import logit
from sklearn.dummy import DummyClassifier, DummyRegressor

from fairproj._data.containers import unmasked
from fairproj._data.frames import count_rows
from fairproj._wrappers import scores_pairs, votes

_SUREST = 1e-4  # a forest's probabilities reach 0 and 1, whose logits would be all that counts


class Members(TypedDict):
    """Fitted models: one for each fold, or a frozen one for all."""

    models: list[Any]
    classes: np.ndarray | None  # as they were given to the models
    on_matrix: bool  # whether they read our matrix of X, and not X as the user gave it
    is_target: bool
    reads_votes: NotRequired[bool]  # a rule that lacks this was solved on the scores of pairs
    start: NotRequired[tuple[float, bool]]  # of a `Start`; without it, the solve may blend anything
    fences: NotRequired[tuple[float, float]]  # within which a solve reads a regressor's predictions


def mean_of(members: Members, X: Any) -> np.ndarray:
    return np.mean([outputs_of(members, model, X) for model in members["models"]], 0)


def outputs_of(members: Members, model: Any, X: Any) -> np.ndarray:
    if isinstance(model, DummyClassifier | DummyRegressor):
        X = np.zeros((count_rows("X", X), 1))
    if (classes := members["classes"]) is None:
        outputs = np.asarray(unmasked(model.predict(X)), dtype=np.float64)
        return _finite(outputs.reshape(len(outputs), 1), model)
    # A fold may lack a rare class.
    place = (np.asarray(model.classes_)[:, None] == classes).astype(np.float64)
    first = int(len(classes) == 2)
    if hasattr(model, "predict_proba"):
        scores = _finite(np.asarray(model.predict_proba(X), dtype=np.float64), model) @ place
        sharp = logit(scores.clip(_SUREST, 1 - _SUREST))
    elif hasattr(model, "decision_function"):
        sharp = _finite(np.asarray(model.decision_function(X), dtype=np.float64), model)
        sharp = votes(sharp) if members.get("reads_votes") and scores_pairs(model) else sharp
        sharp = (np.column_stack([-sharp, sharp]) if sharp.ndim == 1 else sharp) @ place
        scores = (1 + np.tanh(sharp)) / 2
    else:
        scores = sharp = (np.asarray(model.predict(X))[:, None] == classes).astype(np.float64)
    # A regression on these may need either scale.
    return np.hstack([scores[:, first:], *[sharp[:, first:]] * members["is_target"]])


def _finite(outputs: np.ndarray, model: Any) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise ValueError(
            f"{type(model).__name__} predicted NaN or infinity, so no limit can be held. Check "
            "that model, and the rows that it was given."
        )
    return outputs
