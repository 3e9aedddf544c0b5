"""Ordinary tensor operations, arranged for tall and narrow inputs on the CPU."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

_HAS_ONEDNN = torch.backends.mkldnn.is_available()


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """Return `x @ weight.T`."""
    if not (x.is_cpu and x.dtype == torch.float32 and _HAS_ONEDNN):
        return functional.linear(x, weight)
    # As a 1 × 1 convolution this runs in oneDNN, which on AMD processors is over twice as fast as
    # MKL. The dilation changes no value; without it torch sends a single thread back to MKL.
    image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    image = functional.conv2d(image, weight[:, :, None, None], dilation=2)
    return image.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def biased_elu(scratch: Tensor, bias: Tensor) -> Tensor:
    """Return `elu(scratch + bias)` in the memory of `scratch`, which must have no other use."""
    return _BiasedElu.apply(scratch, bias)


class _BiasedElu(torch.autograd.Function):
    """Autograd would follow `elu_` on a view with several copies in the backward pass."""

    @staticmethod
    def forward(ctx: Any, scratch: Tensor, bias: Tensor) -> Tensor:
        x = scratch.detach().add_(bias)
        if x.is_cpu:
            # These five passes are quicker than the one `expm1` in torch's own ELU.
            negative = x.clamp(max=0).mul_(math.log2(math.e)).exp2_().sub_(1)
            result = torch.maximum(x, negative, out=x)
        else:
            result = functional.elu_(x)
        ctx.save_for_backward(result)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        (result,) = ctx.saved_tensors
        grad = torch.ops.aten.elu_backward(
            grad, alpha=1, scale=1, input_scale=1, is_result=True, self_or_result=result
        )
        return grad, grad.flatten(0, -2).sum(dim=0)
