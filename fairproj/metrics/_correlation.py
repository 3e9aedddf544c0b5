"""Correlation between predictions and sensitive attributes: what `max_correlation` bounds."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairproj._data.attributes import encode_attributes
from fairproj._data.frames import as_frame, check_aligned, has_missing, without_decimals
from fairproj._data.text import check_text
from fairproj._data.weights import weighted_rows
from fairproj.exceptions import FairnessWarning

# Values this many units in the last place apart differ by rounding alone.
_ROUNDING_ULPS = 16


def prediction_correlations(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> pd.Series:
    """Signed Pearson correlation of the prediction with each sensitive attribute.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or None
        The targets. They do not enter the correlation.
    y_pred : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Predicted values, class probabilities or class labels. Numbers count as values; strings
        and the ``category`` dtype count as labels, with one indicator a class. Of two classes,
        the later one is reported.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_attributes)
        Continuous, binary or categorical attributes.
    sample_weight : array-like of shape (n_samples,), default=None
        How often each row counts: 2 is the row repeated, and 0 is the row left out.

    Returns
    -------
    pandas.Series
        One correlation for each attribute, or for each level (``"race=Asian"``) of a categorical
        one. With several outputs or classes, the index is ``(output, attribute)``. A prediction
        that is constant up to rounding has correlation 0.

    Examples
    --------
    >>> prediction_correlations(None, [0.9, 0.9, 0.1, 0.1], sensitive_features=list("FFMM"))
    attribute
    s0   -1.0
    Name: correlation, dtype: float64
    """
    weights, (y_true, y_pred, sensitive_features) = weighted_rows(
        sample_weight, y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features
    )
    attributes = encode_attributes(sensitive_features)
    outputs = read_outputs(y_pred)
    check_aligned(y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features)

    unit_attributes = to_unit_length(attributes.values, weights)
    for name in np.compress(~unit_attributes.any(axis=0), attributes.owners).tolist():
        warnings.warn(
            f"Sensitive attribute {name!r} is constant in these {len(outputs)} rows, so its "
            "correlation of 0 says nothing about the model. Score rows in which it varies.",
            FairnessWarning,
            stacklevel=2,
        )
    unit_outputs = to_unit_length(outputs.to_numpy(), weights, noise=target_rounding(y_true))
    correlations = np.clip(unit_outputs.T @ unit_attributes, -1, 1)

    index = pd.MultiIndex.from_product(
        [outputs.columns, attributes.columns], names=["output", "attribute"]
    )
    result = pd.Series(correlations.ravel(), index=index, name="correlation")
    return result.droplevel("output") if outputs.shape[1] == 1 else result


def max_abs_correlation(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Largest absolute correlation between any output and any sensitive attribute.

    Parameters
    ----------
    y_true, y_pred, sensitive_features, sample_weight : array-like
        As in :func:`prediction_correlations`.

    Returns
    -------
    float
        From 0 to 1. Independent variables give about ``1 / sqrt(n_samples)``, not 0.

    Examples
    --------
    >>> round(max_abs_correlation(None, [1.0, 3.0, 2.0], sensitive_features=[20, 40, 60]), 2)
    0.5
    """
    correlations = prediction_correlations(
        y_true, y_pred, sensitive_features=sensitive_features, sample_weight=sample_weight
    )
    return float(correlations.abs().max())


def read_outputs(y_pred: ArrayLike) -> pd.DataFrame:
    """Return one numeric column for each output."""
    outputs = as_frame(y_pred, "y_pred").infer_objects()
    if bad := (has_missing(outputs) | outputs.isin([np.inf, -np.inf]).any(axis=1)).sum():
        raise ValueError(
            f"y_pred is missing or infinite in {bad} of {len(outputs)} rows. Check the model, "
            "or drop those rows."
        )
    outputs = outputs.apply(without_decimals)
    if not all(map(pd.api.types.is_numeric_dtype, outputs.dtypes)):
        if outputs.shape[1] > 1:
            raise ValueError("y_pred has several columns, not all numeric. Score one at a time.")
        check_text("y_pred", outputs.iloc[:, 0])
        labels = outputs.iloc[:, 0]
        is_ordered = getattr(labels.dtype, "ordered", False)  # as an attribute's order is kept
        outputs = pd.get_dummies(
            labels.cat.remove_unused_categories() if is_ordered else labels.astype(object)
        )
    outputs.columns = [i if name is None else name for i, name in enumerate(outputs)]
    # Floats keep their precision, which sets how much of their spread is rounding.
    outputs = outputs.astype(np.float32 if (outputs.dtypes == np.float32).all() else np.float64)
    is_binary = outputs.shape[1] == 2 and np.allclose(outputs.sum(axis=1), 1, rtol=0, atol=1e-6)
    return outputs.iloc[:, 1:] if is_binary else outputs


def target_rounding(y_true: ArrayLike | None) -> float:
    """Rounding error at the targets' scale, by which a constant prediction of 0 may be off."""
    if y_true is None:
        return 0.0
    targets = as_frame(y_true, "y_true").select_dtypes("number").to_numpy(float, na_value=0)
    return float(np.spacing(np.abs(targets[np.isfinite(targets)]).max(initial=0)))


def to_unit_length(
    columns: NDArray, weights: NDArray | None = None, noise: float = 0.0
) -> NDArray[np.float64]:
    """Centre and normalise the columns; those that are constant up to rounding become 0."""
    spread = np.ptp(columns, axis=0)
    rounding = np.maximum(np.spacing(np.abs(columns).max(axis=0)), noise)
    varies = spread > _ROUNDING_ULPS * rounding
    weights = np.ones(len(columns)) if weights is None else weights
    # Dividing by the spread first keeps the squares from overflowing or vanishing.
    centred = (columns - np.average(columns, 0, weights)) / np.where(varies, spread, np.inf)
    centred *= np.sqrt(weights)[:, None]
    return centred / np.where(varies, np.linalg.norm(centred, axis=0), 1)
