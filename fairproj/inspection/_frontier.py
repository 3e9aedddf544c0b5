"""Held-out quality against bias, over many limits, from one fit."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer, make_scorer, precision_score

from fairproj._base.reading import selection_of, target_of
from fairproj._base.reprojection import changes_for, reprojections, sharing
from fairproj._checks import Prediction
from fairproj._data.attributes import find_attributes
from fairproj._data.containers import plain, unmasked
from fairproj._data.frames import check_aligned, count_rows
from fairproj._data.labels import read_labels
from fairproj._data.table import read_code
from fairproj._data.weights import read_weights
from fairproj._limits.binding import bind
from fairproj._limits.report import examine, prediction_of
from fairproj._wrappers import favourable_class, final_step, input_of_final_step, require
from fairproj.exceptions import FairnessWarning
from fairproj.inspection._rival import at_same_rate
from fairproj.limits import Correlation, Limit
from fairproj.metrics import fairness_scorer

_LIMITS = (0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1)
# Any point of a curve may be constant, costly or short of its limit.
_SHOWN_BY_THE_TABLE = (
    "The model predicts a constant|The limits remove|The predictions still|.* The nearest "
)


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
    groups: ArrayLike | None = None,
    limits: Iterable[Any] = _LIMITS,
    others: Mapping[str, Any] | None = None,
    scoring: str | Callable[..., float] | None = None,
    bias: str | None = None,
) -> pd.DataFrame:
    """Trace the trade-off between quality and bias, by holding one fitted model to each limit.

    The model is not trained again. If you choose a limit from this table, its score there is
    optimistic, so report that limit's score on other rows.

    Parameters
    ----------
    estimator : estimator
        A fitted estimator that has ``reproject``, or a fitted search or Pipeline that ends in one.
    X, y, sensitive_features, sample_weight, groups
        The rows on which each limit is enforced, as in ``reproject``.
    X_test, y_test, sensitive_features_test, sample_weight_test
        The rows to score on. Both sets of attributes default to the ``sensitive_columns``.
    limits : iterable
        What to enforce at each point: a limit from `fairproj.limits`, a list of limits that hold
        together, or a number, which is a ``max_correlation``. The default is twelve numbers, from
        0 to 1.
    others : dict of str to fitted estimator, default=None
        Any scikit-learn models that take ``X_test``, by name. If the estimator has a
        ``selection_rate``, each of them selects that share of the test rows by its own score.
    scoring : str or callable, default=None
        A scikit-learn scorer. None is R² or AUC. Under limits on decisions it is accuracy, or
        precision at a selection rate.
    bias : str, default=None
        A name that `~fairproj.metrics.fairness_scorer` takes. None is what the first limit of the
        first point bounds, at its worst attribute.

    Returns
    -------
    table : DataFrame
        The columns are ``model``, ``max_correlation`` (NaN for the others), ``quality`` and
        ``bias``. Its ``attrs`` name the last two. With limits that are not numbers, ``limit``,
        ``bound`` and ``met``, from each point's ``limits_``, take the place of ``max_correlation``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from fairproj import FairRegressor
    >>> from fairproj.inspection import frontier
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = FairRegressor(
    ...     Ridge(), attribute_estimator=Ridge(), sensitive_columns=["age"], random_state=0
    ... ).fit(X[:300], y[:300])
    >>> table = frontier(model, X[:300], y[:300], X[300:], y[300:], limits=[0.01, 0.1, 1])
    >>> list(table)
    ['model', 'max_correlation', 'quality', 'bias']
    >>> table["quality"].is_monotonic_increasing, table["bias"].is_monotonic_increasing
    (True, True)
    """
    model = require(final_step(estimator), "reproject")
    points = list(limits) if isinstance(limits, Iterable) else [limits]
    are_numbers = all(isinstance(point, Real) for point in points)
    if not points or any(isinstance(point, Mapping | None) for point in points):
        raise ValueError(
            f"limits must be a list of numbers, or of limits; got {points!r}. To limit only some "
            "attributes, pass only those, or name them in each limit."
        )
    settings = [
        changes_for(model, *((p, None) if isinstance(p, Real) else (None, p))) for p in points
    ]
    asked = [sharing(model).set_params(**changes)._limits() for changes in settings]
    measured = next((own[0] for own in asked if own), Correlation(1))
    attributes = find_attributes(X_test, sensitive_features_test, None, model)
    check_aligned(X_test=X_test, y_test=y_test, sensitive_features_test=attributes)
    # scikit-learn's scorers and transformers would read what lies under a mask.
    X, X_test = unmasked(X), unmasked(X_test)
    y_test, sample_weight_test = plain(y_test), plain(sample_weight_test)
    scoring_name, scorer = _quality(scoring, model, measured)
    bias_name, measure_bias = _bias(bias, model, measured)
    weighted = {} if sample_weight_test is None else {"sample_weight": sample_weight_test}

    def score(fitted: Any, rows: Any) -> dict[str, float]:
        # The bias first: it refuses unlabelled rows, which a scorer would take for a class.
        biased = measure_bias(fitted, rows, y_test, attributes, **weighted)
        return {"quality": scorer(fitted, rows, y_test, **weighted), "bias": biased}

    weights = read_weights(sample_weight_test, count_rows("X_test", X_test))
    rivals = {
        k: at_same_rate(k, other, model, X_test, weights) for k, other in (others or {}).items()
    }
    own_attributes = find_attributes(X, sensitive_features, None, model)
    given = input_of_final_step(estimator, X), y, own_attributes, sample_weight, groups
    solutions = reprojections(model, settings, *given)
    rows, records = input_of_final_step(estimator, X_test), []
    for point, own in zip(points, asked, strict=True):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _SHOWN_BY_THE_TABLE, FairnessWarning)
            solved = next(solutions)
        described = {"max_correlation": point} if are_numbers else _describe(own, solved)
        records.append({"model": type(model).__name__, **described, **score(solved, rows)})
    records += [{"model": name, **score(other, X_test)} for name, other in rivals.items()]
    table = pd.DataFrame(records)
    table.attrs = {"quality": scoring_name, "bias": bias_name}
    return table


def _describe(limits: list[Limit], solved: Any) -> dict[str, Any]:
    return {
        "limit": ", ".join(map(repr, limits)) or "none",
        "bound": limits[0]._bound if limits else np.nan,
        "met": bool(solved.limits_["met"].all()),
    }


def _quality(scoring: Any, model: Any, limit: Limit) -> tuple[str, Callable[..., float]]:
    if scoring is None and getattr(model, "selection_rate", None) is not None:
        favoured = [model.classes_[selection_of(model, target_of(model)).favoured]]
        options = {"labels": favoured, "average": "macro", "pos_label": None}
        return "precision", make_scorer(precision_score, **options)
    if scoring is None and not is_classifier(model):
        scoring = "r2"
    elif scoring is None and limit._bounds_decisions:
        scoring = "accuracy"
    elif scoring is None:
        scoring = "roc_auc" if len(model.classes_) == 2 else "roc_auc_ovr"
    return scoring if isinstance(scoring, str) else "score", get_scorer(scoring)


def _bias(name: str | None, model: Any, limit: Limit) -> tuple[str, Callable[..., float]]:
    if name == "equalized_accuracy":
        raise ValueError('"equalized_accuracy" measures quality. As bias, use "equalized_odds".')
    if name is not None:
        label = Correlation(1)._name if name == "correlation" else name
        has_label = name not in ("correlation", "distribution_gap", "leakage")
        scorer = fairness_scorer(
            name, **{"pos_label": favourable_class(model)} if has_label else {}
        )
        return label, lambda *args, **kwargs: abs(scorer(*args, **kwargs))

    def measure(fitted: Any, X: Any, y: Any, attributes: Any, sample_weight: Any = None) -> float:
        classes = is_classifier(model)
        _, labels = read_labels(X, y, attributes, sample_weight, None, classes=classes, gaps="keep")
        prediction = prediction_of(fitted, X, labels)
        if limit._bounds_code and hasattr(fitted, "transform"):  # a rival gives only its scores
            code = read_code(fitted.transform(X))[
                slice(None) if labels.kept is None else labels.kept
            ]
            prediction = Prediction(code, code)
        checks = bind([limit], labels, selection_of(model, labels.target).favoured)
        values = np.array([finding.reading.value for finding in examine(checks, prediction)])
        return float(values[np.argmax(limit._shortfall(values))])

    return limit._name, measure
