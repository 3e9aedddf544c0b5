"""From the limits as a user gave them to checks on some rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from fairproj._arguments import check_number
from fairproj._checks import Check
from fairproj._data.frames import preview
from fairproj._data.labels import Labels
from fairproj._data.moments import HARMLESS
from fairproj._data.partitions import name_levels
from fairproj.limits import Correlation, Limit

_USUAL_CONFIDENCE = 0.9  # of the interval, for a limit that has none
_MAX_UNKNOWNS = 500  # the classifiers' solves take time that grows as the cube of this


def read_limits(limits: Any) -> list[Limit]:
    """Return one limit, or several, as a list."""
    given = list(limits) if isinstance(limits, list | tuple) else [limits]
    if not all(isinstance(limit, Limit) for limit in given):
        raise ValueError(
            "limits must be a limit from fairproj.limits or a list of them, such as "
            f"[ImpactRatio(0.8)] or Correlation(0.05); got {limits!r}."
        )
    return list(dict.fromkeys(given))


def correlation_limits(max_correlation: Any, *, within_target: bool) -> list[Limit]:
    """Return what `max_correlation`, a number or a dict by attribute, stands for."""
    is_dict = isinstance(max_correlation, Mapping)
    limits: list[Limit] = []
    for name, bound in max_correlation.items() if is_dict else [(None, max_correlation)]:
        check_number("max_correlation" + f"[{name!r}]" * is_dict, bound, 0)
        names = [str(name)] if is_dict else None
        limits.append(Correlation(min(bound, 1), attributes=names, within_target=within_target))
    return limits


def given_limits(model: Any) -> list[Limit]:
    """Return any model's `limits`. Another library's parameter of that name holds none."""
    limits = getattr(model, "limits", None)
    limits = limits if isinstance(limits, list | tuple) else [limits]
    return list(dict.fromkeys(limit for limit in limits if isinstance(limit, Limit)))


def criterion_of(model: Any) -> str:
    """Return what any model, ours or not, is to be judged by."""
    if limits := given_limits(model):
        return "separation" if all(limit._is_separation for limit in limits) else "independence"
    return "separation" if getattr(model, "criterion", None) == "separation" else "independence"


def limited_columns(limits: Sequence[Limit] | None, labels: Labels) -> np.ndarray:
    """Mark the attribute columns that any of the limits constrains; with no solve, all of them."""
    if limits is None:
        return np.ones(labels.s.shape[1], dtype=bool)
    names = {name for limit in limits if not limit._is_idle for name in limit._covered(labels)}
    return np.array([owner in names for owner in labels.attributes.owners], dtype=bool)


def bind(
    limits: Sequence[Limit], labels: Labels, favoured: int | None, *, steered: bool = True
) -> list[Check]:
    """Return the limits' checks on labelled rows. `favoured` is the class that is selected.

    A solve has `steered` every comparison to the edge of a limit, so they share its risk. A model
    that has not seen these rows is within the limit unless its one worst comparison misleads.
    """
    checks: list[Check] = []
    for limit in limits:
        own = list(_checks(limit, labels, favoured))
        count = sum(check.n_comparisons for check in own)
        for check in own:
            # A margin also covers the optimism that the held-out outputs are allowed.
            shared = min(check.risk / count, ndtr(ndtri(check.risk) - HARMLESS))
            risk = shared if steered else check.risk
            checks.append(replace(check, risk=risk, refuting_risk=check.risk / count / 2))
    return checks


def check_size(checks: Sequence[Check], n_classes: int) -> None:
    """Refuse a problem that the solve would take hours over."""
    columns = {
        (check.attribute, check.where): len(check.names)
        for check in checks
        if not check.limit._is_idle
    }
    if (unknowns := (n_classes - 1) * (sum(columns.values()) + 1)) > _MAX_UNKNOWNS:
        raise ValueError(
            f"With {n_classes} classes these limits make {unknowns} unknowns to optimise, and at "
            f"most {_MAX_UNKNOWNS} are supported, because the time grows as the cube of that "
            "number. Merge classes or levels, or limit fewer attributes."
        )


def _checks(limit: Limit, labels: Labels, favoured: int | None) -> Iterator[Check]:
    is_number = labels.target.classes is None
    if is_number and limit._needs_decisions:
        raise ValueError(
            f"{limit!r} bounds a classifier's decisions, and a regressor makes none. For a "
            "regressor use DistributionGap, which bounds the gap between groups at every cut-off."
        )
    for factors in limit._factors(labels):
        make_check = limit._check_on(labels, factors)
        known = labels.attributes.frame[factors].notna().all(axis=1).to_numpy()
        for output, among, where in _strata(limit, labels, favoured):
            rows = known if among.all() else known & (labels.y @ among > 0)
            if not rows.any():
                raise ValueError(
                    f"{' × '.join(factors)!r} is known for none of the rows{where}, so {limit!r} "
                    "cannot be measured. Add such rows, or limit other attributes."
                )
            yield make_check(
                limit=limit,
                factors=tuple(factors),
                absent=[],
                example=name_levels(labels.attributes.frame[factors].iloc[rows.argmax()].to_dict()),
                rows=rows,
                among=among,
                where=where,
                output=output,
                on_decisions=limit._bounds_decisions and not is_number,
                beside=labels.y if is_number and limit._is_separation else None,
                all_weights=labels.weights,
                groups=labels.groups,
                risk=1 - (limit.confidence or _USUAL_CONFIDENCE),
                refuting_risk=np.nan,
            ).without_absent()


def _strata(
    limit: Limit, labels: Labels, favoured: int | None
) -> Iterator[tuple[int, np.ndarray, str]]:
    """Yield each column of the output that is bounded, with the classes of the rows to take."""
    if (classes := labels.target.classes) is None:
        yield 0, np.ones(1), ""
        return
    names = [preview([label]) for label in classes]
    for output in limit._outputs(len(classes), favoured):
        yield from ((output, *stratum) for stratum in limit._strata(names, output))
