import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from fairproj import FDVAEClassifier, ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.exceptions import FairnessWarning
from fairproj.inputs import Image
from fairproj.metrics import prediction_correlations
from tests.samples import MAIN, confounded, output, quick, quick_fit, target_for

X, Y, S = confounded(1500)
X_NEW, Y_NEW, S_NEW = confounded(4000, seed=1)


@pytest.fixture(scope="module")
def model():
    return quick_fit(ProjectionFairRegressor, X, Y, S, max_epochs=5)


def correlations(model, X=X_NEW, S=S_NEW):
    return prediction_correlations(np.zeros(len(X)), model.predict(X), sensitive_features=S).abs()


@pytest.mark.parametrize("limit", [0.1, 0.2, 0.4])
def test_another_limit_holds_on_new_rows(model, limit):
    before = model.predict(X_NEW)
    other = model.reproject(X, Y, sensitive_features=S, max_correlation=limit)
    np.testing.assert_allclose(correlations(other), limit, atol=0.06)
    assert (other.max_correlation, model.max_correlation) == (limit, 0.01)
    np.testing.assert_array_equal(model.predict(X_NEW), before)


@pytest.mark.parametrize("cls", MAIN)
@pytest.mark.filterwarnings("ignore:.*so few that one decision moves")
def test_it_equals_a_fit_at_that_limit_also_once_saved(cls):
    saved = pickle.dumps(quick_fit(cls, X[:400], Y[:400], S[:400]))
    model = pickle.loads(saved)
    y = target_for(model, Y[:400])
    again = model.reproject(X[:400], y, sensitive_features=S[:400], max_correlation=0.2)
    refit = clone(again).fit(X[:400], y, sensitive_features=S[:400])
    np.testing.assert_allclose(output(pickle.loads(pickle.dumps(again)), X), output(refit, X))
    ends = (65, 75) if cls is ProjectionFairRegressor else (0.4, 0.6)
    np.testing.assert_allclose(again.effect(*ends), refit.effect(*ends))
    assert len(pickle.dumps(model)) < 1.01 * len(saved)  # it kept nothing by row


def test_an_image_network_is_solved_on_the_same_held_out_rows():
    images = np.resize(X.iloc[:300, :4].to_numpy().T, (36, 300)).T.reshape(300, 6, 6)
    model = quick_fit(ProjectionFairRegressor, images, Y[:300], S[:300], inputs=Image())
    again = model.reproject(images, Y[:300], sensitive_features=S[:300], max_correlation=0.01)
    np.testing.assert_allclose(again.predict(images), model.predict(images))


def test_a_subset_of_the_attributes(model):
    by_columns = model.reproject(X, Y, sensitive_features=S[["sex"]], max_correlation=0.01)
    by_dict = model.reproject(X, Y, sensitive_features=S, max_correlation={"sex": 0.01})
    np.testing.assert_allclose(by_columns.predict(X), by_dict.predict(X))
    age, sex = correlations(by_columns)
    assert sex < 0.06 < 0.3 < age
    assert list(by_columns.sensitive_kinds_) == ["sex"]


@pytest.mark.filterwarnings("ignore:The limits remove most")  # income is nearly the test score
def test_a_new_site_and_a_new_attribute(model):
    site = X_NEW.assign(test=X_NEW["test"] + S_NEW["age"] / 20)
    attributes = S_NEW.assign(income=site["test"] + site["noise"])
    assert correlations(model, site, attributes).max() > 0.3
    moved = model.reproject(site, Y_NEW + 100, sensitive_features=attributes, max_correlation=0.01)
    assert correlations(moved, site, attributes).max() < 0.0101
    assert moved.predict(site).mean() == pytest.approx(Y_NEW.mean() + 100)


def test_a_model_of_the_papers_method_can_be_solved_afterwards():
    paper = quick_fit(ProjectionFairRegressor, X, Y, S, max_correlation=None, fairness_weight=0)
    solved = paper.reproject(X_NEW, Y_NEW, sensitive_features=S_NEW, max_correlation=0.01)
    assert correlations(solved).max() < 0.0101 < 0.3 < correlations(paper).max()
    assert solved.score(X, Y) > 0.25


def test_sensitive_columns_are_found():
    frame = X.join(S)
    model = quick(ProjectionFairRegressor, sensitive_columns=["age", "sex"]).fit(frame, Y)
    other = model.reproject(frame, Y, max_correlation=0.3)
    np.testing.assert_allclose(correlations(other), 0.3, atol=0.06)


def test_the_training_rows_in_another_order_give_a_warning(model):
    with pytest.warns(FairnessWarning, match="another order"):
        model.reproject(X[::-1], Y[::-1], sensitive_features=S[::-1], max_correlation=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sensitive_features": None}, "no attributes"),
        ({"max_correlation": None}, "number or a dict"),
        ({"max_correlation": -1}, "at least 0"),
        ({"max_correlation": {"agee": 0}}, "'agee'"),
        ({"sensitive_features": S[1:]}, "inconsistent"),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.reproject(X, Y, **{"sensitive_features": S, "max_correlation": 0.1, **arguments})


def test_other_classes_and_an_unfitted_model_are_refused():
    model = quick_fit(ProjectionFairClassifier, X[:200], Y[:200], S[:200])
    with pytest.raises(ValueError, match="fitted on 0, 1"):
        model.reproject(X, (Y > 60) + 1, sensitive_features=S, max_correlation=0.1)
    with pytest.raises(NotFittedError):
        FDVAEClassifier().reproject(X, Y, sensitive_features=S, max_correlation=0.1)
