"""What tells the adversarial methods when to stop."""

from __future__ import annotations

from torch import Tensor

from fairproj.nn.losses import correlations, target_loss
from fairproj.nn.model import Batch, Terms

# The best epoch for y alone is the least fair one, and an adversary's loss also rises when the
# adversary is merely behind. So the score's own correlations are watched, but never trained on.
MONITOR = ("target", "score_bias")
BIAS_WEIGHT = 5.0
# They rise while y is learned and fall only later, so the first epochs stay the best for long.
PATIENCE = 2


def squared_correlations(a: Tensor, s: Tensor, rows: Tensor | None = None) -> Tensor:
    """Return r² between the columns of `a` and of `s`, on the rows where a 0/1 column is 1."""
    return correlations(centred_on(a, rows), centred_on(s, rows)).square()


def centred_on(values: Tensor, rows: Tensor | None) -> Tensor:
    """Return values whose correlations are those of the rows where a 0/1 column is 1."""
    if rows is None:
        return values
    return (values - (rows / rows.sum().clamp(min=1)).T @ values) * rows


def score_terms(score: Tensor, batch: Batch, rows: Tensor | None = None) -> Terms:
    """Return the terms in `MONITOR`, and keep the score for the history."""
    batch.kept["score"] = score.detach()
    return {
        "target": target_loss(score, batch.y),
        "score_bias": squared_correlations(score.detach(), batch.s, rows).sum(1).mean(),
    }
