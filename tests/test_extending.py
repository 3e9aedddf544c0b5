"""A limit and an input kind that the package has never heard of work wherever its own do."""

import pickle
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from fairproj import (
    FairClassifier,
    FDVAEClassifier,
    ProjectionFairClassifier,
    ProjectionFairRegressor,
)
from fairproj._learners import Learner
from fairproj._training.kind import InputKind, Pace
from fairproj.audit import audit
from fairproj.inputs import Combined
from fairproj.inspection import frontier
from fairproj.limits import ImpactRatio
from fairproj.model_selection import best_within
from fairproj.nn.dense import DenseDecoder, DenseEncoder
from fairproj.plotting import FrontierDisplay
from tests.samples import ESTIMATORS, learners_of, quick, quick_fit


def applicants(n, seed):
    """y is much commoner in one group, so an ordinary model raises more false alarms there."""
    rng = np.random.default_rng(seed)
    male, x = rng.random(n) < 0.5, rng.standard_normal((n, 2))
    y = x[:, 0] + 1.5 * male + rng.standard_normal(n) > 0.75
    return x + np.outer(male, [0, 3]), y * 1, pd.Series(male, name="male")


(X, Y, SEX), (X_NEW, Y_NEW, SEX_NEW) = applicants(6000, 0), applicants(30_000, 1)


@dataclass(frozen=True, repr=False)
class FalseAlarmRatio(ImpactRatio):
    """Bound the lowest group's false positive rate over the highest's."""

    _among = ("negatives",)


LIMIT = FalseAlarmRatio(0.6)
CLASSIFIERS = [
    FairClassifier(LogisticRegression(), attribute_estimator=LogisticRegression(), random_state=0),
    quick(ProjectionFairClassifier),
    quick(FDVAEClassifier),
]


def ratio(model, x=X_NEW, y=Y_NEW, sex=SEX_NEW):
    rates = pd.Series(model.predict(x))[y == 0].groupby(np.asarray(sex)[y == 0]).mean()
    return rates.min() / rates.max()


@pytest.fixture(scope="module", params=CLASSIFIERS, ids=lambda model: type(model).__name__)
def limited(request):
    return request.param.set_params(limits=LIMIT).fit(X, Y, sensitive_features=SEX)


def test_a_new_limit_is_held_reported_and_saved(limited):
    free = limited.reproject(X, Y, sensitive_features=SEX, limits=[])
    assert ratio(free) < 0.45 < 0.6 < ratio(limited)
    loaded = pickle.loads(pickle.dumps(limited))
    assert loaded.limits_[["limit", "met"]].to_numpy().tolist() == [["FalseAlarmRatio(0.6)", True]]
    again = free.reproject(X, Y, sensitive_features=SEX, limits=LIMIT)
    np.testing.assert_array_equal(again.predict(X), loaded.predict(X))


def test_a_new_limit_has_a_frontier(limited):
    attributes = {"sensitive_features": SEX, "sensitive_features_test": SEX_NEW}
    table = frontier(limited, X, Y, X_NEW, Y_NEW, limits=[FalseAlarmRatio(0), LIMIT], **attributes)
    assert table.attrs == {"quality": "accuracy", "bias": "false alarm ratio"}
    assert table["bias"][0] < 0.45 < table["bias"][1] == pytest.approx(ratio(limited))
    assert "false alarm ratio" in FrontierDisplay(table).plot().ax_.get_xlabel().lower()


def test_a_new_limit_is_audited(limited):
    x, y, sex, limits = X_NEW[:3000], Y_NEW[:3000], SEX_NEW[:3000], [FalseAlarmRatio(0.3)]
    report = audit(limited, x, y, sensitive_features=sex, limits=limits, n_resamples=100)
    [row] = report.verdicts.itertuples()
    assert (row.achieved, row.verdict) == (pytest.approx(ratio(limited, x, y, sex)), "met")
    assert report.criterion == "separation"
    meaning = "FalseAlarmRatio(0.3) asks that the false alarm ratio be at least 0.3."
    assert meaning in report.to_html()


def test_a_new_limit_chooses_a_searchs_model():
    def scorer(model, x, y):
        return ratio(model)

    search = GridSearchCV(
        CLASSIFIERS[0],
        {"limits": [[], LIMIT]},
        scoring={"accuracy": "accuracy", "ratio": scorer},
        refit=best_within("accuracy", {"ratio": FalseAlarmRatio(0.5)}),
        cv=2,
    )
    assert search.fit(X, Y, sensitive_features=SEX).best_params_ == {"limits": LIMIT}


@dataclass(frozen=True, eq=False)
class Loudness(Learner):
    """How strong a wave is, whatever its phase."""

    middle: float = 0.0

    name, saved, wording, is_optional = "loudness", ("middle",), "from the loudness", True

    def fit(self, data, known):
        return replace(self, middle=float(self.predict(data.sample).mean()))

    def predict(self, sample):
        return sample.map(lambda x: x.std(1, keepdims=True)) - self.middle


class Waves(InputKind):
    """Signals of one length. Its encoder has one member, as a costly one would."""

    _fields = ("n_values_", "scale_")
    _cross_fits = False

    def _accept(self, X):
        return np.stack(list(X))

    def _learn(self, X, y, rng):
        self.n_values_, self.scale_ = X.shape[1], float(X.std())

    def _read(self, X):
        return lambda rows: X[rows] / self.scale_

    def _restore(self, x):
        return x * self.scale_

    def _learners(self):
        return [*super()._learners(), Loudness()]

    def _encoder(self, width, members, generator):
        return DenseEncoder.plain([self.n_values_, 8, width], members, generator)

    def _decoder(self, width, generator):
        return DenseDecoder([width, 8, self.n_values_], generator)

    def _pace(self, n_rows):
        return Pace(batch_size=64, learning_rate=1e-3, weight_decay=0, steps=100, patience=50)


def waves(n, seed):
    """The attribute lifts a wave, and y goes with it and with the wave's strength."""
    rng = np.random.default_rng(seed)
    strength, s, phase = rng.uniform(size=(3, n, 1))
    x = strength * np.sin(2 * np.pi * (np.arange(12) / 12 + phase)) + s
    return x + rng.normal(0, 0.05, x.shape), pd.Series((strength + s / 2)[:, 0]), s[:, 0]


WAVES, NEW_WAVES = waves(600, 0), waves(3000, 1)


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_method_takes_a_new_kind(cls):
    model, x = quick_fit(cls, *WAVES, inputs=Waves(), max_epochs=1), NEW_WAVES[0][:9]
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(loaded.transform(x), model.transform(x))
    assert loaded.reconstruct(x).shape == x.shape


def test_a_new_kind_brings_its_own_learner(monkeypatch):
    (x, y, s), (x_new, y_new, s_new) = WAVES, NEW_WAVES
    model = pickle.loads(pickle.dumps(quick_fit(ProjectionFairRegressor, *WAVES, inputs=Waves())))
    assert learners_of(model) == ["linear", "loudness"]
    assert model.limits_["note"][0].endswith("the prediction is from the loudness")
    assert model.score(x_new, y_new) > 0.7
    assert abs(np.corrcoef(model.predict(x_new), s_new)[0, 1]) < 0.1

    attributes = {"sensitive_features": s, "sensitive_features_test": s_new}
    table = frontier(model, x, y, x_new, y_new, limits=[0.01, 1], **attributes)
    assert table["bias"][0] < 0.1 < 0.35 < table["bias"][1]
    assert model.effect_band(x, y, 0.6, 0.9, sensitive_features=s, per="target").mask.shape == (12,)
    report = audit(model, x_new[:300], y_new[:300], sensitive_features=s_new[:300], n_resamples=100)
    assert "ProjectionFairRegressor" in report.to_html()

    monkeypatch.setattr(Loudness, "fit", lambda *_: None)
    with warnings.catch_warnings(action="ignore"):
        assert quick_fit(ProjectionFairRegressor, *WAVES, inputs=Waves()).score(x_new, y_new) < 0.5


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
def test_a_new_kind_is_a_part_of_a_frame():
    def frame(x):
        return pd.DataFrame({"wave": list(x), "loudness": x.std(1)})

    inputs = Combined({"wave": Waves()})
    model = quick_fit(ProjectionFairRegressor, frame(WAVES[0]), *WAVES[1:], inputs=inputs)
    new = frame(NEW_WAVES[0])
    assert model.score(new, NEW_WAVES[1]) > 0.7
    assert abs(np.corrcoef(model.predict(new), NEW_WAVES[2])[0, 1]) < 0.1
    assert model.reconstruct(new[:2])["wave"][0].shape == (12,)
