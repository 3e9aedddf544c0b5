"""Every method learns, and its fairness terms do what they claim."""

from functools import cache

import numpy as np
import pytest
import torch
from sklearn.base import is_classifier
from sklearn.metrics import r2_score, roc_auc_score

from fairproj.methods import (
    BetaVAEClassifier,
    BRNetClassifier,
    BRNetRegressor,
    FactorVAEClassifier,
    FDVAEClassifier,
    FFVAEClassifier,
    GradientReversalClassifier,
    SupervisedVAEClassifier,
    SupervisedVAERegressor,
    VFAEClassifier,
    VFAERegressor,
)
from fairproj.metrics import max_abs_correlation
from fairproj.nn.dependence import mean_discrepancy
from fairproj.nn.dropping import most_biasing
from tests.samples import MAIN, PREDICTORS, confounded, output, quick, quick_fit, target_for

X, Y, S = confounded(2600)
TRAIN, TEST, FEW = slice(600), slice(600, None), slice(90)
FAIR = [cls for cls in PREDICTORS if "fairness_weight" in cls().get_params()]
BASELINES = [cls for cls in PREDICTORS if cls not in MAIN]
SLOW = [cls for cls in [*BASELINES, FDVAEClassifier] if cls not in (VFAERegressor, BRNetRegressor)]


@cache
def fitted(cls, attributes=("age", "sex"), **parameters):
    model = cls(random_state=0, **parameters)
    y = target_for(model, Y)
    return model.fit(X[TRAIN], y[TRAIN], sensitive_features=S[list(attributes)][TRAIN])


def bias(model, rows=TEST):
    scores = output(model, X[rows])
    scores = scores[:, 1] if is_classifier(model) else scores
    attributes = S[list(model.sensitive_kinds_)][rows]
    return max_abs_correlation(Y[rows], scores, sensitive_features=attributes)


def few_fit(cls, **parameters):
    return quick_fit(cls, X[FEW], Y[FEW], S[FEW], **parameters)


@pytest.mark.slow
@pytest.mark.parametrize("cls", PREDICTORS)
def test_the_defaults_learn_an_easy_table(cls):
    model = fitted(cls)
    y, scores = target_for(model, Y)[TEST], output(model, X[TEST])
    if is_classifier(model):
        assert roc_auc_score(y, scores[:, 1]) > 0.75
    else:
        assert r2_score(y, scores) > 0.4


@pytest.mark.slow
@pytest.mark.parametrize("cls", FAIR)
def test_the_fairness_terms_lower_the_bias(cls):
    paper = {"max_correlation": None} if cls in MAIN else {}
    left = 0.5 if cls in (VFAERegressor, BRNetRegressor) else 0.9
    assert bias(fitted(cls, **paper)) < left * bias(fitted(cls, **paper, fairness_weight=0))


@pytest.mark.parametrize("cls", [cls for cls in BASELINES if cls in FAIR])
def test_with_no_weight_the_attributes_change_nothing(cls):
    given, reversed_ = (
        quick_fit(cls, X[FEW], Y[FEW], attributes, fairness_weight=0)
        for attributes in (S[FEW], S[FEW][::-1].reset_index(drop=True))
    )
    np.testing.assert_allclose(output(given, X[FEW]), output(reversed_, X[FEW]), atol=1e-6)


@pytest.mark.parametrize("cls", BASELINES)
def test_three_classes_mixed_attributes_and_unlabelled_rows(cls):
    model = quick(cls, semi_supervised=True)
    y = np.digitize(Y[FEW], Y.quantile([1 / 3, 2 / 3])).astype(float)
    y[::4] = np.nan
    model.fit(X[FEW], y, sensitive_features=S[FEW].assign(site=list("abc") * 30))
    scores = output(model, X[FEW])
    assert scores.shape == ((90, 3) if is_classifier(model) else (90,))
    assert np.isfinite(scores).all()
    assert model.traverse([0.3, 0.6], per="target").shape == (2, X.shape[1])


@pytest.mark.parametrize("cls", [SupervisedVAERegressor, SupervisedVAEClassifier])
def test_a_supervised_vae_needs_no_attributes(cls, recwarn):
    assert quick_fit(cls, X[FEW], Y[FEW], None).sensitive_kinds_ == {}
    assert not recwarn


@pytest.mark.filterwarnings("ignore:The model's predictions run")
def test_a_supervised_vae_decodes_its_prior():
    model, targets = fitted(SupervisedVAERegressor), np.array([50.0, 90.0])
    r = (targets - Y[TRAIN].mean()) / Y[TRAIN].std(ddof=0)
    expected = model.decode(model._network.model.prior_mean(torch.tensor(r)[:, None]).numpy())
    np.testing.assert_allclose(model.traverse(targets)["test"], expected["test"], atol=1e-5)
    assert model.effect(*targets)["test"] > 0


@pytest.mark.slow
def test_vfae_takes_mmd_for_two_groups_and_mine_otherwise():
    two_groups = fitted(VFAEClassifier, ("sex",))
    assert "train_critic" not in two_groups.history_[0]
    assert "train_critic" in fitted(VFAEClassifier).history_[0]
    assert bias(two_groups) < 0.9 * bias(fitted(VFAEClassifier, ("sex",), fairness_weight=0))


def test_mmd_tells_groups_apart_at_any_scale():
    code = torch.randn(200, 2, generator=torch.Generator().manual_seed(0))
    group = (torch.arange(200) < 60).float()[:, None]
    apart = mean_discrepancy(code + 3 * group, group)
    assert apart > 10 * mean_discrepancy(code, group)
    torch.testing.assert_close(mean_discrepancy((code + 3 * group) / 50, group), apart)
    assert mean_discrepancy(code, torch.ones(200, 1)) == 0


@pytest.mark.slow
def test_brnet_clears_the_control_class():
    rows = (Y.median() >= Y) & (X.index >= TEST.start)
    control = fitted(BRNetClassifier, control_class=0)
    assert bias(control, rows) < 0.9 * bias(fitted(BRNetClassifier, fairness_weight=0), rows)


@pytest.mark.parametrize("cls", [BRNetClassifier, GradientReversalClassifier])
@pytest.mark.slow
def test_the_onlooking_decoder_learns(cls):
    decoded = fitted(cls).reconstruct(X[TEST])
    assert r2_score(X["test"][TEST], decoded["test"]) > 0.5


@pytest.mark.parametrize("cls", [BetaVAEClassifier, FactorVAEClassifier])
def test_transform_leaves_out_the_dropped_dimensions(cls):
    model = few_fit(cls, n_dropped=3)
    kept = np.delete(model.encode(X[FEW]), model.dropped_, axis=1)
    assert kept.shape == (90, 57)
    np.testing.assert_array_equal(model.transform(X[FEW]), kept)


def test_dropping_spares_the_dimension_that_holds_the_target():
    with_y, with_s = torch.tensor([[0.8, 0.3, 0.1, 0]]), torch.tensor([[0.6, 0.5, 0.2, 0]])
    assert most_biasing(with_y, with_s, 2).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("cls", "parameters", "message"),
    [
        (BetaVAEClassifier, {"beta": -1}, "beta must be"),
        (BetaVAEClassifier, {"n_dropped": 0.5}, "n_dropped must be a whole number"),
        (FactorVAEClassifier, {"n_dropped": 60}, "leaves nothing.*raise latent_dim"),
        (FFVAEClassifier, {"protected_dim": 0}, "protected_dim must be"),
        (FFVAEClassifier, {"latent_dim": 2}, "leaves nothing.*Raise latent_dim"),
        (FDVAEClassifier, {"mutual": None}, "mutual must be one of 'reencoded'.*'absent'"),
        (VFAERegressor, {"penalty": "mi"}, "penalty must be one of"),
        (VFAERegressor, {"penalty": "mmd"}, "one binary attribute.*mutual_information"),
        (BRNetClassifier, {"control_class": "healthy"}, "not one of the classes"),
    ],
)
def test_refusals(cls, parameters, message):
    with pytest.raises(ValueError, match=message):
        few_fit(cls, **parameters)
