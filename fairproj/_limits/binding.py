"""From the limits as a user gave them to checks on some rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairproj._arguments import check_number
from fairproj._data.frames import preview
from fairproj._data.labels import Labels
from fairproj._data.partitions import cut, intersect
from fairproj._limits.checks import Check, CorrelationCheck, ShareCheck
from fairproj.limits import Correlation, Limit, RateLimit

_USUAL_CONFIDENCE = 0.9  # of the interval, for a limit that has none
_MAX_GROUPS = 200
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


def is_idle(limit: Limit) -> bool:
    """Whether every model is within it."""
    return limit._shortfall(0) <= 0 and limit._shortfall(1) <= 0


def is_separation(limit: Limit) -> bool:
    """Whether it lets the prediction follow an attribute through y."""
    if isinstance(limit, RateLimit):
        return "all" not in limit._among
    return getattr(limit, "within_target", False)


def bounds_decisions(limit: Limit) -> bool:
    """Whether, of a classifier, it bounds the decisions and not the probabilities."""
    return isinstance(limit, RateLimit) or (isinstance(limit, Correlation) and limit.within_target)


def criterion_of(model: Any) -> str:
    """Return what any model, ours or not, is to be judged by."""
    limits = getattr(model, "limits", None)
    limits = limits if isinstance(limits, list | tuple) else [limits]
    if ours := [limit for limit in limits if isinstance(limit, Limit)]:
        return "separation" if all(map(is_separation, ours)) else "independence"
    return "separation" if getattr(model, "criterion", None) == "separation" else "independence"


def limited_columns(limits: Sequence[Limit] | None, labels: Labels) -> np.ndarray:
    """Mark the attribute columns that any of the limits constrains; with no solve, all of them."""
    if limits is None:
        return np.ones(labels.s.shape[1], dtype=bool)
    names = {name for limit in limits if not is_idle(limit) for name in covered(limit, labels)}
    return np.array([owner in names for owner in labels.attributes.owners], dtype=bool)


def covered(limit: Limit, labels: Labels) -> list[str]:
    names = list(labels.attributes.kinds)
    if unknown := [name for name in limit.attributes or () if name not in names]:
        raise ValueError(
            f"The limit {limit!r} names {preview(unknown)}, but the attributes are "
            f"[{preview(names, limit=20)}]. Use those names."
        )
    return list(limit.attributes or names)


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
            risk = check.risk / count if steered else check.risk
            checks.append(replace(check, risk=risk, refuting_risk=check.risk / count / 2))
    return checks


def check_size(checks: Sequence[Check], n_classes: int) -> None:
    """Refuse a problem that the solve would take hours over."""
    columns = {
        (check.attribute, check.where): len(check.names)
        for check in checks
        if not is_idle(check.limit)
    }
    if (unknowns := (n_classes - 1) * (sum(columns.values()) + 1)) > _MAX_UNKNOWNS:
        raise ValueError(
            f"With {n_classes} classes these limits make {unknowns} unknowns, and the solve takes "
            f"at most {_MAX_UNKNOWNS}. Merge classes or levels, or limit fewer attributes."
        )


def _checks(limit: Limit, labels: Labels, favoured: int | None) -> Iterator[Check]:
    is_number = labels.target.classes is None
    if is_number and isinstance(limit, RateLimit):
        raise ValueError(
            f"{limit!r} bounds a classifier's decisions. For a regressor use DistributionGap, "
            "which holds at every cut-off."
        )
    for factors, names, columns, known in _attributes(limit, labels):
        for output, among, where in _strata(limit, labels, favoured):
            rows = known if among.all() else known & (labels.y @ among > 0)
            if not rows.any():
                raise ValueError(
                    f"{' × '.join(factors)!r} is known for none of the rows{where}, so {limit!r} "
                    "cannot be measured. Add such rows, or limit other attributes."
                )
            present = columns[rows].any(0) | isinstance(limit, Correlation)
            yield (CorrelationCheck if isinstance(limit, Correlation) else ShareCheck)(
                limit=limit,
                attribute=" × ".join(factors),
                factors=factors,
                names=np.compress(present, names).tolist(),
                columns=columns if present.all() else columns[:, present],
                absent=np.compress(~present, names).tolist(),
                rows=rows,
                among=among,
                where=where,
                output=output,
                on_decisions=bounds_decisions(limit) and not is_number,
                beside=labels.y if is_number and is_separation(limit) else None,
                all_weights=labels.weights,
                groups=labels.groups,
                risk=1 - (limit.confidence or _USUAL_CONFIDENCE),
                refuting_risk=np.nan,
            )


def _attributes(
    limit: Limit, labels: Labels
) -> Iterator[tuple[tuple[str, ...], list[str], np.ndarray, np.ndarray]]:
    """Yield the attributes that are compared at once, their columns' names and values, and rows."""
    attributes, names = labels.attributes, covered(limit, labels)
    together = getattr(limit, "intersections", False) and len(names) > 1
    for factors in [names] if together else [[name] for name in names]:
        frame = attributes.frame[factors]
        known = frame.notna().all(axis=1).to_numpy()
        if isinstance(limit, Correlation):
            own = np.equal(attributes.owners, factors[0])
            titles = np.compress(own, attributes.columns).tolist()
            yield tuple(factors), titles, np.nan_to_num(labels.s[:, own]), known
            continue
        is_rate = isinstance(limit, RateLimit)
        partition = intersect(frame) if is_rate else cut(frame.iloc[:, 0], labels.weights)
        if len(partition.names) > _MAX_GROUPS:
            raise ValueError(
                f"{limit!r} compares {len(partition.names)} groups, and at most {_MAX_GROUPS} are "
                "supported. Merge levels, or intersect fewer attributes."
            )
        yield tuple(factors), partition.names, partition.members.astype(float), known


def _strata(
    limit: Limit, labels: Labels, favoured: int | None
) -> Iterator[tuple[int, np.ndarray, str]]:
    """Yield each column of the output that is bounded, with the classes of the rows to take."""
    if (classes := labels.target.classes) is None:
        yield 0, np.ones(1), ""
        return
    each, names = np.eye(len(classes)), [preview([label]) for label in classes]
    outputs = [1] if len(classes) == 2 else list(range(len(classes)))
    if favoured is not None and not isinstance(limit, Correlation):
        outputs = [favoured]
    for k in outputs:
        if isinstance(limit, RateLimit):
            strata = {
                "all": (each.sum(0), ""),
                "positives": (each[k], f" of class {names[k]}"),
                "negatives": (1 - each[k], f" not of class {names[k]}"),
            }
            yield from ((k, *strata[among]) for among in limit._among)
        elif is_separation(limit):
            yield from (
                (k, row, f" of class {name}") for row, name in zip(each, names, strict=True)
            )
        else:
            yield k, each.sum(0), ""
