"""What can be known of the GPU path on any machine, and the rest where there is a GPU."""

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fairproj import FDVAEClassifier, ProjectionFairRegressor, _training
from fairproj._training import rows, trial
from tests.base.test_every_pairing import INPUTS, S, X, Y
from tests.samples import COMPARISONS, ESTIMATORS, confounded, output, quick_fit

WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
INDEXING = {torch.ops.aten.index.Tensor, torch.ops.aten.index_put_.default}
CHECKED = {torch.ops.aten._linalg_check_errors.default}  # it reads a status from the device


class Stepped(Exception):
    pass


class NoHostTensors(TorchDispatchMode):
    """Refuse what CUDA would refuse or wait for. The meta device lets some of it pass."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        assert all(tensor.is_meta or tensor.ndim == 0 for tensor in tensors), operation
        return operation(*args, **(kwargs or {}))


class StepOnce(Callback):
    def on_batch_begin(self, net, batch, **_):
        with NoHostTensors():
            terms = net.step_(batch, batch)
        assert all(term.is_meta for term in terms.values())
        raise Stepped


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.slow_for(COMPARISONS)
def test_a_step_stays_on_the_device(cls, kind, monkeypatch):
    # A meta tensor has no values, so reading one on the host raises.
    monkeypatch.setattr(_training, "_generator", lambda rng, device: torch.Generator())
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: None)  # no fused kernel there
    monkeypatch.setattr(trial, "mse_loss", lambda *_: torch.ones(()))  # read before any step
    inputs, data = INPUTS[kind]
    with pytest.raises(Stepped):
        quick_fit(cls, data, Y, S, inputs=inputs, device="meta", callbacks=[StepOnce()])


class Trace(TorchDispatchMode):
    """List each operation, with its tensors' shapes and its other arguments."""

    def __init__(self):
        super().__init__()
        self.calls, self.waits = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        numbers = [leaf for leaf in leaves if isinstance(leaf, int | float)]
        tensors = [leaf for leaf in leaves if torch.is_tensor(leaf)]
        self.calls.append((operation, [tensor.shape for tensor in tensors], numbers))
        if operation in INDEXING:  # only a mask must be counted on the host
            self.waits += [operation for tensor in tensors if tensor.dtype == torch.bool]
        elif WAITING & set(operation.tags) or operation in CHECKED:
            self.waits.append(operation)
        return operation(*args, **(kwargs or {}))


class TraceSteps(Callback):
    def __init__(self):
        self.stages = []

    def on_train_begin(self, net, **_):
        net.module_.train()
        batches = [next(net.data.training_batches(net.batch_size))[1] for _ in range(3)]
        net.step_(batches[0], batches[0])  # the optimisers make their state
        self.stages.append([Trace(), Trace()])
        for trace, batch in zip(self.stages[-1], batches[1:], strict=True):
            with trace:
                net.step_(batch, batch)


@pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")
@pytest.mark.parametrize(
    ("cls", "kind"),
    [(cls, "table") for cls in ESTIMATORS]
    + [(ProjectionFairRegressor, kind) for kind in INPUTS if kind != "table"],
)
def test_every_step_is_the_same_operations_and_waits_for_none(cls, kind):
    (inputs, data), traced = INPUTS[kind], TraceSteps()
    quick_fit(cls, data, Y, S, inputs=inputs, max_epochs=1, device="cpu", callbacks=[traced])
    assert traced.stages
    for first, second in traced.stages:
        assert first.calls == second.calls
        assert any("adamw" in str(operation) for operation, *_ in first.calls)
        assert first.waits == []


@pytest.mark.gpu
def test_a_captured_step_goes_on_learning_when_replayed():
    class Replay(Callback):
        def on_train_begin(self, net, **_):
            _, batch = next(net.data.training_batches(net.batch_size))
            stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(3):
                    start = net.step_(batch)["loss"].item()
            torch.cuda.current_stream().wait_stream(stream)
            graph.register_generator_state(batch.generator)
            with torch.cuda.graph(graph):
                terms = net.step_(batch)
            for _ in range(20):
                graph.replay()
            assert net.step_.count.item() == 23
            assert terms["loss"].item() < start
            raise Stepped

    with pytest.raises(Stepped):
        quick_fit(ProjectionFairRegressor, X, Y, S, device="cuda", callbacks=[Replay()])


def test_running_out_of_memory_names_the_remedy():
    class Exhaust(Callback):
        def on_batch_begin(self, net, **_):
            raise torch.OutOfMemoryError("CUDA out of memory")

    with pytest.raises(torch.OutOfMemoryError, match="batch_size"):
        quick_fit(ProjectionFairRegressor, X, Y, S, callbacks=[Exhaust()])


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["table", "mesh", "image"])
def test_streamed_rows_give_the_resident_model(kind, monkeypatch):
    inputs, data = INPUTS[kind]
    options = {"inputs": inputs, "device": "cuda", "max_correlation": None}
    resident = quick_fit(FDVAEClassifier, data, Y, S, **options)
    monkeypatch.setattr(rows, "_DEVICE_SHARE", 0)
    streamed = quick_fit(FDVAEClassifier, data, Y, S, **options)
    np.testing.assert_allclose(output(streamed, data), output(resident, data), atol=0.02)


@pytest.mark.gpu
def test_a_gpu_learns_as_well_as_the_cpu():
    (X, y, S), (X_test, y_test, _) = confounded(2000), confounded(2000, seed=1)
    cpu, gpu = (
        ProjectionFairRegressor(device=device, random_state=0)
        .fit(X, y, sensitive_features=S)
        .score(X_test, y_test)
        for device in ("cpu", "cuda")
    )
    assert gpu == pytest.approx(cpu, abs=0.02)
