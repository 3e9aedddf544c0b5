"""What the solves share whose outputs are not affine, and have limits on their correlations."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from fairproj._checks.correlation import CorrelationCheck
from fairproj._data.moments import standardise
from fairproj._limits.basis import Basis
from fairproj._limits.optimise import Evaluation, minimise
from fairproj._limits.rule import Rule

Aims = dict[CorrelationCheck, np.ndarray]  # the bound on the correlation with each column

_MARGIN_ROUNDS, _CUSHION = 5, 0.02
_SLACK = 1e-6  # in a correlation
# The reach and the steps of each search. Where the limits lie beyond its reach SLSQP flounders, so
# the first only sets a course.
_PATIENT = 60
_SEARCHES = ((0.5, 3), (2, _PATIENT), (8, _PATIENT))


def with_margins(
    basis: Basis, checks: Sequence[CorrelationCheck], solve: Callable[[Aims], Rule | None]
) -> Rule | None:
    """Return the rule that `solve` finds within each check's aim, if it finds one."""
    # Every class has the same checks, which take the tightest of their aims.
    first = [check for check in checks if check.output == checks[0].output]
    classes, free = sorted({c.output for c in checks}), basis.outputs(basis.estimates.free)

    def aims_for(outputs: np.ndarray) -> list[np.ndarray]:
        return [np.min([check.aims(outputs[:, k]) for k in classes], axis=0) for check in first]

    allowances, aims = [check.allowance(free[:, check.output]) for check in first], aims_for(free)
    # A margin follows the outputs, so it is measured again on each solution.
    for index in range(_MARGIN_ROUNDS):
        rule = solve(dict(zip(first, map(np.add, aims, allowances), strict=True)))
        if rule is None or not any(check.has_margin for check in first):
            break
        needed = aims_for(basis.outputs(rule))
        if index and (np.concatenate(aims) <= np.concatenate(needed)).all():
            break
        aims = [
            np.minimum(old if index else 1, own * (1 - _CUSHION * check.has_margin))
            for check, old, own in zip(first, aims, needed, strict=True)
        ]
    return rule


def search(evaluate: Callable[[np.ndarray], Evaluation], theta: np.ndarray) -> np.ndarray:
    for reach, steps in _SEARCHES:
        start = theta
        theta = minimise(evaluate, start, reach=reach, steps=steps, tolerance=1e-9, penalty=1e3)
        if steps == _PATIENT and np.abs(theta - start).max() < 0.99 * reach:
            break
    return theta


def is_within(aims: Aims, output: np.ndarray) -> bool:
    return all((np.abs(c.correlations(output)) <= aim + _SLACK).all() for c, aim in aims.items())


def rooms(aims: Aims, output: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the room under each constraint, and its slopes, from those of each row's output.

    It sets the covariance against limit × spread. Their ratio would flatten out as they grow.
    """
    room, room_slopes = [], []
    for check, aim in aims.items():
        z = standardise(check.residual(output[:, None]), check.weights)[:, 0]
        moments, bound = np.vstack([z * check.weights, check.contrasts.T]), aim + _SLACK / 2
        value, moved = moments @ output, moments @ slopes
        for sign in (1, -1):
            room.append(bound * value[0] - sign * value[1:])
            room_slopes.append(np.outer(bound, moved[0]) - sign * moved[1:])
    return np.concatenate(room), np.vstack(room_slopes)
