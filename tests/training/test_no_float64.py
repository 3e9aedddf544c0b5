"""A device such as Apple's "mps" has no float64. This simulates one, under the name "meta"."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from fairproj import FairTransformer, ProjectionFairRegressor, _training
from fairproj.inputs import Image
from fairproj.inputs._pretrained import Pretrained
from fairproj.nn import precision
from tests.base.test_every_pairing import INPUTS, S, Y, outputs
from tests.samples import ESTIMATORS, quick, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")

MOVES = {torch.ops.aten.copy_.default, torch.ops.aten._to_copy.default}
INDEXES = {torch.ops.aten.index.Tensor, torch.ops.aten.index_put_.default}


class Remote(torch.Tensor):
    """It says that it is on the device, and keeps its values on the CPU."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("This device has no float64.")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        new = cls._make_wrapper_subclass(cls, held.shape, dtype=held.dtype, device="meta", **layout)
        new.held = held
        return new

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})


def run(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
    is_remote = any(isinstance(tensor, Remote) for tensor in tensors)
    stays = is_remote if kwargs.get("device") is None else kwargs["device"].type == "meta"
    if not (is_remote or stays):
        return operation(*args, **kwargs)
    if is_remote and operation not in MOVES | INDEXES:
        assert all(isinstance(own, Remote) or not own.ndim for own in tensors), operation
    inner, named = tree_map_only(Remote, lambda own: own.held, (args, kwargs))
    result = operation(
        *inner, **named | {"device": torch.device("cpu")} if "device" in named else named
    )
    if operation._schema.is_mutable:
        return None if result is None else kwargs.get("out", args[0])
    if not stays:
        return result
    result = tree_map_only(torch.Tensor, Remote, result)
    return return_and_correct_aliasing(operation, args, kwargs, result)


class Device(TorchDispatchMode):
    used = False

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = run(operation, args, kwargs or {})
        self.used |= isinstance(result, Remote)
        return result


class KeepValues(TorchFunctionMode):
    """`tensor` and `as_tensor` would skip the values on their way to the meta device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (torch.tensor, torch.as_tensor) and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        return function(*args, **kwargs)


@pytest.fixture
def device(monkeypatch):
    make = _training._generator
    monkeypatch.setattr(_training, "_generator", lambda rng, device: make(rng, "cpu"))
    adam = import_module("torch.optim.adam")
    monkeypatch.setattr(adam, "_device_dtype_check_for_fused", lambda *_, **__: None)
    monkeypatch.setattr(precision, "has_bfloat16", lambda device: False)  # which only a CPU has
    # Inference mode would hand the simulation operations that are not yet broken into simple ones.
    monkeypatch.setattr(Pretrained, "_features", torch.no_grad()(Pretrained._features.__wrapped__))
    return Device()


def results(model, data):
    found = [outputs(model, data), model.reconstruct(data)]
    if hasattr(model, "predict") and not getattr(model.inputs, "encoder", None):
        found += [model.saliency(data[:3]), model.effect(0.4, 0.6, per="target")]
    values = (np.asarray(own).ravel() for own in tree_leaves(found))
    return [np.array([v for v in own if isinstance(v, float | np.floating)]) for own in values]


def test_the_simulated_device_refuses_what_mps_does(device):
    with KeepValues(), device:
        x = torch.tensor([1.0, 2.0], device="meta")
        assert (x * 2).cpu().double().tolist() == [2, 4]
        for wrong in (x.double, lambda: torch.as_tensor(np.ones(2), device="meta")):
            with pytest.raises(TypeError, match="no float64"):
                wrong()


ENCODER = str(Path(__file__).parents[1] / "saved" / "encoder")
KINDS = INPUTS | {
    "pretrained": (Image(encoder=ENCODER, size=16, precision="float32"), INPUTS["image"][1])
}
FAST = {(ProjectionFairRegressor, kind) for kind in ("table", "mesh")}
CASES = [(ProjectionFairRegressor, kind) for kind in KINDS]
CASES += [
    (cls, "table") for cls in [*ESTIMATORS, FairTransformer] if cls is not ProjectionFairRegressor
]


@pytest.mark.parametrize(
    ("cls", "kind"), [pytest.param(*c, marks=() if c in FAST else pytest.mark.slow) for c in CASES]
)
def test_a_fit_there_gives_the_model_of_the_cpu(cls, kind, device):
    inputs, data = KINDS[kind]

    def fit(**options):
        options |= {"inputs": inputs, "max_epochs": 1}
        if cls is FairTransformer:
            return quick(cls, **options).fit(data, Y, sensitive_features=S["sex"])
        return quick_fit(cls, data, Y, S, **options)

    with KeepValues(), device:
        found = results(fit(device="meta"), data)
    assert device.used
    for own, expected in zip(found, results(fit(device="cpu"), data), strict=True):
        np.testing.assert_allclose(own, expected, atol=0.05 * np.abs(expected).max(initial=0))
