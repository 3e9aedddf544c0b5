import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from fairproj import FairTransformer
from fairproj._data.labels import read_weights_alone
from fairproj.datasets import make_faces
from fairproj.exceptions import FairnessWarning, NoSensitiveFeaturesWarning
from fairproj.inputs import Combined, Image, Mesh
from fairproj.limits import Correlation, Leakage
from fairproj.metrics import fairness_scorer, leakage
from tests.codes.samples import gap, people, r2, variation

X, Y, SEX, _ = people(3000)
NEW, NEW_Y, NEW_SEX, NEW_OTHER = people(6000, 1)
PROVEN = Leakage(0.2, confidence=0.9)


def fair(limits=None, **parameters):
    return FairTransformer(limits=limits, **{"max_epochs": 6, "random_state": 0, **parameters})


@pytest.fixture(scope="module")
def fitted():
    return fair().fit(X, Y, sensitive_features=SEX)


def test_the_code_hides_the_group_and_keeps_both_targets(fitted):
    code = fitted.transform(NEW)
    assert gap(code, NEW_SEX) < 0.1
    assert gap(NEW, NEW_SEX) > 0.65
    assert r2(code, NEW_Y) > 0.7
    assert r2(code, NEW_OTHER) > 0.95
    assert fitted.limits_[["limit", "met"]].to_numpy().tolist() == [["Leakage(0.1)", True]]


def test_no_later_model_can_favour_a_group():
    frame, high = X.assign(sex=SEX), X["a"] > 1  # a target that follows sex closely
    pipeline = make_pipeline(
        fair(sensitive_columns=["sex"]), HistGradientBoostingClassifier(max_iter=30)
    )
    rates = pd.Series(pipeline.fit(frame, high).predict(NEW)).groupby(NEW_SEX).mean()
    assert np.ptp(rates) < 0.1 < np.ptp((NEW["a"] > 1).groupby(NEW_SEX).mean()) / 5


def test_given_y_a_narrow_code_keeps_that_first():
    with_y, without = (
        fair(latent_dim=2).fit(X, y, sensitive_features=SEX) for y in (X["f"] ** 2, None)
    )
    assert r2(with_y.transform(NEW), NEW["f"] ** 2) > 0.6
    assert r2(without.transform(NEW), NEW["f"] ** 2) < 0.2
    assert gap(without.transform(NEW), NEW_SEX) < 0.1


@pytest.mark.parametrize("labels", [["low", "mid", "high"], [0, 1, 2], [False, True]])
def test_classes_of_any_type_are_kept(labels):
    y, new = (
        np.array(labels)[np.digitize(x["c"], [-0.4, 0.4][: len(labels) - 1])] for x in (X, NEW)
    )
    code = fair(latent_dim=3).fit(X, y, sensitive_features=SEX).transform(NEW)
    assert HistGradientBoostingClassifier(max_iter=10).fit(code, new).score(code, new) > 0.9


def test_repeated_rows_get_a_discrete_code():
    (x, y, sex, _), (new, new_y, new_sex, _) = (people(n, n, "levels") for n in (4000, 50_000))
    code = fair().fit(x, y, sensitive_features=sex).transform(new)
    assert variation(code, new_sex) < 0.13
    assert variation(new, new_sex) > 0.5
    assert r2(code, new_y) > 0.3


def test_several_attributes_and_a_continuous_one():
    S, new = (
        pd.DataFrame({"sex": s, "age": 40 + 10 * x["d"]}) for x, s in [(X, SEX), (NEW, NEW_SEX)]
    )
    model = fair(Leakage(0.15)).fit(X, Y, sensitive_features=S)
    assert model.limits_["met"].tolist() == [True, True]
    assert leakage(code := model.transform(NEW), sensitive_features=new) < 0.17
    assert r2(code, new["age"]) < 0.05
    assert r2(code, NEW["e"]) > 0.9

    model.set_params(limits=Leakage(0.15, attributes="sex")).fit(X, Y, sensitive_features=S)
    assert r2(model.transform(NEW), new["age"]) > 0.9


def test_the_limit_holds_in_the_weighted_population():
    """The groups are alike in these rows, and differ in c only once the rows are weighted."""
    x, y, sex, _ = people(8000, 2, differ="nothing")
    weights = np.where((sex == "female") == (x["c"] > 0), 4.0, 1.0)
    found = []
    for given in (weights, None):
        model = fair().fit(
            x[:4000],
            y[:4000],
            sensitive_features=sex[:4000],
            sample_weight=None if given is None else given[:4000],
        )
        rows = {"sensitive_features": sex[4000:], "sample_weight": weights[4000:]}
        found.append(leakage(model.transform(x[4000:]), **rows))
    assert found[0] < 0.15
    assert found[1] > 0.4


def test_rows_that_lack_the_attribute_still_train():
    model = fair(Leakage(0.15)).fit(X, Y, sensitive_features=SEX.mask(X.index % 3 == 0))
    assert model.limits_["met"].all()
    assert gap(model.transform(NEW), NEW_SEX) < 0.15


def test_a_proven_bound_holds_in_the_population():
    model = fair(PROVEN).fit(X, Y, sensitive_features=SEX)
    new, new_y, sex, _ = people(100_000, 3)
    [row] = model.limits_.itertuples()
    assert variation(code := model.transform(new), sex) < row.upper <= 0.2
    assert row.met
    assert r2(code, new_y) > 0.6


@pytest.mark.filterwarnings("ignore:.* is not met")
def test_the_rows_of_a_proof_take_no_part_in_the_code():
    first = fair(PROVEN).fit(X, Y, sensitive_features=SEX)
    aside = first._aside(read_weights_alone(X, None)[1])
    assert aside.mean() == 0.5
    x, y = X.copy(), Y.mask(aside, 3 - 2 * Y)
    x[aside] = 0.7 * X[aside] + 0.5 * (SEX[aside] == "male").to_numpy()[:, None]
    second = fair(PROVEN).fit(x, y, sensitive_features=SEX)
    np.testing.assert_allclose(second.transform(NEW), first.transform(NEW), atol=1e-9)
    assert second.limits_["upper"][0] > first.limits_["upper"][0] + 0.1


def test_a_person_counts_once_in_a_proof():
    rows = np.arange(3000) // 6
    x = X.iloc[rows] + 0.05 * np.random.default_rng(0).standard_normal(X.shape)
    given = {"sensitive_features": SEX.iloc[rows], "groups": rows}
    with pytest.warns(FairnessWarning, match=r"worth \d\d independent ones.*too few to prove"):
        model = fair(Leakage(0.12, confidence=0.9)).fit(x, Y.iloc[rows], **given)
    assert model.limits_["upper"][0] > np.sqrt(np.log(10) * 4 / 250 / 2)


@pytest.mark.parametrize("limit", [Leakage(0.12, confidence=0.9), Leakage(0.08)])
def test_too_few_rows_warn_with_a_number_that_is_enough(limit):
    with pytest.warns(FairnessWarning, match="set aside are too few") as caught:
        model = fair(limit).fit(X[:400], Y[:400], sensitive_features=SEX[:400])
    assert not model.limits_["met"].any()
    needed = int(
        re.search(r"about ([\d,]+) rows in all", str(caught[0].message))[1].replace(",", "")
    )
    assert 1000 < needed < 6000
    x, y, sex, _ = people(round(1.1 * needed), 4)
    assert model.fit(x, y, sensitive_features=sex).limits_["met"].all()


def test_with_no_row_to_set_aside_nothing_is_met():
    with pytest.warns(FairnessWarning, match="rows that the model has trained on"):
        model = fair(Leakage(0.9)).fit(X[:15], sensitive_features=SEX[:15])
    assert model.limits_[["upper", "met"]].to_numpy().tolist() == [[1, False]]


def test_a_rare_large_value_that_is_set_aside_is_no_stray():
    x = X.assign(f=np.where(X.index < 4, 14.0 + X.index, X["f"]))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?!.*outside the range of the training rows)")
        for seed in range(12):
            fair(PROVEN, max_epochs=1, random_state=seed).fit_transform(
                x[3:200], sensitive_features=SEX[3:200]
            )


@pytest.mark.slow
@pytest.mark.parametrize("limit", [Leakage(0.25), Leakage(0.25, confidence=0.9)])
@pytest.mark.parametrize("column", [SEX == "male", SEX.map({"male": "Mr", "female": "Ms"}), 0 * Y])
@pytest.mark.filterwarnings("ignore:About .* rows are copies")
def test_x_that_holds_nothing_else_gives_a_constant(limit, column):
    with pytest.warns(FairnessWarning, match="The code is a constant"):
        model = fair(limit).fit(x := column.to_frame("x"), Y, sensitive_features=SEX)
    assert not np.ptp(model.transform(x))
    assert model.inverse_transform(model.transform(x))["x"].nunique() == 1


def test_repeated_rows_with_no_groups_prove_nothing():
    rows = np.arange(3000) // 20
    with pytest.warns(FairnessWarning, match="copies of others"):
        model = fair(Leakage(0.4, confidence=0.9)).fit(
            X.iloc[rows], sensitive_features=SEX.iloc[rows]
        )
    assert model.limits_[["upper", "met"]].to_numpy().tolist() == [[1, False]]


def test_a_group_that_no_row_set_aside_has_is_not_bounded():
    aside = fair(PROVEN).fit(X, sensitive_features=SEX)._aside(read_weights_alone(X, None)[1])
    with pytest.warns(FairnessWarning, match=r"no row of .*'other'.* counts"):
        model = fair(PROVEN).fit(X, sensitive_features=SEX.mask(~aside & (X.index < 30), "other"))
    assert model.limits_[["upper", "met"]].to_numpy().tolist() == [[1, False]]


def test_inverse_transform_gives_the_table_without_the_attribute(fitted):
    new = NEW.set_axis(NEW.index + 7)
    code = pickle.loads(pickle.dumps(fitted)).set_output(transform="pandas").transform(new)
    restored = fitted.inverse_transform(code)
    assert restored.index.equals(new.index)
    assert list(restored) == list(NEW)
    assert restored.groupby(NEW_SEX.to_numpy()).mean().diff().abs().max().max() < 0.2
    np.testing.assert_allclose(restored.mean(), NEW.mean(), atol=0.1)
    assert (restored - new)[["c", "d", "e", "f"]].std().max() < 0.25
    with pytest.raises(ValueError, match="Pass what transform returns"):
        fitted.inverse_transform(fitted.encode(NEW))


def shapes_and_pictures(kind):
    data, rng = make_faces(2000, resolution=6, random_state=0), np.random.default_rng(0)
    female, bmi = data.traits["female"], data.traits["bmi"]
    if kind == "image":
        x = rng.normal(100, 12, (2000, 8, 8))
        x[:, :3] += rng.normal(25.0 * female, 10)[:, None, None]
        x[:, 5:] += 6 * (bmi - bmi.mean()).to_numpy()[:, None, None]
        plain = Image(hidden_channels=(8,), shift=0, erase=0)
        return plain, x.clip(0, 255).astype(np.uint8), bmi, female
    vertices = data.vertices + 3.0 * female.to_numpy()[:, None, None] * (np.arange(36) < 9)[:, None]
    mesh = Mesh(data.faces, hidden_channels=(4,))
    if kind == "combined":
        frame = pd.DataFrame({"face": list(vertices), "height": data.traits["height"] - 9 * female})
        return Combined({"face": mesh}), frame, bmi, female
    return mesh if kind == "mesh" else Mesh(None), vertices, bmi, female


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["mesh", "landmarks", "image", "combined"])
def test_every_input_kind(kind):
    inputs, x, bmi, female = shapes_and_pictures(kind)
    model = fair(Leakage(0.2), inputs=inputs, max_epochs=12)
    code = model.fit(x[:1200], bmi[:1200], sensitive_features=female[:1200]).transform(x[1200:])
    assert gap(code, female[1200:]) < 0.25
    assert r2(code, bmi[1200:]) > 0.4

    restored = model.inverse_transform(code)
    assert restored.shape == x[1200:].shape
    before, after = (
        np.stack(a["face"]) if kind == "combined" else a * 1.0 for a in (x[1200:], restored)
    )
    is_female = female[1200:].to_numpy() > 0
    effects = [
        np.linalg.norm(a[is_female].mean(0) - a[~is_female].mean(0)) for a in (before, after)
    ]
    assert effects[1] < effects[0] / 3
    assert np.std(after - before) < np.std(before - before.mean(0))


@pytest.mark.slow
def test_a_search_can_score_the_leakage():
    scoring = {"r2": "r2", "leakage": fairness_scorer("leakage")}
    grid = {"fairtransformer__limits": [Leakage(0.2), Leakage(1)]}
    search = GridSearchCV(make_pipeline(fair(), Ridge()), grid, scoring=scoring, refit=False, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        search.set_params(error_score="raise").fit(X, Y, sensitive_features=SEX)
    bounded, free = -search.cv_results_["mean_test_leakage"]
    assert bounded < 0.2
    assert free > 0.6


def test_a_row_has_the_same_code_alone_and_in_a_refit(fitted):
    np.testing.assert_allclose(fitted.transform(NEW[:1]), fitted.transform(NEW)[:1], atol=1e-12)
    again = fair().fit_transform(X, Y, sensitive_features=SEX)
    np.testing.assert_array_equal(again, fitted.transform(X))


def test_other_limits_are_refused():
    with pytest.raises(ValueError, match=r"Correlation\(0.1\) bounds predictions.*Pass Leakage"):
        fair([Leakage(0.1), Correlation(0.1)]).fit(X, Y, sensitive_features=SEX)


def test_with_no_attributes_it_warns_and_keeps_x():
    with pytest.warns(NoSensitiveFeaturesWarning):
        model = fair().fit(X)
    np.testing.assert_allclose(model.inverse_transform(model.transform(NEW)), NEW, atol=0.25)
