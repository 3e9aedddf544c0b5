"""The wrappers read attributes, targets and tables as the networks do."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from fairproj import FairClassifier, FairRegressor
from fairproj.exceptions import FairnessWarning, NoSensitiveFeaturesWarning
from tests.samples import WRAPPERS, confounded, output, target_for

X, Y, S = confounded(200)
each_wrapper = pytest.mark.parametrize("cls", WRAPPERS)


def fit(cls=FairRegressor, X=X, y=Y, s=S["sex"], **parameters):
    model = cls(**{"cv": 2, "random_state": 0, **parameters})
    return model.fit(X, target_for(model, y), sensitive_features=s)


@each_wrapper
def test_no_attributes_warns(cls):
    with pytest.warns(NoSensitiveFeaturesWarning, match="sensitive_columns"):
        assert np.isfinite(output(fit(cls, s=None), X)).all()


@each_wrapper
@pytest.mark.parametrize(
    ("frame", "s", "parameters", "message"),
    [
        (X.join(S), None, {"sensitive_columns": ["agee"]}, "'agee'.*Did you mean 'age'"),
        (X.join(S), S, {"sensitive_columns": ["age"]}, "given twice"),
        (X, S.to_dict("list"), {}, "is a dict"),
        (X, S.sample(frac=1, random_state=0), {}, "indexes .* disagree"),
        (X, S.assign(id=[f"p{i}" for i in S.index]), {}, "'id' has 200 levels"),
        (X, ["Male", "male", " male ", "female"] * 50, {}, "look alike"),
        (X.assign(dose=["1,5", "2,5"] * 100), S, {}, "'dose' holds numbers read as text"),
        (X.assign(dose=["?", *map(str, range(199))]), S, {}, "'dose' holds numbers read as text"),
        (X.assign(name=[f"p{i}" for i in X.index]), S, {}, "'name' has 200 distinct"),
        (X, S, {"attribute_estimator": SVR(kernel="precomputed")}, "precomputed kernels"),
    ],
)
def test_refusals_name_their_cause(cls, frame, s, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(cls, frame, Y, s, **parameters)


@each_wrapper
@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_attributes_of_every_kind(cls):
    s = S.assign(site=pd.Categorical(S.index % 3), same=1, copy=S["age"], rare=S.index < 2)
    model = fit(cls, s=s)
    kinds = [model.sensitive_kinds_[name] for name in ("age", "sex", "site")]
    assert kinds == ["continuous", "binary", "categorical"]
    assert output(model, X).std(0).min() > 0


@each_wrapper
def test_an_attribute_equal_to_y_warns(cls):
    with pytest.warns(FairnessWarning) as caught:
        model = fit(cls, s=target_for(cls(), Y).rename("copy"))
    assert "'copy', so nothing is left to predict" in str(caught[0].message)
    assert np.isfinite(output(model, X)).all()


@each_wrapper
def test_predictions_repeat_and_need_the_columns_of_fit(cls):
    frame = X.assign(same=0.1, empty=np.nan)
    model = fit(cls, frame)
    usual = output(model, frame)
    np.testing.assert_array_equal(output(model, frame.assign(same=5, empty=2)), usual)
    np.testing.assert_allclose(output(model, frame[7:8]), usual[7:8], rtol=1e-12)
    np.testing.assert_allclose(output(model, frame.convert_dtypes()), usual)
    assert np.isfinite(output(model, frame.assign(team="purple", noise=np.nan))).all()
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[frame.columns[::-1]])


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_read_only_fortran_arrays_are_left_alone(dtype):
    arrays = [np.asfortranarray(a, dtype) for a in (10 * X.iloc[:, :4], Y, S["age"])]
    copies = [np.array(a, dtype=float, order="C") for a in arrays]
    for array in arrays:
        array.flags.writeable = False
    np.testing.assert_allclose(*(fit(FairRegressor, *a).predict(a[0]) for a in (arrays, copies)))


@pytest.mark.filterwarnings("ignore:.*X shows next to nothing of this attribute")
def test_four_classes_with_string_labels():
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=400)
    x, y = 6 * np.eye(4)[codes] + rng.standard_normal((400, 4)), np.array(list("dcba"))[codes]
    model = FairClassifier(cv=2, random_state=0).fit(x, y, sensitive_features=rng.random(400) < 0.5)
    assert list(model.classes_) == list("abcd")
    assert model.score(x, y) >= 0.98
    np.testing.assert_allclose(model.predict_proba(x).sum(1), 1)


def test_a_seed_repeats_under_threads_and_leaves_the_global_generator():
    before = np.random.get_state()  # noqa: NPY002
    models = joblib.Parallel(2, backend="threading")(joblib.delayed(fit)() for _ in range(2))
    np.testing.assert_array_equal(*(model.predict(X) for model in models))
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_ctrl_c_stops_a_search():
    class Interrupted(Ridge):
        def fit(self, X, y):
            raise KeyboardInterrupt

    search = GridSearchCV(FairRegressor(Interrupted()), {"cv": [2, 3]})
    with pytest.raises(KeyboardInterrupt):
        clone(search).fit(X.iloc[:, :4], Y, sensitive_features=S)
