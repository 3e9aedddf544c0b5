import copy
import math

import pytest
import torch
from scipy.sparse import csr_array
from torch import nn
from torch.testing import assert_close

from fairproj.geometry.hierarchy import build_hierarchy
from fairproj.nn import spiral
from fairproj.nn.sparse import SparseMatrix
from fairproj.nn.spiral import SpiralDecoder, SpiralEncoder
from tests import plain_spiral
from tests.geometry.test_geometry import sphere

WIDTH = 5


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    """Make small meshes split their batches, at more than one level, as large ones do."""
    monkeypatch.setattr(spiral, "_CHUNK_VALUES", 2**13)


def autoencoder(n_vertices=150, n_channels=3, hidden_channels=(4, 6, 7)):
    levels = build_hierarchy(*sphere(n_vertices), len(hidden_channels))
    arguments = levels, n_channels, hidden_channels, WIDTH, torch.Generator().manual_seed(0)
    return levels, nn.Sequential(SpiralEncoder(*arguments), SpiralDecoder(*arguments))


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(1))


def with_gradients(output, *inputs):
    return output, *torch.autograd.grad(output, inputs, normal(*output.shape, dtype=output.dtype))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-5)])
@pytest.mark.parametrize("batch", [1, 7, 67])
@pytest.mark.parametrize(
    ("n_vertices", "n_channels", "hidden_channels"),
    [(150, 3, (4, 6, 7)), (150, 1, (16,)), (12, 2, (1, 2, 3, 4)), (4, 3, (32, 32, 32, 64))],
)
def test_outputs_and_gradients_equal_the_plain_network(
    n_vertices, n_channels, hidden_channels, batch, dtype, tolerance
):
    levels, model = autoencoder(n_vertices, n_channels, hidden_channels)
    encoder, decoder = model.to(dtype)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data = normal(*parameter.shape, dtype=dtype)

    for module, plain, n_in in [
        (encoder, plain_spiral.encode, n_vertices * n_channels),
        (decoder, plain_spiral.decode, WIDTH),
    ]:
        x = normal(batch, n_in, dtype=dtype).requires_grad_()
        tuned = with_gradients(module(x), x, *module.parameters())
        expected = with_gradients(plain(module, levels, x), x, *module.parameters())
        for actual, wanted in zip(tuned, expected, strict=True):
            assert_close(actual, wanted, rtol=0, atol=tolerance * wanted.abs().max().item())


@pytest.mark.parametrize("copies", [1, 3, 5])
def test_a_sparse_matrix_takes_batches_of_any_size(copies):
    dense = normal(6, 4).relu()
    dense[-1], dense[:, -1] = 0, 0
    layer = SparseMatrix(csr_array(dense.numpy()), copies)
    x = normal(3, 4, 2).requires_grad_()
    assert_close(with_gradients(layer(x), x), with_gradients(dense @ x, x))


def test_a_row_alone_equals_that_row_in_a_batch():
    model = copy.deepcopy(autoencoder()[1]).double()
    x = normal(11, 450, dtype=torch.float64)
    with torch.no_grad():
        assert_close(torch.cat([model(row) for row in x.split(1)]), model(x), rtol=0, atol=1e-14)


def test_results_repeat_exactly_and_leave_the_global_generator_and_the_input_alone():
    state, x = torch.get_rng_state(), normal(11, 450)
    (_, first), (_, second) = autoencoder(), autoencoder()
    results = [with_gradients(model(x), *model.parameters()) for model in (first, second)]
    assert_close(*results, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(x, normal(11, 450))


def test_the_published_architecture_has_its_published_size():
    levels, _ = autoencoder(5023, hidden_channels=(1, 1, 1, 1))
    arguments = levels, 3, (32, 32, 32, 64), 32, torch.Generator()
    model = nn.Sequential(SpiralEncoder(*arguments), SpiralDecoder(*arguments))
    assert sum(tensor.numel() for tensor in model.state_dict().values()) == 195_875


def test_weights_start_xavier_uniform_and_biases_at_zero():
    _, model = autoencoder(hidden_channels=(16, 32))
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            assert not parameter.any()
        else:
            fans = parameter.shape[-2] + parameter.numel() // parameter.shape[-2]
            assert parameter.abs().max().item() == pytest.approx(math.sqrt(6 / fans), rel=0.02)


def test_zeroing_the_output_weight_silences_a_module_but_lets_it_learn():
    for module, n_in in zip(autoencoder()[1], (450, WIDTH), strict=True):
        nn.init.zeros_(module.output.weight)
        output, gradient = with_gradients(module(normal(3, n_in)), module.output.weight)
        assert not output.any()
        assert gradient.all()


def test_a_training_step_runs_on_another_device():
    model = autoencoder()[1].to("meta")
    output = model(torch.empty(67, 450, device="meta"))
    output.sum().backward()
    assert output.shape == (67, 450)
    assert all(parameter.grad.is_meta for parameter in model.parameters())
