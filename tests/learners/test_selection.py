"""The one test of whether a learner is worth keeping."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.stats import ttest_rel

from fairproj._data.labels import read_labels
from fairproj._data.moments import is_lower
from fairproj._learners import HeldOut, Learner
from fairproj._learners.selection import keep_useful

N = 2000
X, NOISE, OTHER = np.random.default_rng(0).standard_normal((3, N, 1))
LABELS = read_labels(X, (X + X**2 + NOISE)[:, 0], None, None, None, classes=False, gaps="keep")[1]
FIFTH = np.where(np.arange(N)[:, None] % 5, np.nan, 1)  # what a costly network holds out


@dataclass(frozen=True, eq=False)
class Given(Learner):
    label: str
    is_optional: bool = True

    fit = predict = None


def kept(linear=X, **optional):
    outputs = {Given("linear", False): linear} | {Given(k): own for k, own in optional.items()}
    return [learner.label for learner in keep_useful(HeldOut(None, LABELS, outputs)).outputs]


def test_only_what_adds_to_the_linear_view_is_kept():
    assert kept(noise=OTHER, again=2 * X, square=X**2) == ["linear", "square"]


def test_a_learner_that_costs_rows_must_beat_the_cheaper_ones():
    rough = X**2 + 2 * OTHER
    assert kept(cheap=rough, costly=X**2 * FIFTH) == ["linear", "cheap", "costly"]
    assert kept(cheap=X**2, costly=rough * FIFTH) == ["linear", "cheap"]
    assert kept(costly=rough * FIFTH) == ["linear", "costly"]


def test_something_is_always_left_to_predict():
    assert kept(X[:, :0], first=OTHER, second=OTHER[::-1]) == ["linear", "first"]


@pytest.mark.parametrize("seed", range(20))
def test_the_comparison_is_a_paired_t_test_on_the_groups(seed):
    rng, person = np.random.default_rng(seed), np.arange(120) // 4
    errors, others = rng.normal([[0], [0.5]], 1, (2, 30))
    expected = ttest_rel(errors, others, alternative="less").pvalue < 0.025
    assert is_lower(errors[person], others[person], np.ones(120), person) == expected
