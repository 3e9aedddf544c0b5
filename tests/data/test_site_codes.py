"""Integers that may be codes draw a warning, wherever they would be read as a number."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from fairproj import FairRegressor, ProjectionFairRegressor
from fairproj._data.attributes import encode_attributes
from fairproj.audit import audit
from fairproj.exceptions import FairnessWarning
from fairproj.metrics import demographic_parity_gap, distribution_gap, max_abs_correlation
from tests.samples import confounded, quick

X, Y, _ = confounded(400)
X = X.drop(columns="team")
ROWS = np.arange(len(X))
SITE = pd.Series(ROWS % 20 + 1, name="site")
ADVICE = r"'site' holds the integers 1 to 20.*astype\(.category.\).*astype\(float\)"
WRAPPER = FairRegressor(Ridge(), attribute_estimator=Ridge(), cv=2, random_state=0)


@pytest.mark.parametrize(
    "call",
    [
        lambda s: WRAPPER.fit(X, Y, sensitive_features=s),
        lambda s: quick(ProjectionFairRegressor).fit(X, Y, sensitive_features=s),
        lambda s: max_abs_correlation(Y, Y, sensitive_features=s),
        lambda s: distribution_gap(Y, Y, sensitive_features=s),
        lambda s: audit(Ridge().fit(X, Y), X, Y, sensitive_features=s, n_resamples=100),
    ],
)
def test_one_warning_names_the_column_and_both_remedies(call):
    with pytest.warns(FairnessWarning, match=ADVICE) as caught:
        call(SITE)
    assert sum("holds the integers" in str(warning.message) for warning in caught) == 1


@pytest.mark.parametrize(
    "codes",
    [
        (ROWS % 3).tolist(),
        SITE.astype("uint8"),
        SITE.astype(object),
        SITE.astype("Int64").mask(ROWS == 0),
        SITE.replace({7: 8}),
        pd.DataFrame({"site": SITE, "height": X["height"]}),
    ],
)
def test_codes_in_any_form(codes):
    with pytest.warns(FairnessWarning, match="holds the integers"):
        assert set(encode_attributes(codes, allow_missing=True).kinds.values()) == {"continuous"}


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (SITE.astype("category"), "categorical"),
        (SITE.astype(float), "continuous"),
        (ROWS % 2 + 1, "binary"),
        (ROWS % 8 + 18, "continuous"),
        (ROWS % 90, "continuous"),
        (pd.Series(ROWS % 18, name="Age_at_scan"), "continuous"),
        (ROWS % 5 * 10, "continuous"),
        ([1, 2, 3, 4], "continuous"),
    ],
)
def test_what_is_plain_draws_no_warning(values, kind):
    assert list(encode_attributes(values).kinds.values()) == [kind]


def test_a_rate_metric_takes_codes_for_groups_with_no_warning():
    assert demographic_parity_gap(Y > 0, SITE == 7, sensitive_features=SITE) == 1
