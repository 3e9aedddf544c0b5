"""Rows that a model has trained on never pass for new, and new ones never for those."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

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
