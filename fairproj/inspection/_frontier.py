"""Held-out quality against bias, over many limits, from one fit."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

from fairproj._data.attributes import encode_attributes, find_attributes
from fairproj._data.frames import check_aligned, preview
from fairproj._data.weights import weighted_rows
from fairproj._projection import bounded_correlations
from fairproj._wrappers import final_step, input_of_final_step, require
from fairproj.metrics import fairness_scorer

_LIMITS = (0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1)


def frontier(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    X_test: Any,
    y_test: ArrayLike,
    *,
    sensitive_features: ArrayLike | None = None,
    sensitive_features_test: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    sample_weight_test: ArrayLike | None = None,
    limits: Iterable[float] = _LIMITS,
    others: Mapping[str, Any] | None = None,
    scoring: str | Callable[..., float] | None = None,
    bias: str | None = None,
) -> pd.DataFrame:
    """Solve a fitted model at each limit, and score it on held-out rows beside other models.

    Choosing a limit from this table uses up its test rows. Report the choice on further ones.

    Parameters
    ----------
    estimator : estimator
        A fitted estimator that has ``reproject``, or a fitted search or Pipeline that ends in one.
    X, y, sensitive_features, sample_weight
        The rows to solve on, as in ``reproject``.
    X_test, y_test, sensitive_features_test, sample_weight_test
        The rows to score on. Both sets of attributes default to the ``sensitive_columns``.
    limits : iterable of float
        The values of ``max_correlation``. The default is twelve, from 0 to 1.
    others : dict of str to fitted estimator, default=None
        Any scikit-learn models that take ``X_test``, by name.
    scoring : str or callable, default=None
        A scikit-learn scorer. None is R², AUC or, for decisions under separation, accuracy.
    bias : str, default=None
        A name that `~fairproj.metrics.fairness_scorer` takes. None is the largest correlation of
        the kind that the limit bounds: under separation, at a fixed y.

    Returns
    -------
    table : DataFrame
        The columns are ``model``, ``max_correlation`` (NaN for the others), ``quality`` and
        ``bias``. Its ``attrs`` name the last two.
    """
    model = require(final_step(estimator), "reproject")
    limits = list(limits)
    if not limits or not all(isinstance(limit, Real) for limit in limits):
        raise ValueError(
            f"limits must be a list of numbers; got {limits!r}. To limit only some attributes, "
            "pass only those."
        )
    attributes = find_attributes(X_test, sensitive_features_test, None, model)
    check_aligned(X_test=X_test, y_test=y_test, sensitive_features_test=attributes)
    scoring = scoring or _usual_scoring(model)
    scorer, (bias_name, measure_bias) = get_scorer(scoring), _bias(bias, model.criterion)
    weighted = {} if sample_weight_test is None else {"sample_weight": sample_weight_test}

    def score(fitted: Any, rows: Any) -> tuple[float, float]:
        # The bias first: it refuses unlabelled rows, which a scorer would take for a class.
        biased = measure_bias(fitted, rows, y_test, attributes, **weighted)
        return scorer(fitted, rows, y_test, **weighted), biased

    solve = partial(
        model.reproject,
        input_of_final_step(estimator, X),
        y,
        sensitive_features=find_attributes(X, sensitive_features, None, model),
        sample_weight=sample_weight,
    )
    rows, points = input_of_final_step(estimator, X_test), []
    for limit in limits:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The model predicts a constant")  # a fair point
            solved = solve(max_correlation=limit)
        points.append((type(model).__name__, limit, *score(solved, rows)))
    points += [(name, np.nan, *score(other, X_test)) for name, other in (others or {}).items()]
    table = pd.DataFrame(points, columns=["model", "max_correlation", "quality", "bias"])
    table.attrs = {"quality": scoring if isinstance(scoring, str) else "score", "bias": bias_name}
    return table


def _usual_scoring(model: Any) -> str:
    if not is_classifier(model):
        return "r2"
    if model.criterion == "separation":
        return "accuracy"
    return "roc_auc" if len(model.classes_) == 2 else "roc_auc_ovr"


def _bias(name: str | None, criterion: str) -> tuple[str, Callable[..., float]]:
    if name is None and criterion == "separation":
        return "largest |correlation| given y", _correlation_given_y
    if name == "equalized_accuracy":
        raise ValueError('"equalized_accuracy" measures quality. As bias, use "equalized_odds".')
    scorer = fairness_scorer(name or "correlation")
    label = "largest |correlation|" if name in (None, "correlation") else str(name)
    return label, lambda *args, **kwargs: abs(scorer(*args, **kwargs))


def _correlation_given_y(
    model: Any, X: Any, y: Any, attributes: Any, sample_weight: ArrayLike | None = None
) -> float:
    weights, (attributes, y, predicted) = weighted_rows(
        sample_weight, sensitive_features=attributes, y=y, y_pred=np.asarray(model.predict(X))
    )
    truth, outputs = (np.asarray(values).reshape(len(y), 1) for values in (y, predicted))
    if is_classifier(model):
        truth, outputs = truth == model.classes_, outputs == model.classes_
        if not (truth.any(0).all() and truth.any(1).all()):
            raise ValueError(
                f"y_test must hold each of the classes {preview(model.classes_)} and nothing else. "
                "Drop unlabelled rows, and stratify the split."
            )
    s = encode_attributes(attributes).values
    r, _ = bounded_correlations(
        outputs.astype(float), truth.astype(float), s, within_target=True, weights=weights
    )
    return float(r.max())
