"""Rows unlike the training rows buy nothing from us, and reach a user's model as they are."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, csr_matrix
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairproj import (
    FairClassifier,
    FairRegressor,
    ProjectionFairClassifier,
    ProjectionFairRegressor,
)
from fairproj._data.ranges import learn_fences, learn_sparse_fences
from fairproj.exceptions import FairnessWarning
from fairproj.limits import Correlation, ImpactRatio
from fairproj.metrics import max_abs_correlation
from tests.record import SAVED, study
from tests.samples import confounded, quick
from tests.shared import SHARED, needs_shared

FRAME, Y, S = confounded(500)
X, HIGH = FRAME.drop(columns="team"), Y.median() < Y
LINEAR = {"attribute_estimator": Ridge(), "cv": 2, "random_state": 0}
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())
REGRESSORS = [
    quick(ProjectionFairRegressor),
    FairRegressor(cv=2, random_state=0),
    FairRegressor(make_pipeline(StandardScaler(), Ridge()), **LINEAR),
]
CLASSIFIERS = [
    quick(ProjectionFairClassifier),
    FairClassifier(cv=2, random_state=0),
]


def fitted(model, x, y, **more):
    return clone(model).fit(x, y, sensitive_features=S["sex"], **more)


def by_folds(model, x):
    return np.mean([each.predict(x) for each in model.estimators_], axis=0)


def far(name):
    return pytest.warns(FairnessWarning, match=f"{name}.* far outside the range of the training")


def unguarded(model):
    """Return the model as it would be had it been saved before it had fences."""
    model = pickle.loads(pickle.dumps(model))
    if hasattr(model, "inputs_"):
        del model.inputs_._fences
    else:
        saved = model._view.save()
        del saved["encoding"]["fences"], saved["encoding"]["units"], saved["sparse"], saved["fills"]
        model._view = model._view.load(saved)
    return model


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_a_placeholder_buys_no_more_than_a_gap(model):
    model = pickle.loads(pickle.dumps(fitted(model, X, HIGH)))
    rejected = X[~model.predict(X)]
    usual = model.predict_proba(rejected.assign(test=np.nan))
    for placeholder in (999, -999, 1e300):
        with far("'test'"):
            np.testing.assert_allclose(
                model.predict_proba(rejected.assign(test=placeholder)), usual
            )
    assert unguarded(model).predict(rejected.assign(test=999)).mean() > 0.9


@pytest.mark.parametrize("model", REGRESSORS[:2])
def test_a_near_constant_column(model):
    model = fitted(model, X.assign(noise=1e-9 * X["noise"]), Y)
    with far("'noise'"):
        assert model.score(X.assign(noise=0.02), Y) > 0.3
    assert unguarded(model).score(X.assign(noise=0.02), Y) < -10


@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist, csr_matrix])
@pytest.mark.parametrize("dtype", [int, np.float32])
def test_a_far_cell_moves_the_users_model_and_nothing_that_is_added_to_it(container, dtype):
    x = (10 * X).to_numpy(dtype)
    model, odd = fitted(FairRegressor(Ridge(), **LINEAR), container(x), Y), x[:4].copy()
    odd[2, 0] = 9999
    given = container(odd)
    with pytest.warns(FairnessWarning, match=r"Column 0 .* in 1 row\(s\), first in row 2"):
        predicted = model.predict(given)
    np.testing.assert_array_equal(csr_matrix(given).toarray(), odd)
    own, odd[2, 0] = by_folds(model, given), x[:, 0].mean()
    usual = model.predict(container(odd)) / by_folds(model, container(odd))
    assert own[2] > 1000
    np.testing.assert_allclose(predicted / own, usual, atol=0.01)


def test_a_line_goes_on_beyond_its_training_range():
    x, s = np.linspace(0, 10, 200)[:, None], np.arange(200) % 2
    model = FairRegressor(LinearRegression(), limits=Correlation(0.5), **LINEAR)
    with far("Column 0"):
        predicted = model.fit(x, x[:, 0] + 1, sensitive_features=s).predict([[15.1], [-30]])
    np.testing.assert_allclose(predicted, [16.1, -29])


def test_a_far_value_buys_no_approval_that_the_users_model_refuses():
    model = fitted(FairClassifier(LOGISTIC, limits=ImpactRatio(0.8), **LINEAR), X, HIGH)
    with far("'test'"):
        low, high = (model.predict(X.assign(test=value)) for value in (-999, 999))
    assert (low.mean(), high.mean()) == (0, 1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_model_saved_before_it_kept_far_values_still_gets_the_mean():
    model, _ = pickle.loads((SAVED / "3/FairRegressor-numbers.pkl").read_bytes())
    x = study()[0]["numbers"]
    with far("'test'"):
        predicted = model.predict(x.assign(test=999))
    np.testing.assert_allclose(predicted, model.predict(x.assign(test=x["test"].mean())))


@pytest.mark.filterwarnings("ignore:.*far outside", "ignore:.*is not met", "ignore:The limits")
def test_rows_with_far_values_cannot_show_a_limit_for_a_model_that_follows_them():
    x, y, s = confounded(500, seed=1)
    x = x[X.columns].assign(test=x["test"].mask((x.index < 60) & (s["sex"] == s["sex"][0]), 99))
    model = fitted(REGRESSORS[2], X, Y).reproject(
        x, y, sensitive_features=s["sex"], limits=Correlation(0.01)
    )
    assert max_abs_correlation(y, model.predict(x), sensitive_features=s["sex"]) > 0.2
    assert not model.limits_["met"][0]
    assert "far values" in model.limits_["note"][0]


@pytest.mark.parametrize("container", [pd.DataFrame, np.array, csr_matrix])
def test_a_refitted_model_warns_too(container):
    model = FairRegressor(Ridge(), limits=[], refit=True, cv=2)
    model, odd = fitted(model, container(X), Y), container(X.assign(test=999))
    with far("Column (0|'test')"):
        np.testing.assert_array_equal(model.predict(odd), model.estimator_.predict(odd))


@pytest.mark.parametrize("model", REGRESSORS[:2])
def test_a_zero_that_a_sparse_matrix_does_not_store_can_be_far(model):
    model = fitted(model, csr_matrix(X), Y)
    with far("Column 2"):
        predicted = model.predict(csr_matrix(X.assign(height=0)))
    usual = model.predict(csr_matrix(X.assign(height=X["height"].mean())))
    np.testing.assert_allclose(predicted, usual, atol=5)


def test_a_word_may_be_as_frequent_as_any_other_was():
    counts = csr_array(np.eye(100, 2) * [1, 30] + np.eye(100, 2, -50))
    assert learn_sparse_fences(counts)[1, 0] > 30 > learn_fences(counts.toarray())[1, 0]


def test_a_far_value_is_a_gap_where_the_training_had_gaps():
    model = fitted(REGRESSORS[0], X.assign(test=X["test"].mask(HIGH & (X.index % 2 == 0))), Y)
    with far("'test'"):
        np.testing.assert_array_equal(*(model.predict(X.assign(test=v)) for v in (999, np.nan)))


def test_the_fences_are_wider_where_few_rows_make_the_range():
    ages, rare = np.linspace(20, 80, 400), np.arange(400) < 4
    expected = [[-10, -2, -np.inf, -np.inf], [110, 3, np.inf, np.inf]]
    np.testing.assert_allclose(learn_fences(np.c_[ages, rare, 0 * ages, np.nan * ages]), expected)


@pytest.mark.parametrize("model", REGRESSORS[::2])
def test_a_stray_training_row_is_named(model):
    y, x = Y.mask(Y.index == 17, 1000 * Y.std()), X.assign(test=X["test"].mask(X.index == 40, 999))
    named = [f"p{row}" for row in X.index]
    with pytest.warns(FairnessWarning) as caught:
        clone(model).fit(x.set_axis(named), y.set_axis(named), sensitive_features=S.to_numpy())
    assert "row 'p17' of y" in str(caught[0].message)
    assert any("row 'p40' of column 'test'" in str(warning.message) for warning in caught)
    with pytest.warns(FairnessWarning) as caught:
        fitted(model, x.to_numpy(), y.to_numpy(), sample_weight=X.index > 9)
    assert "row 17 of y" in str(caught[0].message)
    assert any("row 40 of column 0" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("column", "warns"),
    [
        (np.random.default_rng(0).standard_cauchy(500), True),
        (np.where(X.index < 4, -999, X["noise"]), True),
        (np.random.default_rng(0).exponential(size=500), False),
        (X.index == 3, False),
    ],
)
def test_only_a_tail_that_takes_over_a_column_warns(column, warns, recwarn):
    fitted(REGRESSORS[2], X.assign(odd=column * 1.0), Y)
    assert any("of column 'odd'" in str(warning.message) for warning in recwarn) == warns


@needs_shared
@pytest.mark.parametrize("model", CLASSIFIERS)
@pytest.mark.filterwarnings("ignore:The predictions still depend")
def test_adults_rejected_rows_stay_rejected(model):
    adult = pd.read_csv(SHARED / "data" / "tabular" / "adult.csv.gz", nrows=3000)
    x = adult[["age", "education_num", "hours_per_week", "capital_loss"]]
    model = clone(model).fit(x, adult["income"] == ">50K", sensitive_features=adult["sex"])
    rejected = x[~model.predict(x)]
    for name in ("age", "hours_per_week"):
        with far(name):
            assert model.predict(rejected.assign(**{name: 999})).mean() < 0.05
