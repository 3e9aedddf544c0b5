"""Choosing among candidates under fairness limits, and splitting partly labelled data."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator, PredefinedSplit, check_cv
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from fairproj._data.containers import take_rows
from fairproj._data.frames import as_frame, check_aligned, has_missing, preview, take_columns
from fairproj._data.targets import is_unlabelled
from fairproj._data.text import MAX_NUMERIC_LEVELS
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Limit

__all__ = ["SemiSupervisedSplit", "best_within"]

# A gap of 0.8 - 0.7 is within a limit of 0.1.
_ROUNDING = 1e-12


def best_within(score: str, limits: Mapping[str, Any]) -> Callable[[Mapping[str, Any]], int]:
    """Make a ``refit=`` callable that picks the best of the candidates that are within limits.

    Parameters
    ----------
    score : str
        The key in the search's ``scoring`` to maximise.
    limits : dict of str to float
        The largest mean gap allowed, as a positive number, for other keys in ``scoring``. Their
        scorers must return negated gaps, as :func:`~fairproj.metrics.fairness_scorer` does. A
        value may also be a limit from `fairproj.limits`, whose bound is then used. The
        ``"impact_ratio"`` scorer needs that, as in ``{"ratio": ImpactRatio(0.8)}``.

    Returns
    -------
    callable
        Maps ``cv_results_`` to a candidate's index. It passes over candidates with a NaN, raises
        ``ValueError`` if none is within the limits, and warns if its choice looks constant.

    Examples
    --------
    >>> results = {
    ...     "params": [{"alpha": 1}, {"alpha": 10}, {"alpha": 100}],
    ...     "mean_test_r2": [0.6, 0.5, 0.4],
    ...     "mean_test_bias": [-0.3, -0.1, -0.05],
    ... }
    >>> best_within("r2", {"bias": 0.15})(results)
    1
    """
    if not isinstance(limits, Mapping) or not limits:
        raise ValueError(
            f'limits must map scorers\' names to gaps, such as {{"bias": 0.1}}; got {limits!r}.'
        )
    for name, limit in limits.items():
        if not (isinstance(limit, Limit) or (isinstance(limit, Real) and float(limit) >= 0)):
            raise ValueError(
                f"The limit for {name!r} is {limit!r}. Give the largest gap allowed as a positive "
                "number, even though scorers negate gaps."
            )
    return partial(_best_within, score=score, limits=dict(limits))


def _best_within(results: Mapping[str, Any], *, score: str, limits: dict[str, Any]) -> int:
    means = _mean_scores(results, [score, *limits])
    # A ratio is bounded from below, and how far it falls short of 1 is its gap.
    ratios = pd.Series({name: getattr(one, "_is_floor", False) for name, one in limits.items()})
    bounds = pd.Series({name: getattr(limit, "_bound", limit) for name, limit in limits.items()})
    gaps = ratios.astype(float) - means[list(limits)]
    if positive := [name for name in limits if (gaps[name] < 0).any()]:
        raise ValueError(
            f"Limits apply to negated gaps, but the scores of {preview(positive)} are positive. "
            "Limit a fairness_scorer's gap, or use make_scorer(..., greater_is_better=False). "
            "For an impact ratio, give the limit as ImpactRatio(0.8)."
        )

    def describe(index: int) -> str:
        found = ", ".join(
            f"{name}={gap:.4g}" for name, gap in means.loc[index, list(limits)].abs().items()
        )
        return f"{results['params'][index]}, with {found}"

    excess = (gaps - bounds.mask(ratios, 1 - bounds)).max(axis=1)
    within = excess <= _ROUNDING
    if not within.any():
        raise ValueError(
            f"No candidate is within the limits {limits}. The closest is "
            f"{describe(excess.idxmin())}. Even a fair model shows a gap in each fold, because of "
            "sampling: this noise floor is near 1/sqrt(rows), which is 0.1 for 100 test rows. "
            "Raise the limits, use fewer and larger folds, or add fairer candidates. If the models "
            "were fitted under separation, check that the scorer also compares rows with the same "
            'y, as "equalized_odds" does and "correlation" does not.'
        )
    best = int(means.loc[within, score].idxmax())
    if (gaps.loc[best] <= _ROUNDING).all():
        warnings.warn(
            f"The chosen candidate is {describe(best)} in every fold, which usually means a "
            f"constant model. Check its predictions; its {score} is {means.loc[best, score]:.4g}.",
            FairnessWarning,
            stacklevel=2,
        )
    return best


def _mean_scores(results: Mapping[str, Any], names: list[str]) -> pd.DataFrame:
    """Return the named mean test scores of the candidates that have them all."""
    known = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(
            f"The search has no score named {preview(unknown)}; it has {preview(known, 20)}. "
            "Give it scoring={name: scorer, ...} with every name that best_within uses."
        )
    means = pd.DataFrame({name: results[f"mean_test_{name}"] for name in names})
    if means.dropna().empty:
        raise ValueError(
            f"Every candidate scored NaN in {preview(means.columns[means.isna().any()])}. See the "
            'warnings, or pass error_score="raise" to the search to get the cause.'
        )
    return means.dropna()


@dataclass(eq=False)
class SemiSupervisedSplit:
    """Cross-validation that keeps unlabelled rows in every training fold and out of every test.

    A row is unlabelled if its target is missing, if its class is -1, or if one of its sensitive
    attributes is missing. Such rows are trained on whatever their group or position.

    Parameters
    ----------
    cv : int, splitter or iterable, default=5
        Splits the labelled rows. An int means that many folds, stratified for class labels.
        Fixed splits (a list, or ``PredefinedSplit``) refer to all rows.
    sensitive_columns : str or list of str, default=None
        The columns or index levels of X that hold the attributes. Under metadata routing, the
        splitter also receives ``sensitive_features``.
    classes : bool, default=None
        Whether y holds class labels. By default strings and categories do, and so do whole
        numbers from -1 up with at most 20 distinct values. In any other y, and in the labels
        ``{-1, 1}``, -1 is a real value.

    Examples
    --------
    >>> y = [0, 1, -1, 0, 1, -1]
    >>> for train, test in SemiSupervisedSplit(2).split(np.zeros((6, 1)), y):
    ...     print(train, test)
    [2 3 4 5] [0 1]
    [0 1 2 5] [3 4]
    """

    cv: int | BaseCrossValidator | Iterable = 5
    _: KW_ONLY
    sensitive_columns: str | Sequence[str] | None = None
    classes: bool | None = None

    def __post_init__(self) -> None:
        # A generator would be spent after one search.
        if isinstance(self.cv, Iterator):
            self.cv = list(self.cv)

    def split(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sensitive_features: ArrayLike | None = None,
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Generate the training and test rows of each fold.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The inputs.
        y : array-like of shape (n_samples,)
            The targets, some of them unlabelled.
        groups : array-like of shape (n_samples,), default=None
            Passed to ``cv``.
        sensitive_features : array-like, default=None
            Attributes; the rows in which one is missing count as unlabelled.

        Yields
        ------
        train, test : ndarray of int
            Positions among all rows.
        """
        if y is None:
            raise ValueError("SemiSupervisedSplit needs y to find the unlabelled rows. Pass it.")
        check_aligned(X=X, y=y, groups=groups, sensitive_features=sensitive_features)
        classes = _holds_classes(y) if self.classes is None else self.classes
        is_labelled = self._is_labelled(X, y, sensitive_features, classes)
        labelled, unlabelled = np.flatnonzero(is_labelled), np.flatnonzero(~is_labelled)

        # Dropping the markers can leave an object array of plain integers.
        targets = as_frame(y, "y").iloc[labelled].astype(object).infer_objects().to_numpy()
        targets = targets[:, 0] if targets.shape[1] == 1 else targets
        cv = check_cv(self.cv, targets, classifier=classes)
        if isinstance(self.cv, Iterable | PredefinedSplit):
            rows, splits = np.arange(len(is_labelled)), cv.split()
        else:
            groups = None if groups is None else take_rows(groups, labelled)
            rows, splits = labelled, cv.split(take_rows(X, labelled), targets, groups)
        for train, test in splits:
            yield np.union1d(rows[train], unlabelled), np.setdiff1d(rows[test], unlabelled)

    def get_n_splits(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        sensitive_features: ArrayLike | None = None,
    ) -> int:
        """Return the number of folds, given the arguments of :meth:`split` if ``cv`` needs them."""
        if X is None or y is None:
            return check_cv(self.cv).get_n_splits(X, y, groups)
        return sum(1 for _ in self.split(X, y, groups, sensitive_features))

    def get_metadata_routing(self) -> MetadataRequest:
        """Request ``sensitive_features``, and ``groups`` if ``cv`` does."""
        request = get_routing_for_object(self.cv)
        request.split.add_request(param="sensitive_features", alias=True)
        return request

    def _is_labelled(
        self, X: Any, y: ArrayLike, sensitive_features: ArrayLike | None, classes: bool
    ) -> NDArray[np.bool_]:
        unlabelled = is_unlabelled(y, classes=classes)
        if as_frame(y, "y")[~unlabelled].drop_duplicates().shape[0] == 1:
            # One class is no classification problem, so -1 must be the other.
            unlabelled = is_unlabelled(y, classes=False)
        if self.sensitive_columns is not None:
            unlabelled |= has_missing(take_columns(X, self.sensitive_columns))
        if sensitive_features is not None:
            unlabelled |= has_missing(as_frame(sensitive_features, "sensitive_features"))
        if unlabelled.all():
            raise ValueError(
                "No row has both a target and all its sensitive attributes, so there is nothing "
                "to test on. Label some rows."
            )
        return ~unlabelled


def _holds_classes(y: ArrayLike) -> bool:
    """Guess what a splitter is never told: whether the estimator is a classifier."""
    targets = as_frame(y, "y")[~is_unlabelled(y, classes=False)].infer_objects()
    if not all(map(pd.api.types.is_numeric_dtype, targets.dtypes)) or targets.empty:
        return True
    values, counts = np.unique(targets.to_numpy(float), return_counts=True)
    if values[0] < -1 or (values % 1).any():
        return False
    if len(values) <= MAX_NUMERIC_LEVELS:
        return bool(counts.max() > 1)
    if values[0] == -1 and counts[0] > counts[1:].max():
        raise ValueError(
            f"y has {len(values)} distinct whole numbers, and -1 is the most frequent. Pass "
            "classes=True to SemiSupervisedSplit if it marks unlabelled rows, or classes=False "
            "if it is a real value."
        )
    return False
