"""Tables that reach predict otherwise than they reached fit."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from fairproj import FairRegressor, FairTransformer, ProjectionFairRegressor
from fairproj._data.columns import read_levels
from fairproj._data.table import Encoding
from fairproj.exceptions import FairnessWarning
from fairproj.inputs import Mesh
from fairproj.limits import Correlation, Leakage
from tests.samples import confounded, quick

X, Y, S = confounded(240)
MONTH = np.arange(240) % 12 + 1
CODED = X.assign(month=pd.Categorical([f"{month:02}" for month in MONTH]))
LOOSE = {"limits": Correlation(0.9), "random_state": 0}


def through_csv(frame):
    return pd.read_csv(StringIO(frame.to_csv(index=False)))


def learned(values):
    return Encoding.learn(pd.DataFrame({"c": values}), np.empty((len(values), 0)))[0]


@pytest.mark.parametrize(
    "model", [quick(ProjectionFairRegressor, **LOOSE), FairRegressor(cv=2, **LOOSE)]
)
def test_codes_with_leading_zeros_survive_a_csv_file(model):
    model.fit(CODED, Y + 5 * MONTH, sensitive_features=S)
    assert_allclose(model.predict(through_csv(CODED)), model.predict(CODED))
    with pytest.warns(FairnessWarning, match="None of the levels in column 'team'"):
        model.predict(CODED.assign(team=X["team"].str[0]))


@pytest.mark.parametrize(
    ("levels", "values", "positions"),
    [
        (["01", "02", None], [2.0, np.nan, 1.0, 3.0], [1, 2, 0, -1]),
        ([1, 2], ["02", "+1", "1.0", "x"], [1, 0, 0, -1]),
        (["0.50", "1e3", "-07"], [-7, 0.5, 1000], [2, 0, 1]),
        (["01", "001"], [1], [-1]),
        (["1.1"], ["1.10"], [-1]),
        (["09007199254740993"], [9007199254740992, 9007199254740993], [-1, 0]),
    ],
)
def test_a_number_is_the_one_level_that_spells_it(levels, values, positions):
    assert read_levels(pd.Series(values), levels).tolist() == positions


def test_only_a_column_that_is_plainly_recoded_warns():
    encoding = learned(["None", "Mild", "Severe"] * 9)
    for values in (["x", "y", "z"], ["other"] * 50, ["other"] * 50 + ["Mild"]):
        encoding.parse(pd.DataFrame({"c": values}))
    learned(["a", "b"] * 9).parse(pd.DataFrame({"c": [None] * 50}))
    with pytest.warns(FairnessWarning, match="None of the levels.*holds 0, 1"):
        encoding.parse(pd.DataFrame({"c": [0, 1, None] * 9}, dtype="Int64"))
    with pytest.warns(FairnessWarning, match="level 'None'.*keep_default_na"):
        encoding.parse(through_csv(pd.DataFrame({"c": ["None", "Mild"]})))


@pytest.mark.parametrize("refit", [False, True])
def test_a_wrapped_model_that_gets_numbers_for_text_warns(refit):
    as_text = FunctionTransformer(lambda frame: frame.astype(str))
    steps = make_pipeline(as_text, OneHotEncoder(handle_unknown="ignore"))
    own = make_pipeline(make_column_transformer((steps, ["month"])), Ridge())
    model = FairRegressor(own, refit=refit, cv=2, **LOOSE)
    model.fit(CODED, Y + 5 * MONTH, sensitive_features=S).predict(CODED.astype({"month": str}))
    with pytest.warns(FairnessWarning, match="'month' holds values such as 1.*another type"):
        model.predict(through_csv(CODED)[:1])


@pytest.mark.parametrize(
    "model",
    [
        FairRegressor(Ridge(), cv=2, **LOOSE),
        FairRegressor(Ridge(), cv=2, refit=True, **LOOSE),
        quick(ProjectionFairRegressor, **LOOSE),
        quick(ProjectionFairRegressor, inputs=Mesh(None), **LOOSE),
        quick(FairTransformer, limits=Leakage(0.9)),
    ],
)
def test_an_array_that_still_has_the_attributes_names_sensitive_columns(model):
    frame = X[["test", "tenure", "noise"]].join(S["age"])
    model.set_params(sensitive_columns=["age"]).fit(frame, Y)
    run = getattr(model, "predict", None) or model.transform
    for rows in (frame.to_numpy(), frame.to_numpy().tolist(), pd.DataFrame(frame.to_numpy())):
        with pytest.raises(ValueError, match=r"X has 4 features.*sensitive_columns \('age'\)"):
            run(rows)
