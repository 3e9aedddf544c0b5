"""Fairness limits: bounds on an impact ratio, a gap between groups or a correlation.

They are small immutable values, for the ``limits`` of an estimator, of ``reproject``, of
`~fairproj.inspection.frontier` and of `~fairproj.audit.audit`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np

from fairproj._checks import Check
from fairproj._checks.correlation import CorrelationCheck
from fairproj._checks.leakage import LeakageCheck
from fairproj._checks.mixtures import MixtureCheck
from fairproj._checks.shares import ShareCheck
from fairproj._data.frames import preview
from fairproj._data.intervals import Shares
from fairproj._data.labels import Labels
from fairproj._data.mixtures import Mixture, name_mixture, read_probabilities
from fairproj._data.moments import tidy
from fairproj._data.partitions import Partition, cut, intersect

__all__ = [
    "Correlation",
    "DistributionGap",
    "ImpactRatio",
    "Leakage",
    "OddsGap",
    "OpportunityGap",
    "ParityGap",
]

# The rows that a rate is taken among.
Among = Literal["all", "positives", "negatives"]
# 0/1 for each class, and the rows of those classes in words.
Stratum = tuple[np.ndarray, str]

_ROUNDING = 1e-5  # how near to a bound the solves come
_MAX_GROUPS = 200


class Limit:
    """A bound, which is the first field, on some measure of each of the `attributes`.

    The solve, the reports, the frontier and the audit know a limit by what is defined here.
    """

    attributes: Sequence[str] | None
    confidence: float | None
    probabilities: Sequence[str] | None = None  # the columns of one more attribute

    _check: ClassVar[type[Check]]  # measures it on some rows, and makes its constraints
    _needs_decisions: ClassVar = False  # whether it means nothing for a number with no cut-off
    _cuts_numbers: ClassVar = False  # whether it compares the thirds of a continuous attribute
    _bounds_code: ClassVar = False  # whether it is on `transform`, and not on the predictions

    def __post_init__(self) -> None:
        kind, (bound, *_) = type(self).__name__, self._fields()
        if not _is_between(self._bound, 0, 1):
            raise ValueError(
                f"{kind}'s {bound.name} must be a number from 0 to 1, as 0.8 is for 80%; got "
                f"{self._bound!r}."
            )
        if not (self.confidence is None or _is_between(self.confidence, 0.5, 0.9999)):
            raise ValueError(
                f"{kind}'s confidence must be None, or from 0.5 to 0.9999; got {self.confidence!r}."
            )
        for field in self._fields():
            value = getattr(self, field.name)
            if field.type == "bool" and not isinstance(value, bool | np.bool_):
                raise ValueError(f"{kind}'s {field.name} must be True or False; got {value!r}.")
            if isinstance(value, np.generic):
                object.__setattr__(self, field.name, value.item())
        if (names := self.attributes) is not None:
            object.__setattr__(self, "attributes", _as_names(names))
            if not self.attributes and self.probabilities is None:
                raise ValueError(f"{kind}'s attributes is empty. Name some, or pass None for all.")

    def __repr__(self) -> str:
        given = [repr(self._bound)]
        for field in self._fields()[1:]:
            if (value := getattr(self, field.name)) != field.default:
                given.append(f"{field.name}={list(value) if isinstance(value, tuple) else value}")
        return f"{type(self).__name__}({', '.join(given)})"

    def _fields(self: Any) -> tuple[Any, ...]:
        return fields(self)

    @property
    def _bound(self) -> float:
        return getattr(self, self._fields()[0].name)

    def _shortfall(self, value: Any) -> Any:
        """Return by how much a value of the measure misses the bound; negative if it is within."""
        return value - self._bound

    def _is_within(self, value: float) -> bool:
        return bool(self._shortfall(value) <= _ROUNDING)

    @property
    def _is_floor(self) -> bool:
        """Whether higher values of the measure are the fairer."""
        return self._shortfall(0) > self._shortfall(1)

    @property
    def _is_idle(self) -> bool:
        """Whether every model is within it."""
        return self._shortfall(0) <= 0 and self._shortfall(1) <= 0

    @property
    def _is_separation(self) -> bool:
        """Whether it lets the prediction follow an attribute through y."""
        return getattr(self, "within_target", False)

    @property
    def _bounds_decisions(self) -> bool:
        """Whether, of a classifier, it bounds the decisions and not the probabilities."""
        return self._needs_decisions

    @property
    def _name(self) -> str:
        """The measure in words: the class's own `_title`, or else its name."""
        words = re.sub(r"\B(?=[A-Z])", " ", type(self).__name__).lower()
        given = " given y" * getattr(self, "within_target", False)
        return vars(type(self)).get("_title", words) + given

    @property
    def _meaning(self) -> str:
        """What it asks, in words: the class's own `_asks`, or else a bound on its measure."""
        plain = f"the {self._name} be at {'least' if self._is_floor else 'most'} {self._bound:g}"
        fixed = ", at a fixed y" * getattr(self, "within_target", False)
        asks = vars(type(self)).get("_asks")
        return asks.format(self._bound) + fixed if asks else plain

    def _stricter(self, attribute: str) -> Limit | None:
        """Return a limit that sees the dependence that this one is known to miss."""
        return None

    def _covered(self, labels: Labels) -> list[str]:
        names = list(labels.attributes.kinds)
        asked = names if self.attributes is None else self.attributes
        covered = list(dict.fromkeys([*asked, *(self.probabilities or ())]))
        if unknown := [name for name in covered if name not in names]:
            raise ValueError(
                f"The limit {self!r} names {preview(unknown)}, but the attributes are "
                f"[{preview(names, limit=20)}]. Use those names."
            )
        return covered

    def _factors(self, labels: Labels) -> list[list[str]]:
        """Return the sets of attributes that are compared at once."""
        names = self._covered(labels)
        together = getattr(self, "intersections", False) and names
        return [names] if together else [[name] for name in names]

    def _check_on(self, labels: Labels, factors: list[str]) -> Callable[..., Check]:
        """Return what makes a check of these attributes, given its rows."""
        names, columns = self._columns(labels, factors)
        return partial(self._check, attribute=" × ".join(factors), names=names, columns=columns)

    def _columns(self, labels: Labels, factors: list[str]) -> tuple[list[str], np.ndarray]:
        """Return the names and the values of the columns that the output is set against."""
        own = np.isin(labels.attributes.owners, factors)
        return np.compress(own, labels.attributes.columns).tolist(), np.nan_to_num(labels.s[:, own])

    def _outputs(self, n_classes: int, favoured: int | None) -> list[int]:
        """Return the classes whose outputs are bounded."""
        return [1] if n_classes == 2 else list(range(n_classes))

    def _strata(self, classes: list[str], output: int) -> list[Stratum]:
        """Return the rows among which one class's output is bounded."""
        if not self._is_separation:
            return [(np.ones(len(classes)), "")]
        each = np.eye(len(classes))
        return [(own, f" of class {name}") for own, name in zip(each, classes, strict=True)]


class ShareLimit(Limit):
    """Compares the shares of groups: for any two, ``slope * one - other <= slack``.

    The shares come with a row for each group, and a column for each cut-off.
    """

    _check = ShareCheck

    def _partition(self, labels: Labels, factors: list[str]) -> Partition:
        frame = labels.attributes.frame
        return (
            cut(frame[factors[0]], labels.weights)
            if self._cuts_numbers
            else intersect(frame[factors])
        )

    def _columns(self, labels: Labels, factors: list[str]) -> tuple[list[str], np.ndarray]:
        groups = self._partition(labels, factors)
        if len(groups.names) > _MAX_GROUPS:
            raise ValueError(
                f"{self!r} compares {len(groups.names)} groups, and at most {_MAX_GROUPS} are "
                "supported. Merge levels, or intersect fewer attributes."
            )
        return groups.names, groups.members.astype(float)

    def _outputs(self, n_classes: int, favoured: int | None) -> list[int]:
        return super()._outputs(n_classes, favoured) if favoured is None else [favoured]

    @property
    def _slope(self) -> float:
        return 1.0

    @property
    def _slack(self) -> float:
        return self._bound

    def _tightened(self, margin: Any, least: Any, one: Any) -> tuple[Any, Any]:
        """Return a slope and a slack that keep a `margin`, but still allow a gap of `least`."""
        return 1.0, np.maximum(self._bound - margin, least)

    @staticmethod
    def _measure(shares: np.ndarray) -> float:
        return tidy(np.ptp(shares, axis=0).max())

    @staticmethod
    def _interval(shares: Shares, z: float) -> tuple[float, float]:
        """Return the range of the measure when each pair may be off by `z` standard errors."""
        lower, upper = np.max(shares.gaps(z), axis=(1, 2)).clip(0, 1)
        return lower, upper


@dataclass(frozen=True, repr=False)
class Correlation(Limit):
    """Bound the absolute correlation of the output with each attribute column.

    The output is a regressor's prediction, or each class's probability. A categorical attribute
    has a column for each level.

    Parameters
    ----------
    at_most : float
        The bound, from 0 to 1.
    attributes : str or list of str, default=None
        The attributes that it covers. None is all of them.
    confidence : float or None, default=None
        The probability with which the limit should hold in the population that the rows came
        from. The fit stays inside the bound by a margin to reach it. None keeps no margin.
    within_target : bool, default=False
        Compare only rows with the same y, which is the separation criterion. It bounds a
        regressor's partial correlation given y, or the correlation of a classifier's decisions
        within each class.

    Examples
    --------
    >>> Correlation(0.05, attributes=["site"], within_target=True)
    Correlation(0.05, attributes=['site'], within_target=True)
    """

    at_most: float
    _: KW_ONLY
    attributes: Sequence[str] | None = None
    confidence: float | None = None
    within_target: bool = False

    _check = CorrelationCheck
    _title = "largest |correlation|"
    _asks = "the output correlate with the attribute by at most {:g}"

    @property
    def _bounds_decisions(self) -> bool:
        return self.within_target

    def _stricter(self, attribute: str) -> Limit:
        return DistributionGap(0.05, attributes=[attribute], within_target=self.within_target)


@dataclass(frozen=True, repr=False)
class DistributionGap(ShareLimit):
    """Bound the gap between any two groups in the share above **any** cut-off.

    That is the Kolmogorov-Smirnov distance between the groups' predictions, or a classifier's
    probabilities. A numeric attribute with more than ten values is cut into thirds.

    Parameters
    ----------
    at_most, attributes, confidence
        As in `Correlation`.
    within_target : bool, default=False
        Compare only rows with the same y: within each class, or with a numeric y regressed out.

    Examples
    --------
    >>> DistributionGap(0.05)
    DistributionGap(0.05)
    """

    at_most: float
    _: KW_ONLY
    attributes: Sequence[str] | None = None
    confidence: float | None = None
    within_target: bool = False

    _cuts_numbers = True
    _asks = "at any cut-off the groups' shares above it differ by at most {:g}"


@dataclass(frozen=True, repr=False)
class Leakage(ShareLimit):
    """Bound the parity gap that **any** model of ``transform``'s output can have.

    That output is called the code, and the largest gap is the total variation distance between two
    groups' codes. A numeric attribute with more than ten values is cut into thirds. The limit is
    for `~fairproj.transformer.FairTransformer` and the three autoencoder estimators, which then
    predict from the code alone.

    It does not bound error rates, intersections, or a model that also reads other columns.

    Parameters
    ----------
    at_most, attributes
        As in `Correlation`.
    confidence : float or None, default=None
        The chance that the bound in ``limits_["upper"]`` holds. It is proven on half of the rows,
        which take no other part in the fit, and the code is discrete. None proves nothing, and
        checks the bound on a quarter of the rows with probes: models that are trained to predict
        the attribute from the code. That keeps far more of the information in X.

    Examples
    --------
    >>> Leakage(0.08, confidence=0.9)
    Leakage(0.08, confidence=0.9)
    """

    at_most: float
    _: KW_ONLY
    attributes: Sequence[str] | None = None
    confidence: float | None = None

    _check = LeakageCheck
    _cuts_numbers = _bounds_code = True
    _asks = "no model of the code select groups at rates that differ by over {:g}"

    def _outputs(self, n_classes: int, favoured: int | None) -> list[int]:
        return [0]


class RateLimit(ShareLimit):
    """Compares the shares of groups that a classifier selects."""

    intersections: bool
    _among: ClassVar[tuple[Among, ...]] = ("all",)
    _needs_decisions = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if (given := self.probabilities) is None:
            return
        kind, names = type(self).__name__, _as_names(given)
        if len(names) < 2 or any(np.ndim(name) or isinstance(name, float) for name in given):
            raise ValueError(
                f"{kind}'s probabilities must be the names of two or more attribute columns, one "
                f"for each group; got {preview(names, limit=3) or 'none'}. Put the numbers among "
                "the attributes. Beside a single column p, add one that holds 1 - p."
            )
        if self.intersections:
            raise ValueError(
                f"{kind} cannot take both probabilities and intersections=True. Give a column of "
                "probabilities for each combination, or leave intersections out."
            )
        object.__setattr__(self, "probabilities", names)

    def _factors(self, labels: Labels) -> list[list[str]]:
        if (columns := self.probabilities) is None:
            return super()._factors(labels)
        return [*([name] for name in self._covered(labels) if name not in columns), list(columns)]

    def _check_on(self, labels: Labels, factors: list[str]) -> Callable[..., Check]:
        if tuple(factors) != self.probabilities:
            return super()._check_on(labels, factors)
        probabilities = read_probabilities(labels.attributes.frame[factors])
        return partial(
            MixtureCheck,
            attribute=name_mixture(factors),
            names=factors,
            columns=Mixture(probabilities, labels.weights, labels.groups).indicators,
            probabilities=probabilities,
        )

    @property
    def _is_separation(self) -> bool:
        return "all" not in self._among

    def _strata(self, classes: list[str], output: int) -> list[Stratum]:
        own = np.eye(len(classes))[output]
        strata = {
            "all": (np.ones(len(classes)), ""),
            "positives": (own, f" of class {classes[output]}"),
            "negatives": (1 - own, f" not of class {classes[output]}"),
        }
        return [strata[among] for among in self._among]


@dataclass(frozen=True, repr=False)
class ImpactRatio(RateLimit):
    """Bound the ratio of the lowest group's selection rate to the highest group's.

    The four-fifths rule is ``ImpactRatio(0.8)``.

    Parameters
    ----------
    at_least : float
        The bound, from 0 to 1.
    attributes : str or list of str, default=None
        The attributes that it covers. None is all of them. Each must be categorical.
    confidence : float or None, default=0.9
        The probability with which the limit should hold in the population that the rows came
        from. The fit stays inside the bound by a margin to reach it. None keeps no margin, so new
        rows miss the bound more often than not.
    intersections : bool, default=False
        Compare the combinations of the attributes' levels, in place of each attribute's own.
    probabilities : list of str, default=None
        The attribute columns that hold each row's probability of being in each group, as BISG
        gives. They must sum to 1, and count as one more attribute. To limit only that one, pass
        ``attributes=[]``. The groups' rates are estimated by a regression, which is right if the
        probabilities are calibrated and, within a true group, unrelated to X and y. That fails if
        X holds what they were estimated from, such as the address.

    Examples
    --------
    >>> ImpactRatio(0.8, intersections=True)
    ImpactRatio(0.8, intersections=True)
    """

    at_least: float
    _: KW_ONLY
    attributes: Sequence[str] | None = None
    confidence: float | None = 0.9
    intersections: bool = False
    probabilities: Sequence[str] | None = None

    _asks = "every group's selection rate be at least {:g} times the highest"

    def _shortfall(self, value: Any) -> Any:
        return self.at_least - value

    @property
    def _slope(self) -> float:
        return self.at_least

    @property
    def _slack(self) -> float:
        return 0.0

    def _tightened(self, margin: Any, least: Any, one: Any) -> tuple[Any, Any]:
        # In the slope. A margin in the slack would be met by selecting more of everyone.
        return np.clip(np.minimum(self.at_least + margin / one, 1 - least / one), 0, 1), 0 * margin

    @staticmethod
    def _measure(shares: np.ndarray) -> float:
        """NaN if nobody is selected."""
        return tidy(shares.min() / shares.max()) if shares.any() else np.nan

    @staticmethod
    def _interval(shares: Shares, z: float) -> tuple[float, float]:
        lower, upper = np.min(shares.ratios(z), axis=(1, 2)).clip(0, 1)
        return lower, upper


@dataclass(frozen=True, repr=False)
class _RateGap(RateLimit):
    at_most: float
    _: KW_ONLY
    attributes: Sequence[str] | None = None
    confidence: float | None = 0.9
    intersections: bool = False
    probabilities: Sequence[str] | None = None


@dataclass(frozen=True, repr=False)
class ParityGap(_RateGap):
    """Bound the range of the groups' selection rates: demographic parity.

    Parameters
    ----------
    at_most : float
        The bound, from 0 to 1.
    attributes, confidence, intersections, probabilities
        As in `ImpactRatio`.

    Examples
    --------
    >>> ParityGap(0.05, confidence=0.95)
    ParityGap(0.05, confidence=0.95)
    """

    _title = "demographic parity gap"
    _asks = "the groups' selection rates differ by at most {:g}"


@dataclass(frozen=True, repr=False)
class OpportunityGap(_RateGap):
    """Bound the range of the groups' true positive rates: equal opportunity.

    Parameters
    ----------
    at_most, attributes, confidence, intersections, probabilities
        As in `ParityGap`.

    Examples
    --------
    >>> OpportunityGap(0.03, attributes="sex")
    OpportunityGap(0.03, attributes=['sex'])
    """

    _title = "equal opportunity gap"
    _asks = "the groups' true positive rates differ by at most {:g}"
    _among = ("positives",)


@dataclass(frozen=True, repr=False)
class OddsGap(_RateGap):
    """Bound the ranges of both the true and the false positive rates: equalized odds.

    Parameters
    ----------
    at_most, attributes, confidence, intersections, probabilities
        As in `ParityGap`.

    Examples
    --------
    >>> OddsGap(0.05)
    OddsGap(0.05)
    """

    _title = "equalized odds gap"
    _asks = "the groups' true, and false, positive rates differ by at most {:g}"
    _among = ("positives", "negatives")


def _as_names(given: Any) -> tuple[str, ...]:
    names = given if np.iterable(given) and not isinstance(given, str) else [given]
    return tuple(dict.fromkeys(map(str, names)))


def _is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high
