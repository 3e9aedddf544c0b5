"""Every container, and every type of column, gives what plain pandas does."""

import pickle
import subprocess
import sys
from copy import copy
from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairproj import FairRegressor, ProjectionFairClassifier, ProjectionFairRegressor, metrics
from fairproj._data.attributes import encode_attributes
from fairproj._data.table import Encoding, as_table
from fairproj.audit import audit
from fairproj.exceptions import FairnessWarning
from fairproj.inputs import Combined, Mesh
from fairproj.inspection import frontier
from fairproj.methods import Autoencoder
from fairproj.model_selection import SemiSupervisedSplit
from tests.samples import confounded, quick

pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")

X, Y, S = confounded(300)
NUMBERS, HIGH = X.drop(columns="team").to_numpy(), (Y.median() < Y).astype(int)
SOME = np.arange(300) % 10 == 0
TREES = HistGradientBoostingRegressor(max_iter=5)
METRICS = [
    getattr(metrics, name) for name in metrics.__all__ if name not in ("fairness_scorer", "leakage")
]


def arrow(data):
    return pa.table(data) if data.ndim == 2 else pa.chunked_array([pa.array(data)])


def arrow_parts(data):
    return pa.record_batch(data) if data.ndim == 2 else pa.array(data)


def arrow_types(data):
    return data.convert_dtypes(dtype_backend="pyarrow")


def masked(values, hidden=-9999):
    mask = SOME if np.ndim(values) == 1 else SOME[:, None] & (np.arange(values.shape[1]) == 0)
    return np.ma.array(np.where(mask, hidden, values), mask=mask)


def wrapper(model=None, **parameters):
    return FairRegressor(model, attribute_estimator=model, cv=2, random_state=0, **parameters)


def encoded(table, new=None):
    encoding = Encoding.learn(as_table(table), np.empty((len(table), 0)))[0]
    return encoding.reader(*encoding.parse(as_table(table if new is None else new))[:2])(
        slice(None)
    )


each_library = pytest.mark.parametrize("convert", [pl.from_pandas, arrow, arrow_parts, arrow_types])


@pytest.mark.parametrize("convert", [pl.from_pandas, arrow, arrow_types])
@pytest.mark.parametrize("model", [quick(ProjectionFairRegressor), wrapper()])
def test_estimators_take_any_frame(convert, model):
    model.set_params(sensitive_columns=["age", "sex"])
    given = X.join(S), Y, pd.Series(X.index % 3), pd.Series(X.index // 2)

    def predictions(frame, y, weights, groups):
        model.fit(frame, y, sample_weight=weights, groups=groups)
        assert list(model.feature_names_in_) == list(X)
        again = model.reproject(frame, y, sample_weight=weights, groups=groups, max_correlation=0.2)
        return model.predict(frame), again.predict(X)

    np.testing.assert_allclose(predictions(*map(convert, given)), predictions(*given))
    with pytest.raises(ValueError, match="same order"):
        model.predict(convert(X[X.columns[::-1]]))


@pytest.mark.parametrize("convert", [pl.from_pandas, arrow_types])
def test_a_users_model_gets_its_own_container(convert):
    class Strict(Ridge):
        def predict(self, X):
            assert isinstance(X, type(convert(S)))
            return super().predict(X)

    frame = X.drop(columns="team").assign(test=(10 * X["test"]).astype(int)).join(S)
    models = [
        wrapper(model, sensitive_columns="sex").fit(data, Y)
        for model, data in [(Strict(), convert(frame)), (Ridge(), frame)]
    ]
    new = frame.assign(test=frame["test"].mask(SOME, 999), height=X["height"].mask(SOME, -999))
    with pytest.warns(FairnessWarning, match="'test', 'height' has values far outside"):
        np.testing.assert_allclose(models[0].predict(convert(new)), models[1].predict(new))


@each_library
def test_metrics_take_any_series(convert):
    given = HIGH, (X["test"] > 0).astype(int), S["sex"].astype("category"), pd.Series(X.index % 3)
    for metric in METRICS:
        found, expected = (
            metric(y, predicted, sensitive_features=s, sample_weight=weights)
            for y, predicted, s, weights in (map(convert, given), given)
        )
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("convert", [pl.from_pandas, arrow])
def test_tools_take_any_frame(convert):
    model = wrapper(sensitive_columns=["age", "sex"]).fit(X.join(S), Y)
    scorer = metrics.fairness_scorer("correlation", sensitive_columns="sex")
    splitter = SemiSupervisedSplit(2, sensitive_columns="sex")

    def results(frame, y):
        return [
            *audit(model, frame, y, n_resamples=100).to_frame()["estimate"],
            *frontier(model, frame, y, frame, y, limits=[0.1]).iloc[0, 1:],
            scorer(model, frame, y),
            *next(splitter.split(frame, y, groups=y))[1],
        ]

    with pytest.warns(UserWarning, match="groups parameter is ignored"):
        np.testing.assert_allclose(results(convert(X.join(S)), convert(Y)), results(X.join(S), Y))


@pytest.mark.parametrize("convert", [pl.from_pandas, arrow])
def test_a_pipeline_takes_any_frame(convert):
    steps = make_column_transformer((OneHotEncoder(), ["team"]), remainder="passthrough")
    model = wrapper(make_pipeline(steps, Ridge()), sensitive_columns="sex")
    scores = [model.fit(c(X.join(S)), c(Y)).score(c(X.join(S)), c(Y)) for c in (convert, copy)]
    assert scores[0] == pytest.approx(scores[1])


def test_a_frame_with_no_index_pairs_by_position():
    y = Y.set_axis(Y.index[::-1])
    for model in (
        wrapper(sensitive_columns="sex"),
        quick(ProjectionFairRegressor, sensitive_columns="sex"),
    ):
        model.fit(pl.from_pandas(X.join(S)), y, sample_weight=y)
        with pytest.raises(ValueError, match="disagree"):
            model.fit(X.join(S), Y, sample_weight=y)
    with pytest.raises(ValueError, match="collect"):
        model.predict(pl.from_pandas(X).lazy())


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import polars as pl
from fairproj.metrics import impact_ratio
s = pl.DataFrame({"sex": list("FFMM"), "site": pl.Series(list("aaaa"), dtype=pl.Categorical)})
print(impact_ratio(None, pl.Series([True, False, True, True]), sensitive_features=s))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "0.5"


@each_library
def test_columns_of_every_type(convert):
    days = pd.Series(pd.date_range("2020", periods=300)).mask(SOME)
    frame = X.assign(
        count=pd.array(X.index % 4, "Int64"),
        flag=(X["test"] > 0).astype("boolean"),
        price=[Decimal(row) / 4 for row in X.index],
        size=pd.Categorical(["M", "L"] * 150, ["L", "M"], ordered=True),
        day=days,
        zoned=days.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        date=days.dt.date,
        wait=days - days.min(),
        hour=[time(row % 24) for row in X.index],
        nothing=None,
    )
    frame.loc[SOME, ["count", "flag", "price", "size", "team"]] = None
    np.testing.assert_allclose(encoded(convert(frame)), encoded(frame), atol=1e-9)
    as_arrow = pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype)
    np.testing.assert_allclose(encoded(frame, as_arrow), encoded(frame), atol=1e-9)


def test_decimals_are_numbers_and_dictionaries_are_levels():
    ages = pa.array([Decimal(int(age)) for age in S["age"]], pa.decimal128(5, 1))
    table = pa.table({"age": ages, "site": pa.array(S.index % 5).dictionary_encode()})
    for s in (table, table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert encode_attributes(s).kinds == {"age": "continuous", "site": "categorical"}
    for s in (ages, pl.from_arrow(ages)):
        np.testing.assert_array_equal(encode_attributes(s).values[:, 0], S["age"])


def test_a_target_or_a_prediction_of_decimals():
    y = pd.Series(map(Decimal, Y))
    expected = metrics.max_abs_correlation(Y, Y, sensitive_features=S)
    assert metrics.max_abs_correlation(y, y, sensitive_features=S) == expected
    predictions = (wrapper(Ridge()).fit(NUMBERS, t, sensitive_features=S) for t in (y, Y))
    np.testing.assert_array_equal(*(model.predict(NUMBERS) for model in predictions))


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
def test_a_column_of_arrays(convert):
    points = np.random.default_rng(0).random((40, 4, 2))
    columns = {"shape": points.tolist(), "test": X["test"][:40].tolist()}
    model = quick(Autoencoder, inputs=Combined({"shape": Mesh(None)})).fit(pd.DataFrame(columns))
    np.testing.assert_allclose(model.encode(convert(columns)), model.encode(pd.DataFrame(columns)))


@pytest.mark.parametrize("model", [quick(ProjectionFairRegressor), wrapper(), wrapper(TREES)])
@pytest.mark.filterwarnings("ignore:.*which differ plainly")  # the same rows lack both
def test_masked_is_missing_in_x_and_the_attributes(model):
    x, s = masked(NUMBERS), masked(S["age"].to_numpy())
    gaps, s_gaps = (a.astype(float).filled(np.nan) for a in (x, s))
    expected = model.fit(gaps, Y, sensitive_features=s_gaps).predict(gaps)
    np.testing.assert_array_equal(model.fit(x, Y, sensitive_features=s).predict(x), expected)
    np.testing.assert_array_equal(model.predict(list(x)), expected)
    assert (x.data[SOME, 0] == -9999).all()


@pytest.mark.parametrize("dtype", [str, int, bool, "M8[D]"])
def test_masked_is_missing_in_any_type(dtype):
    values = (X.index.to_numpy()[:, None] % 3).astype(dtype)
    expected = encoded(pd.DataFrame(values).mask(SOME[:, None]))
    np.testing.assert_array_equal(encoded(np.ma.array(values, mask=SOME)), expected)


def test_a_fitted_model_refuses_masked_targets():
    model = quick(ProjectionFairRegressor).fit(X, Y, sensitive_features=S)
    with pytest.raises(ValueError, match="NaN"):
        model.score(X, masked(Y))
    with pytest.raises(ValueError, match="NaN"):
        model.decode(masked(model.encode(X)))
    with pytest.raises(ValueError, match="finite numbers"):
        model.traverse(masked(Y), per="target")


def test_masked_classes_are_unlabelled():
    model = quick(ProjectionFairClassifier, semi_supervised=True)
    classes = model.fit(X, masked(HIGH), sensitive_features=S).classes_
    assert (classes.tolist(), classes.dtype.kind) == ([0, 1], "i")


@pytest.mark.parametrize("container", [np.ma.array, list])
@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_what_may_not_be_missing_may_not_be_masked(name, container):
    given = {"y": Y, "sensitive_features": S, name: container(masked(X.index // 2 + 1, 7))}
    fitted = Ridge().fit(NUMBERS, Y)
    for call in (quick(ProjectionFairRegressor).fit, wrapper().fit):
        with pytest.raises(ValueError, match=f"{name} .* 30 of 300"):
            call(NUMBERS, **given)
    with pytest.raises(ValueError, match=f"{name} .*(NaN|missing)"):
        audit(fitted, NUMBERS, **given)


@pytest.mark.parametrize("name", ["y_pred", "sensitive_features", "sample_weight"])
@pytest.mark.parametrize("metric", METRICS)
def test_metrics_refuse_what_is_masked(metric, name):
    given = {"y_pred": HIGH, "sensitive_features": S["sex"], name: masked(HIGH, 1)}
    with pytest.raises(ValueError, match="30 of 300"):
        metric(HIGH, **given)


def test_another_librarys_model_is_never_shown_what_is_masked():
    x = masked(NUMBERS)
    gaps = x.filled(np.nan)
    trees, fair = TREES.fit(gaps, Y), wrapper(TREES).fit(gaps, Y, sensitive_features=S)
    given = {"sensitive_features": S, "sensitive_features_test": S, "others": {"trees": trees}}

    def results(x):
        return [
            metrics.fairness_scorer("correlation")(trees, x, Y, S),
            *audit(trees, x, Y, sensitive_features=S, n_resamples=100).to_frame()["estimate"],
            *frontier(fair, x, Y, x, Y, limits=[0.1], **given)["quality"],
        ]

    np.testing.assert_array_equal(results(x), results(gaps))
    assert not np.array_equal(trees.predict(x), trees.predict(gaps))


DAYS = (
    pd.Series(pd.date_range("2020", periods=300)).sample(frac=1, random_state=0).set_axis(X.index)
)
FORMS = {
    "seconds": DAYS.astype("M8[s]"),
    "zoned": DAYS.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
    "objects": DAYS.dt.date,
    "periods": DAYS.dt.to_period("D"),
    "text": DAYS.dt.strftime("%Y-%m-%d"),
    "zoned text": DAYS.dt.strftime("%Y-%m-%dT02:00:00+02:00"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_date_is_one_number(form):
    usual, other = DAYS.mask(SOME).to_frame(), FORMS[form].mask(SOME).to_frame()
    expected = encoded((usual - DAYS.min()) / pd.Timedelta(days=1))
    np.testing.assert_allclose(encoded(other), expected, atol=1e-9)
    np.testing.assert_allclose(encoded(usual, other[:2]), expected[:2], atol=1e-9)
    assert encode_attributes(FORMS[form]).kinds == {"s0": "continuous"}


@pytest.mark.parametrize("model", [quick(ProjectionFairRegressor), wrapper()])
@pytest.mark.parametrize("column", [DAYS, DAYS - DAYS.min()])
def test_dates_and_durations_are_learned_from(model, column):
    frame, y = X.assign(when=column), Y + DAYS.dt.day_of_year
    model = pickle.loads(pickle.dumps(model.fit(frame, y, sensitive_features=S)))
    assert model.score(frame, y) > 0.9
    with pytest.raises(ValueError, match=r"'when' is read as d.*, but holds 5"):
        model.predict(frame.assign(when=5))
    with pytest.raises(ValueError, match="'test' held numbers in fit, but now holds d"):
        model.predict(frame.assign(test=column))
    if hasattr(model, "effect"):
        assert model.reconstruct(frame)["when"].dtype.kind == column.dtype.kind
        assert model.effect(200, 300, per="target")["when"] == pytest.approx(100, abs=5)


def test_a_column_with_no_date_yet_is_ignored():
    assert not encoded(pd.DataFrame({"end": [pd.NaT] * 9}), DAYS.to_frame("end")).any()


def test_the_last_date_is_a_placeholder():
    with pytest.warns(FairnessWarning, match="'end' has values far outside"):
        assert encoded(DAYS.to_frame("end"), pd.DataFrame({"end": [date.max]})) == 0


def test_a_pipeline_still_reads_its_own_dates_and_codes():
    frame = X.assign(day=DAYS, code=[f"c{row % 200}" for row in X.index])
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["day", "code"]), ("passthrough", list(X)[:4])
    )
    model = FairRegressor(make_pipeline(steps, Ridge()), cv=2, random_state=0)
    assert model.fit(frame, Y, sensitive_features=S).score(frame, Y) > 0.3
