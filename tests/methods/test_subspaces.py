"""Named subspaces, the ablations that use them, and their probes."""

import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from fairproj.inspection import probe_subspaces
from fairproj.methods import BRNetRegressor, FDVAEClassifier, FFVAEClassifier
from fairproj.metrics import equalized_odds_gap
from tests.samples import confounded, quick_fit, target_for

X, Y, S = confounded(90)
LABELS = target_for(FDVAEClassifier(), Y)


def ablation(mutual):
    return quick_fit(FDVAEClassifier, X, Y, S, mutual=mutual, max_correlation=None)


@pytest.fixture(scope="module")
def ffvae():
    return quick_fit(FFVAEClassifier, X, Y, S)


@pytest.mark.parametrize(
    ("cls", "parameters", "widths"),
    [
        (FDVAEClassifier, {"max_correlation": None}, {"target": 20, "protected": 20, "mutual": 20}),
        (
            FDVAEClassifier,
            {"max_correlation": None, "mutual": "absent", "latent_dim": 30},
            {"target": 30, "protected": 30},
        ),
        (FFVAEClassifier, {}, {"target": 58, "protected": 2}),
        (FFVAEClassifier, {"protected_dim": 30}, {"target": 30, "protected": 30}),
    ],
)
def test_the_subspaces_tile_the_code(cls, parameters, widths):
    model = pickle.loads(pickle.dumps(quick_fit(cls, X, Y, S, **parameters)))
    parts = {name: model.encode(X, subspace=name) for name in model.subspaces_}
    assert {name: part.shape[1] for name, part in parts.items()} == widths
    np.testing.assert_array_equal(np.hstack(list(parts.values())), model.encode(X))


def test_each_ablation_classifies_what_it_names():
    models = {mutual: ablation(mutual) for mutual in ("unused", "raw", "reencoded")}
    z_t, z_m = (models["raw"].encode(X, subspace=name) for name in ("target", "mutual"))
    np.testing.assert_allclose(models["unused"].transform(X), z_t)
    np.testing.assert_allclose(models["raw"].transform(X), z_t + z_m)
    added = models["reencoded"].transform(X) - z_t
    affine = np.column_stack([z_m, np.ones(len(X))])
    assert not np.allclose(added, z_m)
    np.testing.assert_allclose(affine @ np.linalg.lstsq(affine, added)[0], added, atol=1e-8)


def test_ffvae_variants(ffvae):
    np.testing.assert_array_equal(ffvae.transform(X), ffvae.encode(X, subspace="target"))
    added = {"train_target", "downstream_train_adversary"}
    variant = quick_fit(FFVAEClassifier, X, Y, S, target_weight=5, reencode=True)
    assert added <= set(variant.history_[0]) - set(ffvae.history_[0])


def test_encode_refuses_a_subspace_that_is_not_there(ffvae):
    with pytest.raises(ValueError, match=r"\['target', 'protected'\]; got 'mutual'"):
        ffvae.encode(X, subspace="mutual")
    with pytest.raises(NotFittedError):
        FFVAEClassifier().encode(X, subspace="target")


def test_the_probe_finds_the_attributes_in_their_subspace():
    model = quick_fit(FFVAEClassifier, *confounded(400, seed=1), max_epochs=10)
    X, y, S = confounded(300, seed=2)
    coins = ["coin1", "coin2", "coin3", "coin4"]
    S[coins] = np.random.default_rng(0).random((300, 4)) < 0.5
    scores = probe_subspaces(model, X, target_for(model, y), sensitive_features=S)
    assert scores.index.tolist() == ["target", "protected"]
    assert scores.columns.tolist() == ["y", "age", "sex", *coins]
    assert (scores.loc["protected", ["age", "sex"]] > 0.7).all()
    assert scores.loc["target", "y"] > scores.loc["protected", "y"]
    np.testing.assert_allclose(scores[coins].mean(axis=1), 0.5, atol=0.05)


def test_a_model_without_subspaces_is_probed_whole():
    scores = probe_subspaces(quick_fit(BRNetRegressor, X, Y, S), X, Y, sensitive_features=S)
    assert scores.index.tolist() == ["code"]
    assert scores.loc["code", "y"] > 0.5


@pytest.mark.parametrize(
    ("y", "attributes", "message"),
    [
        (LABELS.where(LABELS.index > 0), S, "no missing values"),
        (LABELS[1:], S, "inconsistent numbers"),
        (LABELS, ["rare"] * 2 + ["common"] * 88, "'rare' has 2 of 90. Merge rare levels"),
    ],
)
def test_the_probe_refuses(ffvae, y, attributes, message):
    with pytest.raises(ValueError, match=message):
        probe_subspaces(ffvae, X, y, sensitive_features=attributes)


def skewed(n, agreement, seed):
    """y and s agree in a share of the rows. X shows y faintly and s plainly."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    s = np.where(rng.random(n) < agreement, y, 1 - y)
    shown = np.column_stack([1.5 * y, 3.0 * s, np.zeros((n, 6))]) + rng.standard_normal((n, 8))
    return shown @ np.linalg.qr(np.random.default_rng(0).standard_normal((8, 8)))[0], y, s


@pytest.mark.slow
def test_fdvae_alone_parts_the_labels_and_equalizes_the_odds():
    (X, y, s), (X_test, y_test, s_test) = skewed(2000, 0.8, 1), skewed(4000, 0.5, 2)
    # A subspace as wide as the table would hold all of it, whatever the losses.
    fair, free = (
        FDVAEClassifier(latent_dim=3, max_correlation=None, max_epochs=15, random_state=0, **weight)
        for weight in ({}, {"fairness_weight": 0})
    )
    gaps = []
    for model in (fair, free):
        predicted = model.fit(X, y, sensitive_features=s).predict(X_test)
        gaps.append(equalized_odds_gap(y_test, predicted, sensitive_features=s_test))
    assert gaps[0] < 0.1 < gaps[1] / 2
    assert fair.score(X_test, y_test) > 0.65
    probes = probe_subspaces(fair, X_test, y_test, sensitive_features=s_test).to_numpy()
    assert probes[0, 0] > probes[1, 0] + 0.1
    assert probes[1, 1] > probes[0, 1] + 0.1
    control = probe_subspaces(free, X_test, y_test, sensitive_features=s_test).to_numpy()
    assert control[0, 1] > probes[0, 1] + 0.1
