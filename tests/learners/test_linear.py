"""The linear view's penalty is chosen on groups that were held out."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from fairproj import FairRegressor, ProjectionFairRegressor
from fairproj._data.folds import deal
from fairproj._data.labels import read_labels
from fairproj._learners.linear import cross_validate

pytestmark = pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")


@pytest.mark.parametrize("shape", [(300, 40), (60, 200)])
def test_the_held_out_predictions_are_scikit_learns(shape):
    rng, penalties = np.random.default_rng(0), np.array([1.0, 300])
    x, weights = rng.standard_normal(shape) + 1, rng.uniform(0.2, 1, shape[0])
    y, groups = x[:, 0] + rng.standard_normal(len(x)), np.arange(len(x)) // 3
    labels = read_labels(x, y, None, weights, groups, classes=False, gaps="keep")[1]
    found = np.empty((len(x), 2))
    for test, predicted in cross_validate(x, labels.y, labels, penalties):
        found[test] = predicted[:, :, 0]
    folds, params = (
        deal(labels, np.random.default_rng(0), 5).each,
        {"sample_weight": labels.weights},
    )
    for penalty, own in zip(penalties, found.T, strict=True):
        expected = cross_val_predict(Ridge(penalty), x, labels.y[:, 0], cv=folds, params=params)
        np.testing.assert_allclose(own, expected, atol=1e-8)


def people(n, seed):
    """Many measurements each tell a little of y, so a light penalty overfits."""
    rng = np.random.default_rng(seed)
    x, s = rng.standard_normal((n, 100)), rng.standard_normal(n)
    x[:, :20] += rng.standard_normal((n, 1))
    x[:, -10:] += s[:, None]
    return x, x[:, :20].mean(1) + rng.standard_normal(n), s


@pytest.mark.parametrize(
    "model",
    [
        FairRegressor(cv=2, attribute_estimator=DummyRegressor(), random_state=0),
        ProjectionFairRegressor(max_epochs=5, random_state=0),
    ],
    ids=["wrapper", "network"],
)
def test_a_second_visit_does_not_make_the_model_worse(model):
    (x, y, s), (x_new, y_new, _) = people(120, 0), people(3000, 1)
    once = model.fit(x, y, sensitive_features=s).score(x_new, y_new)
    person = np.tile(np.arange(120), 2)
    twice = x[person] + np.random.default_rng(2).normal(0, 0.1, (240, 100)), y[person]
    grouped, leaky = (
        model.fit(*twice, sensitive_features=s[person], groups=groups).score(x_new, y_new)
        for groups in (person, None)
    )
    assert leaky + 0.15 < once - 0.05 < grouped
    assert once > 0.3
