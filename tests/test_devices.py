"""What can be known of the GPU path on any machine, and the rest where there is a GPU."""

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fairproj import FDVAEClassifier, ProjectionFairRegressor, _training
from fairproj._training import rows
from tests.samples import ESTIMATORS, confounded, output, quick_fit
from tests.test_every_pairing import INPUTS, S, X, Y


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
            terms = net.train_step(batch, batch)
        assert all(term.is_meta for term in terms.values())
        raise Stepped


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_a_step_stays_on_the_device(cls, kind, monkeypatch):
    # A meta tensor has no values, so reading one on the host raises.
    monkeypatch.setattr(_training, "_generator", lambda rng, device: torch.Generator())
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: None)  # no fused kernel there
    inputs, data = INPUTS[kind]
    with pytest.raises(Stepped):
        quick_fit(cls, data, Y, S, inputs=inputs, device="meta", callbacks=[StepOnce()])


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
