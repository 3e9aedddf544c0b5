import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score

from fairproj.exceptions import FairnessWarning
from fairproj.metrics import (
    demographic_parity_gap,
    equal_opportunity_gap,
    equalized_accuracy_score,
    equalized_odds_gap,
    max_abs_correlation,
    prediction_correlations,
)

ERROR_METRICS = [equal_opportunity_gap, equalized_odds_gap, equalized_accuracy_score]
GAPS = [equal_opportunity_gap, equalized_odds_gap, demographic_parity_gap]
RATE_METRICS = [*ERROR_METRICS, demographic_parity_gap]
METRICS = [*RATE_METRICS, max_abs_correlation]
quick = settings(derandomize=True, max_examples=10, deadline=None, database=None)


def biased(seed=0, n_classes=2, n=600):
    """Labels, predictions that lean to class 1 in the later groups, and three groups."""
    rng = np.random.default_rng(seed)
    y, s = rng.integers(n_classes, size=n), rng.integers(3, size=n).astype(float)
    noisy = np.where(rng.random(n) < 0.7, y, rng.integers(n_classes, size=n))
    return y, np.where(rng.random(n) < 0.2 * s, 1, noisy), s


def test_evaluation_does_not_import_torch():
    code = "import sys, fairproj.metrics, fairproj.model_selection; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (demographic_parity_gap, fairlearn.demographic_parity_difference),
        (equal_opportunity_gap, fairlearn.equal_opportunity_difference),
        (equalized_odds_gap, partial(fairlearn.equalized_odds_difference, agg="mean")),
        (partial(equalized_odds_gap, agg="worst_case"), fairlearn.equalized_odds_difference),
    ],
)
@pytest.mark.parametrize("columns", [["race"], ["race", "sex"]])
def test_gaps_agree_with_fairlearn(ours, theirs, columns):
    y, predicted, race = biased()
    s = pd.DataFrame({"race": race, "sex": ["F", "M"] * 300})[columns]
    expected = theirs(y, predicted, sensitive_features=s)
    assert ours(y, predicted, sensitive_features=s) == pytest.approx(expected)


# From the FD-VAE paper's tables, in percent: each group's true positive and true negative rate,
# then the equal opportunity, equalized odds and equalized accuracy printed beside them.
@pytest.mark.parametrize(
    ("rates", "printed"),
    [
        ((54.3, 81.5, 77.8, 47.5), (27.2, 28.7, 65.3)),
        ((59.7, 80.4, 72.8, 46.6), (20.7, 23.4, 64.9)),
        ((53.9, 68.9, 66.1, 47.9), (15.0, 16.6, 59.2)),
        ((66.2, 67.6, 64.4, 55.8), (1.3, 4.9, 63.5)),
        ((71.7, 65.0, 58.8, 61.3), (6.7, 4.6, 64.2)),
        ((76.5, 72.7, 55.0, 55.2), (3.7, 1.9, 64.8)),
        ((72.1, 59.4, 48.7, 60.2), (12.7, 12.1, 60.1)),
        ((65.8, 63.5, 56.0, 56.0), (2.3, 1.1, 60.3)),
        ((47.9, 45.8, 63.3, 59.4), (2.0, 2.9, 54.1)),
    ],
)
def test_the_papers_tables_are_reproduced(rates, printed):
    y, s = np.repeat([1, 1, 0, 0], 1000), np.repeat([1, 0, 1, 0], 1000)
    correct = np.concatenate([np.arange(1000) < round(10 * rate) for rate in rates])
    predicted = np.where(correct, y, 1 - y)
    found = [100 * metric(y, predicted, sensitive_features=s) for metric in ERROR_METRICS]
    assert found == pytest.approx(printed, abs=0.1001)  # The printed rates are rounded.


@quick
@given(seed=st.integers(0, 1000), names=st.permutations(["x", "y", "z"]))
@pytest.mark.parametrize("metric", METRICS)
def test_row_order_and_group_names_do_not_matter(metric, seed, names):
    y, predicted, s = biased(seed)
    order = np.random.default_rng(seed).permutation(len(y))
    renamed = metric(
        y[order], predicted[order], sensitive_features=np.take(names, s[order].astype(int))
    )
    assert renamed == pytest.approx(metric(y, predicted, sensitive_features=pd.Categorical(s)))


@quick
@given(scale=st.sampled_from([1e-200, 1e-9, -3.0, 1e200]), shift=st.floats(-1e6, 1e6))
def test_correlation_ignores_units(scale, shift):
    _, predicted, s = biased()
    found = max_abs_correlation(None, scale * (predicted + shift), sensitive_features=s)
    assert found == pytest.approx(np.corrcoef(predicted, s)[0, 1])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1, 1], [1.0, 2.0]])
@pytest.mark.parametrize("container", [list, np.array, pd.array, pd.Categorical, pd.DataFrame])
def test_any_two_labels_score_like_zero_and_one(metric, labels, container):
    y, predicted, s = biased()
    recoded = [container(np.take(labels, codes).tolist()) for codes in (y, predicted)]
    expected = metric(y, predicted, sensitive_features=s)
    assert metric(*recoded, sensitive_features=s) == pytest.approx(expected)


def test_booleans_match_integers_and_floats():
    y, predicted, s = biased()
    found = equal_opportunity_gap(y.astype(float), predicted == 1, sensitive_features=s)
    assert found == equal_opportunity_gap(y, predicted, sensitive_features=s)


def test_pos_label_chooses_the_class():
    gap = partial(equal_opportunity_gap, list("nynyny"), list("nyyyny"))
    assert gap(sensitive_features=list("aabbbb")) == 0
    assert gap(sensitive_features=list("aabbbb"), pos_label="n") == 0.5
    with pytest.raises(ValueError, match=r"pos_label=1 is not a label.*'n', 'y'"):
        gap(sensitive_features=list("aabbbb"), pos_label=1)


@pytest.mark.parametrize("metric", GAPS)
def test_a_multiclass_gap_is_the_worst_class_against_the_rest(metric):
    y, predicted, s = biased(n_classes=3)
    each = [metric(y == c, predicted == c, sensitive_features=s) for c in range(3)]
    assert metric(y, predicted, sensitive_features=s) == max(each)
    assert [metric(y, predicted, sensitive_features=s, pos_label=c) for c in range(3)] == each


@pytest.mark.parametrize("n_classes", [2, 3])
def test_equalized_accuracy_is_the_mean_balanced_accuracy_of_the_groups(n_classes):
    y, predicted, s = biased(n_classes=n_classes)
    expected = np.mean([balanced_accuracy_score(y[s == g], predicted[s == g]) for g in range(3)])
    assert equalized_accuracy_score(y, predicted, sensitive_features=s) == pytest.approx(expected)


def test_demographic_parity_needs_no_true_labels():
    assert demographic_parity_gap(None, [1, 1, 1, 0], sensitive_features=list("aabb")) == 0.5


@pytest.mark.parametrize("metric", RATE_METRICS)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_pred": [0.1, 0.2, 0.8, 0.9]}, "max_abs_correlation"),
        ({"y_pred": [[0.2, 0.8]] * 4}, "2 columns.*max_abs_correlation"),
        ({"y_pred": ["no", "yes", "no", "yes"]}, "cannot be matched"),
        ({"y_pred": ["0", "1", "0", "1"]}, "cannot be matched"),
        ({"y_true": [-1, 1, -1, 1]}, "cannot be matched"),
        ({"y_true": [0, 1, None, 1]}, "y_true is missing in 1 of 4"),
        ({"y_pred": [0, 1]}, "inconsistent numbers of samples"),
        ({"sensitive_features": pd.Series([0.1, 0.2, 0.3, 0.4], name="bmi")}, "'bmi' is contin"),
        ({"sensitive_features": pd.Series(["F"] * 4, name="sex")}, r"one group \(sex='F'\)"),
    ],
)
def test_rate_metrics_refuse_bad_input(metric, change, message):
    good = {"y_true": [0, 1, 0, 1], "y_pred": [0, 1, 1, 1], "sensitive_features": list("aabb")}
    with pytest.raises(ValueError, match=message):
        metric(**good | change)


def test_whole_numbers_that_mostly_differ_are_not_classes():
    with pytest.raises(ValueError, match="max_abs_correlation"):
        demographic_parity_gap(None, np.arange(40), sensitive_features=np.arange(40) < 20)


def test_an_unknown_aggregate_is_refused():
    with pytest.raises(ValueError, match="worst_case"):
        equalized_odds_gap([0, 1], [0, 1], sensitive_features=[0, 1], agg="max")


def test_at_most_twenty_whole_numbers_are_groups():
    y, rows = np.ones(420), np.arange(420)
    assert demographic_parity_gap(y, rows % 20 == 0, sensitive_features=rows % 20) == 1
    assert demographic_parity_gap(y, y, sensitive_features=pd.Categorical(rows % 21)) == 0
    with pytest.raises(ValueError, match=r"continuous \(21 distinct"):
        demographic_parity_gap(y, y, sensitive_features=rows % 21)


@pytest.mark.parametrize("metric", ERROR_METRICS)
def test_a_group_without_positives_gives_nan_and_a_warning(metric):
    s = pd.Series(list("MMFFF"), name="sex")
    with pytest.warns(FairnessWarning, match=r"y_true == 1 .* sex='F' \(0 of 3 rows\)"):
        assert np.isnan(metric([0, 1, 0, 0, 0], [0, 1, 0, 1, 0], sensitive_features=s))


@pytest.mark.parametrize("label", [0, -1, False, "no"])
def test_rows_with_only_negatives_do_not_give_a_gap_of_zero(label):
    y = [label] * 4
    with pytest.warns(FairnessWarning, match="NaN"):
        assert np.isnan(equal_opportunity_gap(y, y, sensitive_features=list("aabb")))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_missing_attributes_are_refused(metric, container):
    with pytest.raises(ValueError, match="'s0' is missing in 1 of 3 rows"):
        metric([0, 1, 1], [0, 1, 1], sensitive_features=container(["a", "b", np.nan]))


@pytest.mark.parametrize("metric", METRICS)
def test_a_shuffled_series_is_refused(metric):
    y, predicted, s = map(pd.Series, biased())
    with pytest.raises(ValueError, match="indexes of y_true and sensitive_features disagree"):
        metric(y, predicted, sensitive_features=s.sample(frac=1, random_state=0))


def test_correlations_are_signed_and_named():
    y, predicted, race = biased()
    s = pd.DataFrame({"age": 50 - 3 * race - y, "race": np.take(list("ABC"), race.astype(int))})
    expected = pd.get_dummies(s, prefix_sep="=").corrwith(pd.Series(predicted))
    found = prediction_correlations(y, predicted, sensitive_features=s)
    assert found.to_dict() == pytest.approx(expected.to_dict())
    assert max_abs_correlation(y, predicted, sensitive_features=s) == -found["age"]


def test_of_two_probabilities_the_later_class_is_reported():
    y, predicted, s = biased()
    p = 0.2 + 0.5 * predicted
    pd.testing.assert_series_equal(
        prediction_correlations(y, np.c_[1 - p, p], sensitive_features=s),
        prediction_correlations(y, p, sensitive_features=s),
    )


def test_each_of_several_classes_has_its_own_correlation():
    y, predicted, s = biased(n_classes=3)
    expected = [np.corrcoef(predicted == c, s)[0, 1] for c in range(3)]
    labelled = prediction_correlations(y, np.take(list("abc"), predicted), sensitive_features=s)
    scored = prediction_correlations(y, np.eye(3)[predicted], sensitive_features=s)
    assert labelled.index.tolist() == [("a", "s0"), ("b", "s0"), ("c", "s0")]
    assert labelled.tolist() == scored.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    "y_pred",
    [
        [0.1] * 4,
        ["yes"] * 4,
        [0.3, 0.3, 0.1 + 0.2, 0.1 + 0.2],
        [0, 0, 1e-17, 1e-17],
        np.float32([0.3, 0.3, 0.3000001, 0.3000001]),
    ],
)
def test_a_prediction_that_is_constant_up_to_rounding_has_no_correlation(y_pred):
    assert max_abs_correlation([-1, 1, -1, 1], y_pred, sensitive_features=[0, 0, 1, 1]) == 0


def test_a_constant_attribute_has_no_correlation_and_warns():
    with pytest.warns(FairnessWarning, match="'s0' is constant"):
        assert max_abs_correlation(None, [1, 2, 3], sensitive_features=[0.1] * 3) == 0


@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
def test_correlation_refuses_predictions_that_are_not_finite(bad):
    with pytest.raises(ValueError, match="missing or infinite in 1 of 3"):
        max_abs_correlation(None, [1, 2, bad], sensitive_features=[0, 1, 1])


@quick
@given(seed=st.integers(0, 1000), n_classes=st.integers(2, 3))
@pytest.mark.parametrize("metric", METRICS)
def test_whole_weights_are_repeated_rows(metric, seed, n_classes):
    y, predicted, s = biased(seed, n_classes)
    weights = np.random.default_rng(seed).integers(4, size=len(y)) * (1 + (y == predicted))
    rows = np.repeat(np.arange(len(y)), weights)
    found = metric(y, predicted, sensitive_features=s, sample_weight=weights)
    assert found == pytest.approx(metric(y[rows], predicted[rows], sensitive_features=s[rows]))
    assert found != metric(y, predicted, sensitive_features=s)


@pytest.mark.parametrize("metric", [*METRICS, prediction_correlations])
@pytest.mark.parametrize("row", [(2, 2, "c"), (None, np.inf, None), (0, 0.5, "A")])
def test_a_weightless_row_adds_no_class_group_or_error(metric, row):
    y, predicted, s = biased()
    s = np.where(s == 2, "b", "a")
    y_more, predicted_more, s_more = (
        [*a.tolist(), v] for a, v in zip((y, predicted, s), row, strict=True)
    )
    found = metric(y_more, predicted_more, sensitive_features=s_more, sample_weight=[1] * 600 + [0])
    assert np.ravel(found) == pytest.approx(np.ravel(metric(y, predicted, sensitive_features=s)))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", [1e-307, 1e307])
def test_only_the_ratios_of_weights_matter(metric, scale):
    y, predicted, s = biased()
    weighted = partial(metric, y, predicted, sensitive_features=s)
    assert weighted(sample_weight=scale * (1 + y)) == pytest.approx(weighted(sample_weight=1 + y))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, 1], r"shape \(3,\), but there are 4 rows"),
        (np.ones((4, 1)), r"shape \(4, 1\)"),
        (2.0, r"shape \(\)"),
        ([1, None, np.nan, np.inf], "NaN or infinite in 3 of 4"),
        ([1, 1, 1, -1], "Negative values in sample_weight: 1 of 4"),
        ([0, 0, 0, 0], "Every weight in sample_weight is zero"),
        (list("1234"), "must hold numbers"),
        (pd.Series([1, 2, 3, 4])[::-1], "indexes of y_true and sample_weight disagree"),
    ],
)
def test_bad_weights_are_refused(metric, weights, message):
    y = pd.Series([0, 1, 0, 1])
    with pytest.raises(ValueError, match=message):
        metric(y, y, sensitive_features=list("aabb"), sample_weight=weights)
