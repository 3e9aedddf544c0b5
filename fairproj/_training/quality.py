"""What the history says of the model's scores on the validation rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score
from torch import Tensor

from fairproj.nn.losses import correlations


def describe_scores(
    score: Tensor, y: Tensor, s: Tensor, columns: Sequence[str], known: Tensor | None
) -> dict[str, float]:
    """Return R² or AUC, and the correlation with each attribute column.

    With several classes these are the mean AUC and the correlation that is largest in size.
    """
    if y.shape[1] == 1:
        quality = correlations(score, y).square().mean().item()
    else:
        pairs = zip(y[:, -score.shape[1] :].T.cpu(), score.nan_to_num().T.cpu(), strict=True)
        areas = [roc_auc_score(own.numpy(), p.numpy()) for own, p in pairs if own.min() < own.max()]
        quality = float(np.mean(areas or np.nan))
    r = correlations(score, s)
    if known is not None:  # filling the gaps with a mean shrinks r by this much
        r = (r / known.mean(0).sqrt()).clamp(-1, 1)
    largest = r.gather(0, r.abs().argmax(0, keepdim=True))[0].tolist()
    names = (f"valid_correlation[{column}]" for column in columns)
    return {"valid_quality": quality, **dict(zip(names, largest, strict=True))}
