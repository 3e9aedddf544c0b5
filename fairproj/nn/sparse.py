"""A fixed sparse matrix as a layer."""

from __future__ import annotations

from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import embedding_bag


class SparseMatrix(nn.Module):
    """Maps (batch, n_columns, channels) to (batch, n_rows, channels).

    A batch of up to `copies` is multiplied where it lies, by a block-diagonal matrix; a larger
    one is folded into the channels, at the price of two copies. The transpose is tabulated too, so
    that the backward pass gathers instead of scattering, which is faster and deterministic.
    """

    def __init__(self, matrix: csr_array, copies: int) -> None:
        super().__init__()
        self.rows = _Rows(matrix, copies)
        self.columns = _Rows(matrix.T.tocsr(), copies)

    def forward(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self.rows, self.columns)


class _Rows(nn.Module):
    """Compressed rows, applied by `embedding_bag` because torch's CSR tensors are in beta."""

    indices: Tensor
    offsets: Tensor
    values: Tensor

    def __init__(self, matrix: csr_array, copies: int) -> None:
        super().__init__()
        self.copies = copies
        self.n_rows, n_columns = matrix.shape
        copy = torch.arange(copies)[:, None]
        for name, table in {
            "indices": (torch.tensor(matrix.indices) + copy * n_columns).int(),
            "offsets": (torch.tensor(matrix.indptr[:-1]) + copy * matrix.nnz).int(),
            "values": torch.tensor(matrix.data, dtype=torch.float32).repeat(copies, 1),
        }.items():
            self.register_buffer(name, table, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        batch, n_columns, channels = x.shape
        if batch > self.copies:
            wide = self(x.transpose(0, 1).reshape(1, n_columns, batch * channels))
            return wide.view(self.n_rows, batch, channels).transpose(0, 1).contiguous()
        # The fast kernel needs a contiguous table that asks for no gradient.
        return embedding_bag(
            self.indices[:batch].flatten(),
            x.detach().contiguous().view(-1, channels),
            self.offsets[:batch].flatten(),
            mode="sum",
            per_sample_weights=self.values[:batch].flatten(),
        ).view(batch, self.n_rows, channels)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: _Rows, columns: _Rows) -> Tensor:
        ctx.transposed = columns, rows
        return rows(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(grad, *ctx.transposed), None, None
