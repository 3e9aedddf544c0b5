"""Each of skorch's callbacks has its effect, or is refused by name before any training."""

import copy
import json
import sys
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from skorch import callbacks as sk

from fairproj import FDVAEClassifier, ProjectionFairRegressor
from fairproj._training.net import StageNet
from fairproj.inputs import Table
from tests.samples import confounded, quick_fit

X, Y, S = confounded(100)
SMALL = {"inputs": Table(hidden_channels=(4,)), "latent_dim": 2, "batch_size": 40}  # two batches
TESTED = set()
REFUSED = [
    sk.BatchScoring("r2"),
    sk.EpochScoring("r2"),
    sk.InputShapeSetter(),
    sk.LoadInitState(sk.Checkpoint()),
    sk.WarmRestartLR,
]


def covers(*names):
    TESTED.update(names)
    return lambda test: test


def fit(*callbacks, cls=ProjectionFairRegressor, **options):
    options = SMALL | {"max_correlation": None, "early_stopping": False, "device": "cpu"} | options
    return quick_fit(cls, X, Y, S, callbacks=list(callbacks), **options)


def weights(model):
    return {name: value.float() for name, value in model._network.model.state_dict().items()}


def column(model, name):
    return [row[name] for row in model.history_]


class Record(sk.Callback):
    """Keep what `look` sees of the net as each epoch ends."""

    def __init__(self, look):
        self.look, self.seen = look, []

    def on_epoch_end(self, net, **_):
        self.seen.append(copy.deepcopy(self.look(net)))


def test_every_callback_of_skorch_is_listed():
    exported = {
        name
        for name, value in vars(sk).items()
        if name in sk.__all__ or (isinstance(value, type) and issubclass(value, sk.Callback))
    }
    refused = {getattr(callback, "__name__", type(callback).__name__) for callback in REFUSED}
    assert exported == TESTED | refused


@pytest.mark.parametrize(
    "callback",
    [
        *REFUSED,
        sk.PassthroughScoring("valid_loss"),
        sk.Checkpoint(f_pickle="net.pkl"),
        sk.TrainEndCheckpoint(f_pickle="net.pkl"),
    ],
)
def test_a_refusal_names_the_callback_before_any_training(callback, monkeypatch):
    monkeypatch.setattr(StageNet, "run", None)
    name = getattr(callback, "__name__", type(callback).__name__)
    for item in (callback, ("mine", callback)):
        with pytest.raises(ValueError, match=f"callbacks has {name}.*cannot work here"):
            fit(item)


def test_what_is_no_callback_is_refused():
    with pytest.raises(ValueError, match="'stop', which is not a skorch callback"):
        fit("stop")


@covers("Callback")
def test_a_callback_hears_each_event_and_looking_changes_nothing():
    heard = []

    def hear(event):
        return lambda self, net, **given: heard.append((event, given))

    events = [name for name in vars(sk.Callback) if name.startswith("on_")]
    model = fit(type("Listener", (sk.Callback,), {e: hear(e) for e in events})(), max_epochs=1)
    batch = ["on_batch_begin", "on_grad_computed", "on_batch_end"]
    expected = ["on_train_begin", "on_epoch_begin", *batch * 2, "on_epoch_end", "on_train_end"]
    assert [event for event, _ in heard] == expected
    assert {name for name, _ in heard[3][1]["named_parameters"]} <= set(weights(model))
    np.testing.assert_array_equal(model.predict(X), fit(max_epochs=1).predict(X))


def test_a_fit_leaves_the_users_objects_as_they_were(tmp_path):
    callbacks = [
        sk.EarlyStopping(),
        sk.LRScheduler("StepLR", step_size=1),
        sk.Freezer("decoder.*", at=2),
        sk.TrainEndCheckpoint(dirname=str(tmp_path)),
        sk.TensorBoard(MagicMock()),
    ]
    before = [dict(vars(callback)) for callback in callbacks]
    fit(("named", callbacks[0]), *callbacks[1:], cls=FDVAEClassifier)
    assert [vars(callback) for callback in callbacks] == before


@covers("Checkpoint", "TrainEndCheckpoint")
@pytest.mark.parametrize(
    ("cls", "monitor"), [(ProjectionFairRegressor, "valid_loss_best"), (FDVAEClassifier, None)]
)
def test_checkpoints_hold_the_weights_that_the_model_keeps(cls, monitor, tmp_path):
    at = {"dirname": str(tmp_path)}
    model = fit(sk.Checkpoint(monitor, **at), sk.TrainEndCheckpoint(**at), cls=cls)
    assert len(list(tmp_path.iterdir())) == 8
    for prefix in ("", "train_end_"):
        torch.testing.assert_close(torch.load(tmp_path / f"{prefix}params.pt"), weights(model))
        assert len(json.loads((tmp_path / f"{prefix}history.json").read_text())) == 2


def test_a_checkpoint_loads_its_best_epoch(tmp_path):
    def second(net):
        return len(net.history) == 2

    checkpoint = sk.Checkpoint(second, dirname=str(tmp_path), load_best=True)
    np.testing.assert_array_equal(fit(checkpoint, max_epochs=4).predict(X), fit().predict(X))


@covers("EarlyStopping")
@pytest.mark.parametrize(("load_best", "kept"), [(False, 3), (True, 1)])
def test_early_stopping(load_best, kept):
    model = fit(sk.EarlyStopping(patience=2, threshold=0.9, load_best=load_best), max_epochs=9)
    assert (model.n_epochs_, model.stopped_by_) == (3, "callback")
    np.testing.assert_array_equal(model.predict(X), fit(max_epochs=kept).predict(X))


@covers("Freezer", "Unfreezer")
def test_frozen_weights_rest_until_they_are_unfrozen():
    record = Record(lambda net: (net.module_.direction, net.module_.encoder.state_dict()))
    fit(sk.Freezer("encoder.*"), sk.Unfreezer("encoder.*", at=3), record, max_epochs=3)
    (direction, first), (moved, second), (_, third) = record.seen
    assert not torch.equal(direction, moved)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert not all(torch.equal(second[name], third[name]) for name in second)


@covers("Initializer", "ParamMapper")
@pytest.mark.parametrize(("kind", "at"), [(sk.Initializer, 1), (sk.ParamMapper, 2)])
def test_weights_that_are_set_and_frozen_end_as_they_were_set(kind, at):
    model = fit(kind("direction", torch.nn.init.ones_, at=at), sk.Freezer("direction", at=at))
    assert (weights(model)["direction"] == 1).all()


def test_a_later_stage_does_not_initialise_what_an_earlier_one_trained():
    model = fit(sk.Initializer("encoder.*", torch.nn.init.zeros_), cls=FDVAEClassifier)
    assert any(value.any() for name, value in weights(model).items() if name.startswith("encoder."))


@covers("LRScheduler")
@pytest.mark.parametrize(("step_every", "factor"), [("epoch", 0.5), ("batch", 0.25)])
def test_a_schedule_reaches_every_optimiser(step_every, factor):
    class Rates(sk.Callback):
        def on_grad_computed(self, net, **_):
            groups = [group for own in net.step_.optimizers for group in own.param_groups]
            rates.setdefault((net.stage.prefix, len(net.history)), [g["lr"] for g in groups])

    rates, schedule = {}, sk.LRScheduler("StepLR", step_size=1, gamma=0.5, step_every=step_every)
    fit(schedule, Rates(), cls=FDVAEClassifier)
    assert len(rates["", 1]) > 1
    for stage in ("", "downstream_"):
        np.testing.assert_allclose(rates[stage, 2], factor * np.array(rates[stage, 1]))


def test_the_default_schedule_and_one_that_watches_the_loss():
    assert column(fit(sk.LRScheduler(max_lr=0.02)), "event_lr")[0] == pytest.approx(0.02)
    plateau = sk.LRScheduler("ReduceLROnPlateau", monitor="valid_loss", patience=0, threshold=0.9)
    rates = column(fit(plateau, max_epochs=3, learning_rate=0.01), "event_lr")
    assert rates == pytest.approx([0.01, 0.01, 0.001])


@covers("GradientNormClipping")
def test_clipping_bounds_the_gradients_of_every_optimiser():
    class Norms(sk.Callback):
        def on_grad_computed(self, net, named_parameters, **_):
            gradients = [p.grad.flatten() for _, p in named_parameters if p.grad is not None]
            norms.append(torch.cat(gradients).norm().item())

    norms = []
    clipped = fit(sk.GradientNormClipping(1e-6), Norms(), cls=FDVAEClassifier)
    assert norms == pytest.approx([1e-6] * len(norms), rel=1e-2)
    assert not np.allclose(clipped.encode(X), fit(cls=FDVAEClassifier).encode(X))


@covers("EpochTimer")
def test_the_timer_may_be_given_as_a_class():
    assert min(column(fit(sk.EpochTimer), "dur")) > 0


@covers("PassthroughScoring")
def test_a_score_of_each_batch_is_averaged():
    class Count(sk.Callback):
        def on_batch_end(self, net, **_):
            net.history.record_batch("place", len(net.history[-1, "batches"]))

    assert column(fit(Count(), sk.PassthroughScoring("place", on_train=True)), "place") == [1.5] * 2


@covers("PrintLog")
def test_the_log_is_printed(capsys):
    model = fit(sk.PrintLog())
    header, _, _, last = capsys.readouterr().out.splitlines()
    assert "valid_quality" in header
    assert f"{model.history_[-1]['valid_loss']:.4f}" in last


@covers("ProgressBar")
@pytest.mark.parametrize("total", ["auto", "count"])
def test_the_bar_counts_the_batches(total, capsys):
    record = Record(lambda net: [getattr(net.callbacks_[1][1].pbar_, a) for a in ("n", "total")])
    fit(record, sk.ProgressBar(total))
    assert record.seen[-1] == [2, 2]
    assert "0/2" in capsys.readouterr().err


@covers("TensorBoard")
def test_tensorboard_is_closed_after_the_last_stage():
    writer = MagicMock()
    loss = fit(sk.TensorBoard(writer), cls=FDVAEClassifier).history_[1]["valid_loss"]
    writer.add_scalar.assert_any_call(tag="Loss/valid_loss", scalar_value=loss, global_step=2)
    writer.close.assert_called_once()
    assert writer.mock_calls[-1][0] == "close"


@covers("WandbLogger")
def test_wandb(tmp_path):
    run = MagicMock(dir=str(tmp_path))
    model = fit(sk.WandbLogger(run))
    assert run.log.call_args.args[0]["valid_loss"] == model.history_[-1]["valid_loss"]
    torch.testing.assert_close(torch.load(tmp_path / "best_model.pth"), weights(model))


@covers("SacredLogger")
def test_sacred():
    experiment = MagicMock()
    loss = fit(sk.SacredLogger(experiment, log_on_batch_end=True)).history_[1]["valid_loss"]
    experiment.log_scalar.assert_any_call("valid_loss_epoch", loss, 2)
    assert [c.args[0] for c in experiment.log_scalar.mock_calls].count("train_loss_batch") == 4


@covers("MlflowLogger")
def test_mlflow():
    run, client = MagicMock(), MagicMock()
    loss = fit(sk.MlflowLogger(run, client), cls=FDVAEClassifier).history_[1]["valid_loss"]
    client.log_metric.assert_any_call(run.info.run_id, "valid_loss", loss, step=2)
    assert client.log_artifact.called
    client.set_terminated.assert_called_once()


@covers("NeptuneLogger")
def test_neptune(monkeypatch):
    for module in ("neptune", "neptune.types", "neptune.handler"):
        monkeypatch.setitem(sys.modules, module, MagicMock(Handler=type("Handler", (), {})))
    run = MagicMock()
    loss = fit(sk.NeptuneLogger(run), cls=FDVAEClassifier).history_[1]["valid_loss"]
    run["training"]["validation"]["epoch"]["loss"].append.assert_any_call(loss)
    run.stop.assert_called_once()
