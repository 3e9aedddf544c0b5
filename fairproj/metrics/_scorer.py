"""The metrics as scikit-learn scorers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from inspect import signature
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.metadata_routing import MetadataRequest

from fairproj._data.containers import unmasked, with_index_of
from fairproj._data.frames import check_aligned, preview, take_columns
from fairproj._data.targets import is_unlabelled
from fairproj._data.weights import weighted_rows
from fairproj._wrappers import code_of, favourable_class, scores_pairs, votes
from fairproj.metrics._correlation import max_abs_correlation
from fairproj.metrics._distribution import distribution_gap
from fairproj.metrics._leakage import leakage
from fairproj.metrics._rates import (
    demographic_parity_gap,
    equal_opportunity_gap,
    equalized_accuracy_score,
    equalized_odds_gap,
    impact_ratio,
)

_METRICS: dict[str, Callable[..., float]] = {
    "equal_opportunity": equal_opportunity_gap,
    "equalized_odds": equalized_odds_gap,
    "equalized_accuracy": equalized_accuracy_score,
    "demographic_parity": demographic_parity_gap,
    "impact_ratio": impact_ratio,
    "correlation": max_abs_correlation,
    "distribution_gap": distribution_gap,
    "leakage": leakage,
}
_OF_SCORES = ("correlation", "distribution_gap")
_GREATER_IS_BETTER = ("equalized_accuracy", "impact_ratio")


def fairness_scorer(
    name: str, *, sensitive_columns: str | Sequence[str] | None = None, **options: Any
) -> "_FairnessScorer":
    """Make a scorer for ``scoring=`` that works with any scikit-learn model.

    Parameters
    ----------
    name : {"equal_opportunity", "equalized_odds", "equalized_accuracy", "demographic_parity", \
"impact_ratio", "correlation", "distribution_gap", "leakage"}
        The metric. "correlation" and "distribution_gap" examine a regressor's prediction or each
        class's probability; failing that, ``decision_function``, then the predicted classes.
        "leakage" examines what a Pipeline hands to its model, or else ``transform``.
    sensitive_columns : str or list of str, default=None
        The columns or index levels of X that hold the attributes. The model still receives all
        of X. If None, the scorer requests ``sensitive_features`` through metadata routing.
    **options
        Passed to the metric: ``agg`` for equalized odds, and ``pos_label``, which defaults to that
        of a fairproj classifier.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sensitive_features=None, *, sample_weight=None)``. Greater is
        better, so gaps and the correlation are negated. Under metadata routing, say whether it
        takes weights with ``.set_score_request(sample_weight=True)``, as for any scorer.

    Examples
    --------
    >>> fairness_scorer("equalized_odds", sensitive_columns="sex", agg="worst_case")
    fairness_scorer('equalized_odds', sensitive_columns='sex', agg='worst_case')
    """
    if name not in _METRICS:
        raise ValueError(f"Unknown fairness metric {name!r}. Choose from {preview(_METRICS, 9)}.")
    accepted = [key for key in ("pos_label", "agg") if key in signature(_METRICS[name]).parameters]
    if unknown := sorted(options.keys() - accepted):
        raise ValueError(
            f"The {name!r} scorer has no option {preview(unknown)}. It takes "
            f"{preview(['sensitive_columns', *accepted])}."
        )
    return _FairnessScorer(name, sensitive_columns, options)


class _NoCurveError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` on a scorer goes on working."""


@dataclass(repr=False, eq=False)
class _FairnessScorer:
    name: str
    sensitive_columns: str | Sequence[str] | None
    options: dict[str, Any]
    requests: dict[str, bool | str | None] = field(default_factory=dict)

    def __call__(
        self,
        estimator: BaseEstimator,
        X: Any,
        y_true: ArrayLike | None = None,
        sensitive_features: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        attributes = self._find_attributes(X, sensitive_features)
        check_aligned(X=X, y=y_true, sensitive_features=attributes)
        X, y_true = unmasked(X), with_index_of(X, y_true)
        if self.name == "leakage":
            code = code_of(estimator, X)
            return -leakage(code, sensitive_features=attributes, sample_weight=sample_weight)
        if self.name in _OF_SCORES:
            y_pred = predict_outputs(estimator, X)
        elif isinstance(estimator, BaseEstimator) and is_regressor(estimator):
            # Whole-number predictions would otherwise pass for classes.
            raise ValueError(f"{self!r} needs a classifier. Score a regressor with 'correlation'.")
        else:
            _, (_, counted) = weighted_rows(sample_weight, sensitive_features=attributes, y=y_true)
            check_labelled(estimator, counted)
            y_pred = np.asarray(unmasked(estimator.predict(X)))
        options = dict(self.options)
        if self.name not in _OF_SCORES and self.name != "equalized_accuracy":
            options.setdefault("pos_label", favourable_class(estimator))
        value = _METRICS[self.name](
            y_true,
            y_pred,
            sensitive_features=attributes,
            sample_weight=sample_weight,
            **options,
        )
        return value if self.name in _GREATER_IS_BETTER else -value

    def __repr__(self) -> str:
        options = {"sensitive_columns": self.sensitive_columns, **self.options}
        shown = "".join(f", {key}={value!r}" for key, value in options.items() if value is not None)
        return f"fairness_scorer({self.name!r}{shown})"

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Request (True), decline (False) or alias `sample_weight` and `sensitive_features`."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs metadata routing. Call "
                "sklearn.set_config(enable_metadata_routing=True) first."
            )
        if unknown := sorted(requests.keys() - {"sample_weight", "sensitive_features"}):
            raise ValueError(
                f"{self!r} cannot use {preview(unknown)}. Request sample_weight or "
                "sensitive_features."
            )
        self.requests |= requests
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        defaults = {
            # Attributes routed to the estimator must not displace the columns named here.
            "sensitive_features": self.sensitive_columns is None,
            # Weights may be meant for the fit alone, so a router asks the user to choose.
            "sample_weight": None,
        }
        request = MetadataRequest(owner=repr(self))
        for param, alias in (defaults | self.requests).items():
            request.score.add_request(param=param, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        # With routing off, a search asks this of every scorer before it passes its weights on.
        return True

    @property
    def _score_func(self) -> NoReturn:
        # What a threshold's tuner asks a scorer for first.
        raise _NoCurveError(
            f"{self!r} cannot tune a threshold: selecting everybody or nobody would win. To hold a "
            "limit at a cut-off of your choice, use "
            "FairClassifier(model, limits=..., selection_rate=...)."
        )

    def _find_attributes(self, X: Any, sensitive_features: ArrayLike | None) -> ArrayLike:
        if self.sensitive_columns is not None:
            if sensitive_features is not None:
                raise ValueError(
                    f"{self!r} has sensitive_columns, and was also given sensitive_features. Use "
                    "only one of them."
                )
            return take_columns(X, self.sensitive_columns)
        if sensitive_features is None:
            raise ValueError(
                f"{self!r} found no sensitive attributes. Either name columns or index levels "
                f"of X, with fairness_scorer({self.name!r}, sensitive_columns=[...]), or call "
                "sklearn.set_config(enable_metadata_routing=True) and pass them on, with "
                "search.fit(X, y, sensitive_features=...) or "
                'cross_validate(..., params={"sensitive_features": ...}).'
            )
        return sensitive_features


def predict_outputs(estimator: BaseEstimator, X: Any) -> ArrayLike:
    """Return the finest output that the model has."""
    for method in ("predict_proba", "decision_function"):
        if hasattr(estimator, method):
            scores = np.asarray(unmasked(getattr(estimator, method)(X)))
            return (
                votes(scores) if method != "predict_proba" and scores_pairs(estimator) else scores
            )
    predicted = np.asarray(unmasked(estimator.predict(X)))
    # Class labels have no order, even when they are numbers.
    is_labels = hasattr(estimator, "classes_") and predicted.ndim == 1
    return pd.Categorical(predicted) if is_labels else predicted


def check_labelled(estimator: BaseEstimator, y_true: ArrayLike | None) -> None:
    """Refuse a -1 that marks unlabelled rows, which a metric would take for one more class."""
    if y_true is None or not hasattr(estimator, "classes_"):
        return
    if is_unlabelled(estimator.classes_, classes=True).any():
        return
    if n_unlabelled := is_unlabelled(y_true, classes=True).sum():
        raise ValueError(
            f"y has {n_unlabelled} unlabelled rows (missing, or -1), which cannot be scored. Drop "
            "them; in cross-validation, SemiSupervisedSplit keeps them out of the test folds."
        )
