from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch.callbacks import Callback, EarlyStopping, GradientNormClipping, LRScheduler

from fairproj import ProjectionFairClassifier, ProjectionFairRegressor
from fairproj._training.network import NetworkOutputs
from fairproj.metrics import fairness_scorer
from fairproj.model_selection import SemiSupervisedSplit, best_within
from tests.samples import MAIN, confounded, output, quick, quick_fit

X, Y, S = confounded(400)


def regress(**parameters):
    return quick_fit(ProjectionFairRegressor, X, Y, S, **parameters)


@pytest.mark.parametrize("cls", MAIN)
@pytest.mark.filterwarnings("ignore:.*so few that one decision moves")
def test_a_seed_repeats_under_threads_and_leaves_global_generators(cls):
    def state():
        return torch.get_rng_state().tolist(), np.random.get_state()[1:3]  # noqa: NPY002

    def predictions(seed):
        return output(quick_fit(cls, X, Y, S, random_state=seed, device="cpu"), X)

    before = state()
    first, second, other = Parallel(3, backend="threading")(map(delayed(predictions), [0, 0, 1]))
    np.testing.assert_equal(state(), before)
    np.testing.assert_array_equal(first, second)
    assert not np.allclose(first, other)


def test_traversals_take_the_predictions_from_the_folds_without_running_them_again():
    with mock.patch.object(NetworkOutputs, "predict", side_effect=AssertionError):
        model = regress()
    scores = model.transform(X)
    np.testing.assert_allclose(model._effects["score_range"], [scores.min(0), scores.max(0)])


@pytest.mark.parametrize("cls", MAIN)
def test_history(cls):
    model = quick_fit(cls, X, Y, S, max_epochs=3, early_stopping=False)
    history = pd.DataFrame(model.history_)
    assert model.n_epochs_ == 3
    assert history["epoch"].tolist() == [1, 2, 3]
    assert {"train_reconstruction", "valid_correlation[sex]"} <= set(history)
    assert history["train_loss"].is_monotonic_decreasing
    assert 0 < history["valid_quality"].iloc[-1] < 1


def test_early_stopping_keeps_the_best_epoch():
    stopped = regress(max_epochs=300)
    best = int(pd.DataFrame(stopped.history_)["valid_loss"].argmin()) + 1
    assert best < stopped.n_epochs_ < 300
    exact = regress(max_epochs=best, early_stopping=False)
    np.testing.assert_array_equal(stopped.predict(X), exact.predict(X))


def test_skorch_callbacks():
    assert (
        regress(max_epochs=9, callbacks=[EarlyStopping(patience=2, threshold=0.9)]).n_epochs_ == 3
    )
    rates = regress(learning_rate=0.01, callbacks=[LRScheduler("StepLR", step_size=1, gamma=0.5)])
    assert [row["event_lr"] for row in rates.history_] == [0.01, 0.005]
    frozen = regress(callbacks=[GradientNormClipping(1e-12)])
    assert frozen.history_[-1]["train_loss"] > regress().history_[-1]["train_loss"] + 1


def test_progress_shows_only_when_asked(capsys):
    regress()
    assert capsys.readouterr() == ("", "")
    regress(verbose=1)
    assert "2/2" in capsys.readouterr().err


def test_a_loss_that_turns_nan_is_named():
    with pytest.raises(ValueError, match=r"epoch 1: .*reconstruction.*learning_rate"):
        regress(learning_rate=1e20)


class Interrupt(Callback):
    def on_epoch_end(self, net, **_):
        raise KeyboardInterrupt


def test_ctrl_c_stops_a_search():
    model = quick(ProjectionFairRegressor, callbacks=[EarlyStopping(), Interrupt()])
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(model, {"latent_dim": [2, 3]}).fit(X, Y, sensitive_features=S)


class Spy(Callback):
    def __init__(self):
        self.steps = []  # shared with the copy that a fit makes

    def on_grad_computed(self, net, batch, **_):
        self.steps.append((len(batch.x), net.module_.direction.grad is not None))


def test_algorithm_1_alternates_half_batches_and_spares_p():
    spy, y = Spy(), Y.mask(Y.index >= 96)
    parameters = {"batch_size": 64, "max_epochs": 1, "validation_fraction": 0, "callbacks": [spy]}
    quick_fit(ProjectionFairRegressor, X, y, S, semi_supervised=True, **parameters)
    assert spy.steps == [(32, False), (32, True)] * 3


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_over_a_pipeline(routing):
    columns = None if routing else ["age", "sex"]
    model = quick(ProjectionFairRegressor, sensitive_columns=columns)
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(
            make_pipeline(FunctionTransformer(), model),
            {"projectionfairregressor__max_correlation": [0.0, 0.15, 1.0]},
            scoring={"r2": "r2", "bias": fairness_scorer("correlation", sensitive_columns=columns)},
            refit=best_within("r2", {"bias": 0.35}),
            cv=2,
            error_score="raise",
        )
        search.fit(X, Y, sensitive_features=S) if routing else search.fit(X.join(S), Y)
    assert search.best_estimator_[-1].max_correlation == 0.15


def test_semi_supervised_cross_validation():
    y = (Y.median() < Y).astype(int).mask(Y.index % 2 == 0, -1)
    model = quick(ProjectionFairClassifier, semi_supervised=True, sensitive_columns=["age", "sex"])
    scores = cross_validate(model, X.join(S), y, cv=SemiSupervisedSplit(2), scoring="roc_auc")
    assert scores["test_score"].min() > 0.65
