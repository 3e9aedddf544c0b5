"""Rows that a model has trained on never pass for new, and new ones never for those."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

from fairproj import FairRegressor, ProjectionFairRegressor
from fairproj.exceptions import FairnessWarning
from tests.samples import confounded, quick

X, Y, S = confounded(4000)
FEATURES = X.drop(columns="team")
OLD, NEW = np.arange(1000), np.arange(1000, 4000)
MODELS = {
    "wrapper": FairRegressor(Ridge(), attribute_estimator=Ridge(), random_state=0),
    "network": quick(ProjectionFairRegressor),
}


def rows_of(x, rows):
    return {"X": x.iloc[rows], "y": Y.iloc[rows], "sensitive_features": S.iloc[rows]}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]


@pytest.mark.filterwarnings("ignore:.* is not met")
@pytest.mark.parametrize("rows", [OLD[1:], OLD[:100], OLD[::-1], np.r_[OLD, NEW], np.r_[500:1500]])
def test_any_part_of_the_training_rows_is_noticed(model, rows):
    saved = pickle.loads(pickle.dumps(model.fit(**rows_of(FEATURES, OLD))))
    with pytest.warns(FairnessWarning, match="rows that the model was trained on"):
        again = saved.reproject(**rows_of(FEATURES, rows), max_correlation=0.1)
    assert not again.limits_["met"].any()


@pytest.mark.filterwarnings("ignore:The predictions still depend", "ignore:About .* are copies")
@pytest.mark.parametrize("step", [1e-4, 0.1, 0.5, 2])
def test_new_rows_pass_even_where_coarse_columns_repeat(model, step):
    x = (FEATURES[["test", "tenure"]] / step).round().assign(tall=pd.Series(X["height"] > 171) * 1)
    model.fit(**rows_of(x, OLD))
    for rows in (NEW, NEW[:200]):
        assert model.reproject(**rows_of(x, rows), max_correlation=0.1).limits_["met"].all()


@pytest.mark.filterwarnings("ignore:.* is not met")
def test_a_part_of_rows_that_repeat_within_groups_is_noticed(model):
    twice = np.repeat(OLD, 2)
    model.fit(**rows_of(FEATURES, twice), groups=twice)
    with pytest.warns(FairnessWarning, match="rows that the model was trained on"):
        model.reproject(**rows_of(FEATURES, twice[:1800]), groups=twice[:1800], max_correlation=0.1)


def test_rounded_training_rows_are_still_solved_on_out_of_fold(model):
    numbers = FEATURES.select_dtypes("number").dropna(axis=1)
    x = (numbers - numbers.mean()) / numbers.std()
    model.fit(**rows_of(x, OLD))
    exact, rounded = (model.reproject(**rows_of(a, OLD), limits=[]) for a in (x, x.round(4)))
    np.testing.assert_allclose(rounded.predict(x), exact.predict(x), atol=2e-3 * Y.std())


@pytest.mark.filterwarnings("ignore:.* is not met", "ignore:The predictions still depend")
@pytest.mark.parametrize(
    "trees", [DecisionTreeRegressor(), ExtraTreesRegressor(10), RandomForestRegressor(20)]
)
def test_a_model_that_memorises_gives_altered_training_rows_away(trees):
    x = FEATURES.select_dtypes("number").dropna(axis=1)
    model = FairRegressor(trees, attribute_estimator=Ridge(), random_state=0).fit(**rows_of(x, OLD))
    assert model.reproject(**rows_of(x, NEW), max_correlation=0.1).limits_["met"].all()
    with pytest.warns(FairnessWarning, match="rows that the model was trained on"):
        again = model.reproject(**rows_of(x.round(2), OLD[:900]), max_correlation=0.1)
    assert not again.limits_["met"].any()


@pytest.mark.filterwarnings("ignore:The predictions still depend")
def test_a_model_that_is_exact_is_not_suspected():
    x, s = np.hsplit(np.random.default_rng(0).standard_normal((2000, 4)), [3])
    model = FairRegressor(LinearRegression(), attribute_estimator=Ridge(), random_state=0)
    model.set_params(limits=[]).fit(x[:500], x[:500].sum(1), sensitive_features=s[:500])
    again = model.reproject(x[500:], x[500:].sum(1), sensitive_features=s[500:], max_correlation=1)
    assert again.limits_["met"].all()
