"""The SpiralNet++ encoder and decoder (Gong et al., 2019), reordered for speed.

A spiral convolution concatenates the features along each vertex's spiral and applies one linear
map. The layers here compute that function with one dense and one sparse product each, and always
put the dense one where the mesh is coarser. Features are (batch, vertices, channels).
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Generator, Tensor, nn

from fairproj.geometry.hierarchy import SPIRAL_LENGTH, Level
from fairproj.nn.kernels import biased_elu, linear
from fairproj.nn.layers import Linear, uniform
from fairproj.nn.pooled import Filters
from fairproj.nn.sparse import SparseMatrix

# On the CPU a batch is cut until no temporary has more values than this. Larger ones fall out of
# the cache, and the allocator maps and faults in their pages afresh at every step.
_CHUNK_VALUES = 2**21
_CHUNK_SIZES = (64, 32, 16, 8, 4, 2, 1)


class SpiralEncoder(nn.Module):
    """Maps flat meshes, (batch, n_vertices * n_channels), to (batch, width).

    Its dense layer has a weight for each place, and would have to learn a mark at every one. So it
    also reads the `pooled` filters.
    """

    def __init__(
        self,
        levels: Sequence[Level],
        n_channels: int,
        hidden_channels: Sequence[int],
        width: int,
        generator: Generator,
        pooled: Filters | None = None,
    ) -> None:
        super().__init__()
        self.pooled = pooled
        self.input_shape = len(levels[0]["spirals"]), n_channels
        stages = zip(levels, (n_channels, *hidden_channels[:-1]), hidden_channels, strict=True)
        self.layers = nn.ModuleList(_DownConvolution(*stage, generator) for stage in stages)
        n_features = len(levels[-1]["kept"]) * hidden_channels[-1]
        self.output = _dense(n_features + (len(pooled.mean) if pooled else 0), width, generator)

    def forward(self, x: Tensor) -> Tensor:
        chunks = _in_chunks(x.unflatten(1, self.input_shape), *self.layers)
        features = torch.cat(list(chunks)).flatten(1)
        return self.output(torch.cat([features, self.pooled(x)], 1) if self.pooled else features)


class SpiralDecoder(nn.Module):
    """Maps (batch, width) to flat meshes, (batch, n_vertices * n_channels)."""

    def __init__(
        self,
        levels: Sequence[Level],
        n_channels: int,
        hidden_channels: Sequence[int],
        width: int,
        generator: Generator,
    ) -> None:
        super().__init__()
        self.coarsest_shape = len(levels[-1]["kept"]), hidden_channels[-1]
        self.input = _dense(width, math.prod(self.coarsest_shape), generator)
        inputs = (*hidden_channels[1:], hidden_channels[-1])
        stages = list(zip(levels, inputs, hidden_channels, strict=True))
        self.layers = nn.ModuleList(_UpConvolution(*stage, generator) for stage in stages[::-1])
        self.output = _OutputConvolution(levels[0], hidden_channels[0], n_channels, generator)

    def forward(self, z: Tensor) -> Tensor:
        x = self.input(z).unflatten(1, self.coarsest_shape)
        return torch.cat(list(_in_chunks(x, *self.layers, self.output))).flatten(1)


class _Convolution(nn.Module):
    """The parameters of a spiral convolution; `weight` is (spiral position, n_out, n_in)."""

    def __init__(self, n_in: int, n_out: int, values_per_mesh: int, generator: Generator) -> None:
        super().__init__()
        bound = math.sqrt(6 / (SPIRAL_LENGTH * n_in + n_out))  # Xavier, over the whole spiral
        self.weight = uniform((SPIRAL_LENGTH, n_out, n_in), bound, generator)
        self.bias = nn.Parameter(torch.zeros(n_out))
        self.chunk_size = next((n for n in _CHUNK_SIZES if n * values_per_mesh <= _CHUNK_VALUES), 1)

    def shares(self, x: Tensor) -> Tensor:
        """Return what each vertex adds to a spiral from each position: (batch, 9 n, n_out)."""
        return linear(x, self.weight.flatten(0, 1)).unflatten(2, (SPIRAL_LENGTH, -1)).flatten(1, 2)


class _DownConvolution(_Convolution):
    """Convolution, ELU and pooling. Pooling only selects, so only kept vertices are computed."""

    def __init__(self, level: Level, n_in: int, n_out: int, generator: Generator) -> None:
        spirals = level["spirals"][level["kept"]]
        super().__init__(n_in, n_out, max(spirals.size * n_in, len(spirals) * n_out), generator)
        matrix = _weighted_sums(spirals.reshape(-1, 1), 1.0, len(level["spirals"]))
        self.gather = SparseMatrix(matrix, self.chunk_size)

    def forward(self, x: Tensor) -> Tensor:
        spirals = self.gather(x).unflatten(1, (-1, SPIRAL_LENGTH)).flatten(2)
        return biased_elu(linear(spirals, self.weight.transpose(0, 1).flatten(1)), self.bias)


class _UpConvolution(_Convolution):
    """Up-sampling, convolution and ELU.

    The weights commute with interpolation, so the shares are computed on the coarse mesh, at a
    quarter of the cost. One sparse product then both interpolates and sums them.
    """

    def __init__(self, level: Level, n_in: int, n_out: int, generator: Generator) -> None:
        spirals, n_shares = level["spirals"], len(level["kept"]) * SPIRAL_LENGTH
        super().__init__(n_in, n_out, n_shares * n_out, generator)
        shares = level["corners"][spirals] * SPIRAL_LENGTH + np.arange(SPIRAL_LENGTH)[:, None]
        matrix = _weighted_sums(shares, level["weights"][spirals], n_shares)
        self.collect = SparseMatrix(matrix, self.chunk_size)

    def forward(self, x: Tensor) -> Tensor:
        return biased_elu(self.collect(self.shares(x)), self.bias)


class _OutputConvolution(_Convolution):
    """The last, linear convolution: narrowed to the few output channels before the gather."""

    def __init__(self, level: Level, n_in: int, n_out: int, generator: Generator) -> None:
        spirals = level["spirals"]
        super().__init__(n_in, n_out, max(len(spirals) * n_in, spirals.size * n_out), generator)
        shares = spirals * SPIRAL_LENGTH + np.arange(SPIRAL_LENGTH)
        self.collect = SparseMatrix(_weighted_sums(shares, 1.0, spirals.size), self.chunk_size)

    def forward(self, x: Tensor) -> Tensor:
        return self.collect(self.shares(x)) + self.bias


def _in_chunks(x: Tensor, layer: Any, *later: Any) -> Iterator[Tensor]:
    """Run the layers in turn, finishing each chunk of the batch while it is still in the cache."""
    chunks = x.split(layer.chunk_size) if x.is_cpu and len(x) > layer.chunk_size else [x]
    for chunk in chunks:
        if later:
            yield from _in_chunks(layer(chunk), *later)
        else:
            yield layer(chunk)


def _weighted_sums(columns: np.ndarray, weights: np.ndarray | float, n_columns: int) -> csr_array:
    """Return the matrix whose row i sums over `columns[i]`, with repeats merged and no zeros."""
    rows = np.indices(columns.shape)[0]
    entries = np.broadcast_to(weights, columns.shape).ravel(), (rows.ravel(), columns.ravel())
    matrix = csr_array(entries, shape=(len(columns), n_columns))
    matrix.eliminate_zeros()
    return matrix


def _dense(n_in: int, n_out: int, generator: Generator) -> Linear:
    layer = Linear(n_in, n_out, generator)
    nn.init.xavier_uniform_(layer.weight, generator=generator)
    return layer
