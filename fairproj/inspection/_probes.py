"""What the parts of a fitted model's code tell of the target and the attributes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairproj._data.attributes import read_attributes
from fairproj._data.frames import as_frame, check_aligned, preview


def probe_subspaces(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    n_splits: int = 5,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Score linear probes of the target and each attribute on each subspace: FD-VAE's Table 3.

    The probes are cross-validated on the rows given, and the estimator is not refitted. Give rows
    that it was not trained on, or the scores include what its encoder has memorised.

    Parameters
    ----------
    estimator : fitted estimator from `fairproj.methods`
        One without ``subspaces_`` is probed on its whole code.
    X : array-like or DataFrame
        The inputs, as ``estimator.encode`` takes them.
    y : array-like of shape (n_samples,)
        The target.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
        Any attributes, also ones that the estimator was not fitted with.
    n_splits : int, default=5
        The number of folds.
    random_state : int, RandomState or None, default=0
        Shuffles the rows into folds.

    Returns
    -------
    scores : DataFrame
        A row for each subspace, and a column for ``"y"`` and for each attribute. Classes and
        groups are scored by balanced accuracy, where chance is one over their number, and
        numbers by R², where chance is zero.

    Examples
    --------
    >>> from fairproj import FDVAEClassifier
    >>> from fairproj.datasets import make_applicants
    >>> from fairproj.inspection import probe_subspaces
    >>> frame, repaid = make_applicants(600, random_state=0)
    >>> X, sex = frame.drop(columns=["sex", "race"]), frame["sex"]
    >>> model = FDVAEClassifier(max_correlation=None, max_epochs=2, random_state=0)
    >>> model = model.fit(X[:400], repaid[:400], sensitive_features=sex[:400])
    >>> scores = probe_subspaces(model, X[400:], repaid[400:], sensitive_features=sex[400:])
    >>> list(scores.index), list(scores.columns)
    (['target', 'protected', 'mutual'], ['y', 'sex'])
    """
    check_aligned(X=X, y=y, sensitive_features=sensitive_features)
    target = as_frame(y, "y")
    if target.shape[1] != 1 or target.isna().any(axis=None):
        raise ValueError("y must be one column with no missing values. Pass the labelled rows.")
    target = target.astype("category" if is_classifier(estimator) else float)
    truths: list[tuple[Any, pd.Series]] = [("y", target.iloc[:, 0])]
    for name, column in read_attributes(sensitive_features).items():
        truths.append((name, column.astype("category") if column.nunique() == 2 else column))

    code = estimator.encode(X)
    subspaces = getattr(estimator, "subspaces_", {"code": slice(None)})
    scores = [
        [_probe(code[:, part], name, truth, n_splits, random_state) for name, truth in truths]
        for part in subspaces.values()
    ]
    index = pd.Index(list(subspaces), name="subspace")
    return pd.DataFrame(scores, index, [name for name, _ in truths])


def _probe(code: np.ndarray, name: Any, truth: pd.Series, n_splits: int, seed: Any) -> float:
    if isinstance(truth.dtype, pd.CategoricalDtype):
        counts = truth.cat.remove_unused_categories().value_counts()
        if len(counts) < 2 or counts.min() < n_splits:
            raise ValueError(
                f"A probe of {name!r} needs two levels or more, each with at least "
                f"n_splits={n_splits} rows; {preview(counts.index[-1:])} has {counts.min()} of "
                f"{len(truth)}. Merge rare levels, lower n_splits, or pass more rows."
            )
        probe = LogisticRegression(class_weight="balanced", max_iter=1000)
        splitter, scoring, truth = StratifiedKFold, "balanced_accuracy", truth.cat.codes
    else:
        probe, splitter, scoring = RidgeCV(np.logspace(-2, 4, 7)), KFold, "r2"
    if not code.size:  # FFVAE's protected subspace, if it was fitted with no attributes
        return np.nan
    folds = splitter(n_splits, shuffle=True, random_state=seed)
    pipeline = make_pipeline(StandardScaler(), probe)
    return cross_val_score(
        pipeline, code, truth, scoring=scoring, cv=folds, error_score="raise"
    ).mean()
