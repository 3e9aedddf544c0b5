"""What a model review asks of `estimator_`: its constraints, its reasons, and an export."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from fairproj import FairClassifier
from fairproj.limits import ImpactRatio
from fairproj.metrics import impact_ratio

lightgbm = pytest.importorskip("lightgbm")


def applicants(n, seed):
    """The first column is income. It goes with the group, so a price on it would turn it round."""
    rng = np.random.default_rng(seed)
    group = rng.random(n) < 0.5
    X = rng.standard_normal((n, 3)) + np.outer(group, [1.5, 1.5, 0])
    y = X @ [0.6, 0.2, 1.2] + rng.standard_normal(n) > 0.8
    return X.clip(-3, 4).astype(np.float32), y * 1, group


X, Y, GROUP = applicants(3000, 0)
X_NEW, _, GROUP_NEW = applicants(5000, 1)
BOOSTING = lightgbm.LGBMClassifier(
    n_estimators=40, num_leaves=6, monotone_constraints=[1, 0, 0], n_jobs=1, verbose=-1
)


def fair(model, *, refit=True):
    options = {"attribute_estimator": LogisticRegression(), "cv": 3, "random_state": 0}
    model = FairClassifier(model, limits=ImpactRatio(0.8), selection_rate=0.4, **options)
    return model.set_params(refit=refit).fit(X, Y, sensitive_features=GROUP)


@pytest.fixture(scope="module")
def lender():
    return fair(BOOSTING)


def declined_on_a_rise(model):
    richer = (X_NEW + np.float32([1, 0, 0])).clip(max=4)
    return (model.predict(richer) < model.predict(X_NEW)).sum()


def test_a_monotone_model_stays_monotone(lender):
    own = clone(BOOSTING).fit(X, Y).predict(X_NEW)
    ratios = [
        impact_ratio(None, d, sensitive_features=GROUP_NEW) for d in (own, lender.predict(X_NEW))
    ]
    assert ratios[0] < 0.6 < 0.8 < ratios[1]
    assert declined_on_a_rise(lender) == 0
    assert declined_on_a_rise(fair(BOOSTING, refit=False)) > 10


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # shap's, of matplotlib
def test_shapley_values_add_up_to_the_deployed_score(lender):
    explanation = pytest.importorskip("shap").TreeExplainer(lender.estimator_)(X_NEW)
    chances = expit(explanation.base_values + explanation.values.sum(1))
    np.testing.assert_allclose(chances, lender.predict_proba(X_NEW)[:, 1], atol=1e-9)
    np.testing.assert_array_equal(chances > lender.threshold_, lender.predict(X_NEW))


@pytest.mark.parametrize("library", ["onnxmltools", "skl2onnx"])
def test_an_onnx_export_makes_the_same_decisions(lender, library):
    runtime, converter = pytest.importorskip("onnxruntime"), pytest.importorskip(library)
    if library == "skl2onnx":
        lender = fair(GradientBoostingClassifier(n_estimators=20, max_depth=2))
        graph = converter.to_onnx(lender.estimator_, X[:1], options={"zipmap": False})
    else:
        inputs = [("X", converter.convert.common.data_types.FloatTensorType([None, 3]))]
        graph = converter.convert_lightgbm(lender.estimator_, initial_types=inputs, zipmap=False)
    [chances] = runtime.InferenceSession(graph.SerializeToString()).run(
        ["probabilities"], {"X": X_NEW}
    )
    np.testing.assert_array_equal(chances[:, 1] > lender.threshold_, lender.predict(X_NEW))
    assert lender.predict(X_NEW).mean() == pytest.approx(0.4, abs=0.04)
