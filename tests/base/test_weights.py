import numpy as np
import pytest

from fairproj import ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.methods import Autoencoder, GradientReversalClassifier
from tests.samples import MAIN, confounded, output, quick, target_for

X, Y, S = confounded(1500)


def fit(cls, rows=slice(None), sample_weight=None):
    model = quick(cls)
    y = target_for(model, Y)
    return model.fit(X[rows], y[rows], sensitive_features=S[rows], sample_weight=sample_weight)


@pytest.mark.parametrize("cls", MAIN)
def test_zero_weights_drop_rows_and_equal_weights_change_nothing(cls):
    kept = np.arange(len(X)) % 5 == 0
    weighted, dropped = fit(cls, sample_weight=7.5 * kept), fit(cls, kept)
    np.testing.assert_array_equal(output(weighted, X), output(dropped, X))


@pytest.mark.parametrize("cls", [ProjectionFairRegressor, ProjectionFairClassifier])
@pytest.mark.filterwarnings("ignore:The limits remove most", "ignore:.* still depend on")
def test_the_limit_holds_in_the_population_that_the_weights_describe(cls):
    def weights(X, S):
        return np.where((X["test"] > 0) == (S["sex"] == "male"), 4.0, 1.0)

    X_new, _, S_new = confounded(6000, seed=1)

    def bias(model):
        predicted = output(model, X_new).reshape(len(X_new), -1)[:, -1]
        moments = np.cov(predicted, S_new["sex"] == "male", aweights=weights(X_new, S_new))
        return abs(moments[0, 1]) / np.sqrt(moments[0, 0] * moments[1, 1])

    assert bias(fit(cls, sample_weight=weights(X, S))) < 0.07 < 0.25 < bias(fit(cls))


def test_weights_reach_the_training_of_a_method_with_no_solve():
    # Half of the rows have the opposite labels, and the weights decide which half is believed.
    y, flipped = X["test"] > 0, np.arange(len(X)) % 2 == 0
    for weights, low, high in [(flipped + 0.01, 0, 0.15), (~flipped + 0.01, 0.85, 1)]:
        model = quick(GradientReversalClassifier, fairness_weight=0)
        model.fit(X, y ^ flipped, sensitive_features=S, sample_weight=weights)
        assert low <= model.score(X, y) <= high


def test_an_autoencoder_spends_its_code_on_the_heavy_rows():
    first = np.arange(800) < 400
    data = np.random.default_rng(0).normal(size=(800, 1)) * np.column_stack([first, ~first])
    model = quick(Autoencoder, latent_dim=1).fit(data, sample_weight=first + 0.001)
    errors = ((model.reconstruct(data) - data) ** 2).sum(1)
    assert errors[first].mean() < errors[~first].mean() / 3


@pytest.mark.parametrize("weights", [-np.ones(1500), np.full(1500, np.nan), np.ones(3), Y[::-1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        fit(ProjectionFairRegressor, sample_weight=weights)
