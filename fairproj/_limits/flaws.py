"""Why some rows do not represent their population, however well a limit holds on them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairproj._checks import Check, Prediction
from fairproj._data.frames import preview
from fairproj._data.intervals import Noise
from fairproj._data.labels import Labels
from fairproj._data.moments import mean, standardise
from fairproj._data.partitions import holds_groups

_IMBALANCE = 0.1  # standard deviations: the usual line between two samples (Austin, 2009)
_RISK = 0.01  # that noise alone crosses that line
_MOST_ROWS = 0.5


def find_flaws(
    checks: Sequence[Check], labels: Labels, prediction: Prediction, features: np.ndarray
) -> dict[Check, str]:
    """Return the cause and the remedy for each check that has a flaw."""
    return {
        check: flaw
        for check in checks
        if not check.limit._is_idle
        if (
            flaw := _confined(check, labels)
            or _absent(check, labels)
            or _known_selectively(check, labels, prediction, features)
            or check.refutation(check.output_of(prediction), features)
        )
    }


def _has_levels(check: Check, labels: Labels) -> bool:
    return all(
        labels.attributes.kinds[name] != "continuous"
        or column.nunique() == 1
        or (check.compares_groups and holds_groups(column.dropna()))
        for name, column in labels.attributes.frame[list(check.factors)].items()
    )


def _absent(check: Check, labels: Labels) -> str:
    if _has_levels(check, labels) and (lost := labels.attributes.lost(check.factors)):
        return (
            f"no row of {preview(lost)} counts towards the limit, because none of them is a "
            "held-out row with both a label and a positive weight. Add such rows for that group, "
            "or drop the group from the data"
        )
    return check.why_absent() if check.absent else ""


def _confined(check: Check, labels: Labels) -> str:
    """Notice a site that is both the attribute and `groups`."""
    if check.groups is None or not (check.is_comparable and _has_levels(check, labels)):
        return ""
    frame = labels.attributes.frame[check.rows]
    levels = [frame[name] for name in check.factors]
    by_level = pd.Series(check.row_groups, frame.index).groupby(levels, observed=True)
    if np.mean(by_level.transform("nunique") == 1) <= _MOST_ROWS:
        return ""
    return (
        "most rows are in a level of this attribute that has a single value of the groups "
        "argument. Such a level counts as one independent row, and is never in the training and "
        "the held-out rows at once, so the limit cannot be checked. Pass each row's person as "
        "groups, or leave groups out. To split a search by this attribute, call "
        "set_fit_request(groups=False) on the estimator"
    )


def _known_selectively(
    check: Check, labels: Labels, prediction: Prediction, features: np.ndarray
) -> str:
    """Compare the rows that have the attribute with all the rows that the limit is about."""
    about = check.rows | check.among.all() | (labels.y @ check.among > 0)
    if (known := check.rows[about]).all():
        return ""
    weights = labels.weights[about] / labels.weights[about].sum()
    groups = None if labels.groups is None else labels.groups[about]
    scores = standardise(prediction.scores[about], weights)
    sources = {"y": labels.y[about], "the prediction": np.hstack([scores, np.abs(scores)])}
    sources |= {"X": features[about]} if features.size else {}
    own = weights * known / (weights @ known)
    for name, values in sources.items():
        shift = mean(values := standardise(values, weights), own)
        noise = Noise.of((values - shift) * own[:, None] - values * weights[:, None], groups)
        # A rare value that no known row has would seem to have no noise.
        noise = noise._replace(errors=noise.errors.clip(np.linalg.norm(own - weights)))
        if (np.abs(shift) - noise.reach(_RISK / values.shape[1]) > _IMBALANCE).any():
            return (
                f"it is unknown for {(~known).sum():,} rows{check.where}, which differ plainly "
                f"from the others in {name}, so the figures may not hold for them. Collect the "
                "attribute for a random sample of the rows, or use sample_weight to make the rows "
                "that have it representative of all"
            )
    return ""
