"""`Leakage` on the estimators that predict, and in the tools around them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairproj import (
    FairRegressor,
    FairTransformer,
    ProjectionFairRegressor,
)
from fairproj._data.folds import set_aside
from fairproj._data.labels import read_weights_alone
from fairproj.audit import audit
from fairproj.exceptions import FairnessWarning
from fairproj.inspection import frontier
from fairproj.limits import Correlation, Leakage
from fairproj.methods import Autoencoder, VFAERegressor
from tests.codes.samples import gap, people, variation
from tests.samples import MAIN, output, quick, target_for

X, Y, SEX, _ = people(3000)
NEW, NEW_Y, NEW_SEX, _ = people(4000, 1)
GIVEN, NEW_GIVEN = {"sensitive_features": SEX}, {"sensitive_features": NEW_SEX}
PROVEN = Leakage(0.2, confidence=0.9)


@pytest.fixture(scope="module")
def plain():
    return quick(ProjectionFairRegressor).fit(X, Y, **GIVEN)


@pytest.fixture(scope="module")
def proven():
    return quick(ProjectionFairRegressor, limits=PROVEN).fit(X, Y, **GIVEN)


@pytest.mark.parametrize("cls", MAIN)
def test_predict_reads_the_bounded_code_alone(cls):
    model = quick(cls, limits=PROVEN)
    model.fit_transform(X, target_for(model, Y), **GIVEN)  # with no warning
    model = pickle.loads(pickle.dumps(model))
    code, outputs = model.transform(NEW), output(model, NEW).reshape(len(NEW), -1)
    assert variation(code, NEW_SEX) < model.limits_["upper"][0] <= 0.2
    cells = np.unique(code, axis=0, return_inverse=True)[1].ravel()
    assert pd.Series(outputs[:, 0]).groupby(cells).agg(np.ptp).max() < 1e-12
    assert model.score(NEW, target_for(model, NEW_Y)) > 0.6
    assert len(model.get_feature_names_out()) == code.shape[1]
    assert list(model.inverse_transform(code)) == list(X)


@pytest.mark.parametrize("cls", [*MAIN, VFAERegressor])
@pytest.mark.filterwarnings("ignore:.* is not met")
def test_fit_transform_warns_of_a_code_that_is_not_bounded(cls):
    model = quick(cls)
    with pytest.warns(FairnessWarning, match=r"transform is not bounded.*limits=Leakage"):
        make_pipeline(model, Ridge()).fit(
            X[:400],
            target_for(model, Y[:400]),
            **{f"{cls.__name__.lower()}__sensitive_features": SEX[:400]},
        )
    assert not hasattr(model, "inverse_transform")


def test_a_plain_autoencoder_promises_nothing_and_does_not_warn():
    assert quick(Autoencoder).fit_transform(X[:100]).shape == (100, 32)


def test_a_limit_on_the_predictions_holds_beside_it():
    limits = [Leakage(0.15, attributes="sex"), Correlation(0.01, attributes="age")]
    S, found = pd.DataFrame({"sex": SEX, "age": X["c"] + X["d"]}), []
    for own in (limits[:1], limits):
        model = quick(ProjectionFairRegressor, limits=own).fit(X, Y, sensitive_features=S)
        found.append(abs(np.corrcoef(model.predict(NEW), NEW["c"] + NEW["d"])[0, 1]))
    assert model.limits_["limit"].tolist() == [*map(repr, limits)]
    assert model.limits_["met"].all()
    assert found[1] < 0.1 < found[0] / 5


def test_rows_with_no_y_are_judged_too():
    lacks_y = X.index % 2 == 0
    x = X.assign(c=X["c"] + 4 * (lacks_y & (SEX == "male")))
    model = quick(ProjectionFairRegressor, limits=PROVEN, semi_supervised=True)
    with pytest.warns(FairnessWarning, match="is not met"):
        model.fit(x, Y.mask(lacks_y), **GIVEN)
    assert model.limits_["upper"][0] > variation(model.transform(x), SEX) > 0.3


def test_new_rows_that_prove_a_code_take_no_part_in_it():
    wide = (
        pd.DataFrame(np.random.default_rng(0).standard_normal((1200, 40)))
        .assign(c=NEW["c"])
        .rename(columns=str)
    )
    model = quick(ProjectionFairRegressor, max_correlation=None)
    model.fit(wide[:400], NEW_Y[:400], sensitive_features=NEW_SEX[:400])
    x, y, sex = wide[400:], NEW_Y[400:1200], NEW_SEX[400:1200]
    aside, limit = set_aside(read_weights_alone(x, None)[1], 0.5, 0), Leakage(0.5, confidence=0.9)
    first, second = (
        model.reproject(x, own, sensitive_features=sex, limits=limit).transform(x)
        for own in (y, y.mask(aside, -y))
    )
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_reproject_bounds_a_code_and_frees_it_again(plain):
    bounded = plain.reproject(X, Y, **GIVEN, limits=Leakage(0.12))
    assert gap(bounded.transform(NEW), NEW_SEX) < 0.12
    assert bounded.transform(NEW).shape[1] > 3
    assert plain.transform(NEW).shape[1] == 1
    freed = bounded.reproject(X, Y, **GIVEN, max_correlation=0.01)
    np.testing.assert_allclose(freed.transform(NEW), plain.transform(NEW))


def test_rows_that_trained_the_model_prove_nothing(plain):
    with pytest.warns(FairnessWarning, match="a proof needs rows that took no part"):
        model = plain.reproject(X, Y, **GIVEN, limits=PROVEN)
    assert model.limits_[["upper", "met"]].to_numpy().tolist() == [[1, False]]
    assert plain.reproject(NEW, NEW_Y, **NEW_GIVEN, limits=PROVEN).limits_["met"].all()


def test_reproject_finds_the_rows_that_were_set_aside(proven):
    again = proven.reproject(X, Y, **GIVEN, limits=PROVEN)
    pd.testing.assert_frame_equal(again.limits_, proven.limits_)
    np.testing.assert_allclose(again.predict(NEW), proven.predict(NEW))


def test_shuffled_training_rows_prove_nothing(proven):
    x, y, sex = (a[::-1] for a in (X, Y, SEX))
    with pytest.warns(FairnessWarning) as caught:
        model = proven.reproject(x, y, sensitive_features=sex, limits=PROVEN)
    assert "in another order" in str(caught[0].message)
    assert not model.limits_["met"].any()


def test_effects_go_through_the_code(proven):
    band = proven.effect_band(X, Y, -0.5, 0.5, **GIVEN, n_resamples=20)
    assert band.effect.abs().idxmax() == proven.effect(-0.5, 0.5).abs().idxmax() == "c"
    freed = proven.reproject(X, Y, **GIVEN, max_correlation=0.05)
    assert freed.effect_band(X, Y, -0.5, 0.5, **GIVEN, n_resamples=20).mask["c"]


@pytest.mark.slow
def test_the_frontier_trades_leakage_for_quality():
    y, new_y = (x["a"] + x["c"] for x in (X, NEW))
    model, rival = quick(ProjectionFairRegressor).fit(X, y, **GIVEN), {"ridge": Ridge().fit(X, y)}
    given = {**GIVEN, "sensitive_features_test": NEW_SEX, "others": rival}
    table = frontier(model, X, y, NEW, new_y, **given, limits=map(Leakage, [0.1, 0.5, 1]))
    assert table.attrs["bias"] == "leakage"
    assert table["met"][:3].all()
    assert (table["bias"] < table["bound"] + 0.02)[:3].all()
    assert table["bias"][3] > 0.35
    assert (table[["quality", "bias"]][:3].diff()[1:] > 0.04).all(axis=None)


def test_a_wrapper_refuses_it():
    with pytest.raises(ValueError, match=r"bounds a code.*FairTransformer"):
        FairRegressor(limits=Leakage(0.1)).fit(X, Y, **GIVEN)


def test_the_audit_proves_a_discrete_code_again(proven):
    report = audit(proven, NEW, NEW_Y, **NEW_GIVEN)
    [row], counted = report.verdicts.itertuples(), variation(proven.transform(NEW), NEW_SEX)
    assert row.verdict == "met"
    assert row.upper == pytest.approx(
        counted + np.sqrt(np.log(10) * (1 / NEW_SEX.value_counts()).sum() / 2)
    )
    assert "What could another model do with the code?" in report.to_html()


def test_the_audit_judges_the_code_in_the_middle_of_a_pipeline():
    frame, high = X.assign(sex=SEX), Y > 0
    step = quick(FairTransformer, limits=Leakage(0.15), sensitive_columns=["sex"])
    fair = make_pipeline(make_pipeline(step), LogisticRegression()).fit(frame, high)
    [row] = audit(fair, NEW, **NEW_GIVEN).verdicts.itertuples()
    assert (row.limit, row.verdict) == ("Leakage(0.15)", "met")
    assert "probes" in row.note
    [named] = audit(fair, NEW.assign(sex=NEW_SEX)).verdicts.itertuples()
    assert (named.attribute, named.achieved) == ("sex", row.achieved)

    usual = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, high)
    report = audit(usual, NEW, **NEW_GIVEN, limits=Leakage(0.15))
    assert report.verdicts["verdict"].tolist() == ["not met"]
    assert report.to_frame().query("section == 'leakage'")["estimate"].item() == pytest.approx(
        0.74, abs=0.04
    )
    with pytest.raises(ValueError, match="has no transform"):
        audit(usual[-1], NEW.to_numpy(), **NEW_GIVEN, limits=Leakage(0.15))


def test_the_audit_sees_a_column_that_goes_around_the_code():
    step = quick(FairTransformer, limits=Leakage(0.15), sensitive_columns=["sex"])
    around = make_column_transformer((step, [*X, "sex"]), ("passthrough", ["a"]))
    # This model has a transform of its own, which is not the code.
    model = make_pipeline(around, LinearDiscriminantAnalysis()).fit(X.assign(sex=SEX), X["c"] > 0)
    [row] = audit(model, NEW.assign(sex=NEW_SEX), **NEW_GIVEN).verdicts.itertuples()
    assert (row.limit, row.verdict) == ("Leakage(0.15)", "not met")


def test_the_audit_cannot_prove_a_continuous_code(plain):
    model = plain.reproject(X, Y, **GIVEN, limits=Leakage(0.12))
    [row] = audit(model, NEW, **NEW_GIVEN, limits=PROVEN).verdicts.itertuples()
    assert row.verdict != "met"
    assert "too many values to count" in row.note
