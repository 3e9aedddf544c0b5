"""Attributes, targets and tables as users have them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairproj import FDVAEClassifier, ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.exceptions import FairnessWarning, NoSensitiveFeaturesWarning
from tests.samples import MAIN, confounded, output, quick, quick_fit, target_for

X, Y, S = confounded(300)
DAYS = pd.date_range("2020", periods=300)
each_main = pytest.mark.parametrize("cls", MAIN)


def regress(X=X, y=Y, s=S, **parameters):
    return quick_fit(ProjectionFairRegressor, X, y, s, **parameters)


@each_main
def test_no_attributes_warns(cls):
    with pytest.warns(NoSensitiveFeaturesWarning, match="sensitive_columns"):
        model = quick_fit(cls, X, Y, None)
    assert np.isfinite(output(model, X)).all()


@each_main
@pytest.mark.filterwarnings("ignore:.*one decision moves")
def test_sensitive_columns_are_never_features(cls):
    model = quick_fit(cls, X.join(S), Y, None, sensitive_columns=["age", "sex"])
    assert list(model.feature_names_in_) == list(X)
    expected = output(quick_fit(cls, X, Y, S), X)
    for frame in (X, X.join(S), X.assign(age="?", sex=None)):
        np.testing.assert_array_equal(output(model, frame), expected)


@pytest.mark.parametrize(
    ("frame", "s", "parameters", "message"),
    [
        (X.join(S), None, {"sensitive_columns": ["agee"]}, "'agee'.*Did you mean 'age'"),
        (X.join(S), S, {"sensitive_columns": ["age"]}, "given twice"),
        (X, S.to_dict("list"), {}, "is a dict"),
        (X, S.sample(frac=1, random_state=0), {}, "indexes .* disagree"),
        (X, S[:10], {}, "inconsistent numbers"),
        (X, S.assign(id=[f"p{i}" for i in S.index]), {}, "'id' has 300 levels"),
        (X, ["Male", "male", " male "] * 100, {}, "look alike"),
        (
            X,
            S.assign(age=S["age"].mask(S.index < 3)),
            {"max_correlation": None},
            "'age' is missing in 3",
        ),
        (X, S, {"max_correlation": {"race": 0.1}}, "names 'race'"),
        (X, S, {"max_correlation": -0.1}, "max_correlation must be"),
        (X, S, {"max_correlation": {"age": np.nan}}, r"max_correlation\['age'\]"),
        (X, S, {"criterion": "parity"}, "criterion must be"),
        (X, S, {"fairness_weight": -1}, "fairness_weight must be"),
        (X, S, {"max_epochs": 2.5}, "max_epochs must be a whole"),
        (X, S, {"semi_supervised": "no"}, "True or False"),
        (X, S, {"inputs": "table"}, "input kind"),
        (X, S, {"device": "cuda:99"}, "not available"),
        (X.assign(dose=["1,5", "2,5", "3"] * 100), S, {}, "'dose' holds numbers read as text"),
        (X.assign(dose=["?", *map(str, range(299))]), S, {}, "'dose' holds numbers read as text"),
        (X.assign(day=DAYS.strftime("%d/%m/%Y")), S, {}, "'day' holds dates.*pd.to_datetime"),
        (X.assign(name=[f"p{i}" for i in X.index]), S, {}, "'name' has 300 distinct"),
        (X.assign(test=X["test"].mask(X.index == 7, np.inf)), S, {}, "'test' holds inf.*row 7"),
        (X.assign(face=list(np.zeros((300, 4, 3)))), S, {}, "'face' holds arrays.*Combined"),
        (np.zeros((300, 4, 3)), S, {}, "inputs=Mesh"),
    ],
)
def test_refusals_name_their_cause(frame, s, parameters, message):
    with pytest.raises(ValueError, match=message):
        regress(frame, Y, s, **parameters)


@pytest.mark.parametrize(
    ("cls", "y", "parameters", "message"),
    [
        (ProjectionFairRegressor, Y.mask(Y.index < 2), {}, "2 of 300.*semi_supervised"),
        (ProjectionFairRegressor, ["low", "high"] * 150, {}, "must hold numbers"),
        (ProjectionFairClassifier, ["yes", "no", np.nan] * 100, {}, "100 of 300"),
        (ProjectionFairClassifier, ["yes", "no", "Yes "] * 100, {}, "look alike"),
        (ProjectionFairClassifier, pd.qcut(Y, 3), {}, r"astype\(str\)"),
        (ProjectionFairClassifier, X.index % 20, {"criterion": "separation"}, "779 unknowns"),
        (ProjectionFairClassifier, [-1, 1] * 150, {"semi_supervised": True}, "1 class.*-1"),
    ],
)
def test_bad_targets(cls, y, parameters, message):
    with pytest.raises(ValueError, match=message):
        quick(cls, **parameters).fit(X, y, sensitive_features=S)


def test_a_failed_fit_leaves_the_fitted_model():
    model = regress()
    before = model.predict(X)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(X.assign(dose=np.inf), -Y, sensitive_features=S)
    np.testing.assert_array_equal(model.predict(X), before)


def test_an_attribute_among_the_features_warns():
    with pytest.warns(FairnessWarning, match="'age' among its features"):
        regress(X.join(S["age"]))


@pytest.mark.filterwarnings("ignore:.* is not met for 'site'")
def test_the_kinds_of_attribute_are_shown():
    s = S.assign(site=pd.Categorical(S.index % 5 + 1))
    expected = {"age": "continuous", "sex": "binary", "site": "categorical"}
    assert regress(s=s).sensitive_kinds_ == expected


@each_main
@pytest.mark.parametrize("criterion", ["independence", "separation"])
@pytest.mark.filterwarnings("ignore:.*within_target=True. is not met")
@pytest.mark.filterwarnings("ignore:.*'rare'. X shows next to nothing")
def test_constant_copied_and_rare_attributes(cls, criterion):
    s = S.assign(same=1, word="a", copy=S["age"], rare=["x"] * 2 + ["y", "z"] * 149)
    with pytest.warns(FairnessWarning, match="nothing to compare"):
        model = quick_fit(cls, X, Y, s, criterion=criterion, batch_size=239)
    assert np.isfinite(pd.DataFrame(model.history_)).all(axis=None)
    assert np.isfinite(output(model, X)).all()
    assert output(model, X).std(0).min() > 0


@each_main
def test_an_attribute_equal_to_y_warns(cls):
    with pytest.warns(FairnessWarning) as caught:
        model = quick_fit(cls, X, Y, target_for(cls(), Y).rename("copy"))
    assert "'copy', so nothing is left to predict" in str(caught[0].message)
    assert np.isfinite(output(model, X)).all()


def test_new_levels_and_silent_columns():
    model = regress(X.assign(empty=np.nan, same=0.1, none=None))
    usual = model.predict(X.assign(empty=np.nan, same=0.1, none=None))
    np.testing.assert_array_equal(model.predict(X.assign(empty=5, same=1e9, none=2)), usual)
    new = model.predict(X.assign(empty=np.nan, same=0.1, none=None, team="purple", noise=np.nan))
    assert np.corrcoef(new, usual)[0, 1] > 0.9


def test_predict_refuses_reordered_or_spoiled_columns():
    model = regress()
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[X.columns[::-1]])
    with pytest.raises(ValueError, match="'noise' held numbers in fit"):
        model.predict(X.assign(noise="high"))


def test_spellings_of_a_level_are_one_level():
    expected = regress().predict(X)
    messy = X.assign(team=X["team"].mask(X.index % 7 == 0, " " + X["team"].str.upper()))
    np.testing.assert_array_equal(regress().predict(messy), expected)
    with pytest.warns(UserWarning, match="'team' has levels that look alike"):
        np.testing.assert_array_equal(regress(messy).predict(messy), expected)
    genotypes = X.assign(team=pd.Categorical(["AA", "Aa", "aa"] * 100))
    assert regress(genotypes).inputs_.levels_[-1] == ["AA", "Aa", "aa"]


def test_dtypes_do_not_matter():
    plain = X.assign(count=(X.index % 4).astype(float), flag=X["test"] > 0)
    plain.loc[:9, ["count", "team"]] = np.nan
    expected = regress(plain).predict(plain)
    for frame in (plain.convert_dtypes(), plain.astype(object), plain.astype({"team": "category"})):
        np.testing.assert_array_equal(regress(frame).predict(frame), expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_read_only_fortran_arrays_are_left_alone(dtype):
    arrays = [np.asfortranarray(a, dtype) for a in (10 * X.iloc[:, :4], Y, S[["age"]])]
    copies = [np.array(a, dtype=float, order="C") for a in arrays]
    for array in arrays:
        array.flags.writeable = False
    np.testing.assert_allclose(
        regress(*arrays).predict(arrays[0]), regress(*copies).predict(copies[0])
    )


@pytest.mark.slow
@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.tuples(*[st.floats(-9, 9).map(lambda power: 10**power)] * 3), st.floats(-1e3, 1e3))
@example((1e-9, 1e-3, 12), 100)
def test_predictions_follow_a_change_of_units(scales, shift):
    of_x, of_y, of_s = scales
    other = X.assign(height=X["height"] * of_x, test=(X["test"] + shift) / of_x)
    model = regress(other, (Y + shift) * of_y, S.assign(age=(S["age"] + shift) * of_s))
    np.testing.assert_allclose(model.predict(other) / of_y - shift, regress().predict(X), atol=0.05)


@pytest.mark.parametrize("cls", MAIN[:2])
@pytest.mark.parametrize("limit", [0.01, None])
@pytest.mark.filterwarnings("ignore:.*X shows next to nothing of this attribute")
@pytest.mark.slow_for([FDVAEClassifier])
def test_four_classes_with_string_labels(cls, limit):
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=400)
    x, y = 6 * np.eye(4)[codes] + rng.standard_normal((400, 4)), np.array(list("dcba"))[codes]
    model = cls(max_correlation=limit, max_epochs=20, random_state=0)
    model.fit(x, y, sensitive_features=rng.random(400) < 0.5)
    assert list(model.classes_) == list("abcd")
    assert model.score(x, y) > 0.9
    np.testing.assert_allclose(model.predict_proba(x).sum(1), 1)
    assert model.effect(0.2, 0.8, label="d").argmax() == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*X shows next to nothing of this attribute")
@pytest.mark.parametrize("seed", [0, 6])  # the hardest of twelve
@pytest.mark.parametrize(
    ("cls", "parameters"),
    [
        (ProjectionFairClassifier, {}),
        (ProjectionFairClassifier, {"max_correlation": 1.0}),
        (FDVAEClassifier, {"max_epochs": 10}),
    ],
)
def test_four_separable_classes_are_told_apart_on_new_rows(cls, parameters, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=2400)
    x, s = 6 * np.eye(4)[y] + rng.standard_normal((2400, 4)), rng.random(400) < 0.5
    model = cls(random_state=seed, **parameters).fit(x[:400], y[:400], sensitive_features=s)
    assert model.score(x[400:], y[400:]) >= 0.98


def test_reconstructions_have_the_frames_shape_and_units():
    frame = X.set_axis(X.index + 1000)
    rebuilt = regress(frame, Y.to_numpy(), S.to_numpy(), max_epochs=20).reconstruct(frame)
    assert rebuilt.index.equals(frame.index)
    assert (rebuilt["team"] == frame["team"]).mean() > 0.95
    assert (rebuilt["height"] - frame["height"]).abs().mean() < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.traverse([0, 1]), "strictly between"),
        (lambda model: model.traverse([np.nan]), "finite numbers"),
        (lambda model: model.effect(0.2, 0.8, direction="up"), "direction must be"),
        (lambda model: model.effect(0.2, 0.8, label=7), "not one of the classes"),
        (lambda model: model.decode(model.transform(X)), "what encode returns"),
    ],
)
def test_bad_traversals(call, message):
    with pytest.raises(ValueError, match=message):
        call(quick_fit(ProjectionFairClassifier, X, Y, S))


def test_columns_with_numbers_for_names_keep_their_order():
    frame = X.set_axis(range(5), axis=1)
    with pytest.raises(ValueError, match="same order"):
        regress(frame, s=S.set_axis([0, 1], axis=1)).predict(frame[[1, 0, 2, 3, 4]])


@pytest.mark.parametrize("levels", [["low", "high"], [2, 10]])
def test_the_effect_follows_the_declared_order_of_levels(levels):
    dose = pd.Categorical.from_codes((X["test"] > 0).astype(int), levels)
    assert regress(X.assign(dose=dose)).effect(60, 80)["dose"] > 0.3


def test_feature_names_pass_through_a_pipeline():
    model = quick(ProjectionFairRegressor, sensitive_columns=["age"])
    pipeline = make_pipeline(StandardScaler(), model).set_output(transform="pandas")
    names = pipeline.fit(X.iloc[:, :4].join(S["age"]), Y).get_feature_names_out()
    assert list(names) == ["projectionfairregressor0"]


def test_integer_classes_with_gaps_stay_integers():
    y = (Y > 70).astype("Int64").mask(Y.index < 50)
    model = quick(ProjectionFairClassifier, semi_supervised=True).fit(X, y, sensitive_features=S)
    assert model.classes_.dtype.kind == "i"


@pytest.mark.parametrize(("frame", "y"), [(X, Y * 0 + 0.1), (X[["test"]] * 0, Y)])
def test_a_constant_prediction_warns(frame, y):
    with pytest.warns(FairnessWarning, match="predicts a constant"):
        regress(frame, y, validation_fraction=0)


def test_a_class_too_rare_for_the_limit_warns():
    # Some of the twelve can be found and some cannot, so their decisions vary.
    y = (Y.rank(ascending=False) <= 8) | (Y.index < 4)
    model = quick(ProjectionFairClassifier, criterion="separation", selection_rate=0.1)
    with pytest.warns(FairnessWarning, match="not met.* 12 rows of class True"):
        model.fit(X, y, sensitive_features=S)
    assert not model.limits_["met"].all()
    assert model.predict(X[y]).sum() >= 4  # turning all twelve away would have kept the limit
