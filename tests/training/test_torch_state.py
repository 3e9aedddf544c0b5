"""Whatever state the caller has put torch in, a model is the same."""

import pickle
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import pytest
import torch

from fairproj import FDVAEClassifier, ProjectionFairRegressor
from fairproj._training.global_state import plain_torch
from fairproj.nn import precision
from tests.base.test_every_pairing import DEVICES, INPUTS, S, Y, outputs
from tests.samples import COMPARISONS, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::fairproj.exceptions.FairnessWarning")


@contextmanager
def default_float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


STATES = {
    "float64": default_float64,
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": partial(torch.autocast, "cpu"),
    "meta": partial(torch.device, "meta"),
}
# Only the default dtype stays in force during a fit, so it alone can reach each method and kind.
CASES = [(state, ProjectionFairRegressor, kind) for state in STATES for kind in INPUTS]
CASES += [(state, FDVAEClassifier, "table") for state in STATES]
CASES += [("float64", cls, "table") for cls in COMPARISONS]


def torch_state():
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
    return *modes, torch.is_autocast_enabled("cpu"), torch.empty(0).type()


def results(cls, kind):
    inputs, data = INPUTS[kind]
    model = quick_fit(cls, data, Y, S, inputs=inputs, max_epochs=1, latent_dim=8, device="cpu")
    loaded = pickle.loads(pickle.dumps(model))
    decoded = loaded.reconstruct(data) if isinstance(data, np.ndarray) else None
    return outputs(model, data), outputs(loaded, data), decoded


usual = cache(results)


@pytest.mark.slow
@pytest.mark.parametrize(("state", "cls", "kind"), CASES)
def test_fitting_saving_and_predicting(state, cls, kind):
    with STATES[state]():
        before = torch_state()
        found = results(cls, kind)
        assert torch_state() == before
    np.testing.assert_equal(found, usual(cls, kind))


@pytest.mark.parametrize("device", DEVICES)
def test_lowered_precision_never_trains_on_stale_weights(device, monkeypatch):
    # Emulated where the processor lacks it, so that every machine takes this path.
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: True)
    weight, x = torch.ones(2, 2, device=device, requires_grad=True), torch.eye(2, device=device)
    with torch.autocast(device, torch.bfloat16), plain_torch(gradients=True):
        for expected in (1, 2):
            with precision.lowered(x):
                product = x @ weight
            assert (product.dtype, product[0, 0].item()) == (torch.bfloat16, expected)
            weight.detach().add_(1)
