"""Mixed precision, for image convolutions alone. Codes, losses and statistics stay in float32."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch import Tensor


@cache
def has_bfloat16(device_type: str) -> bool:
    """Whether the hardware has instructions for it. Emulated, it is slower than float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def lowered(x: Tensor) -> AbstractContextManager:
    """Where it is faster, use bfloat16, which has float32's range and so needs no loss scaling.

    Prediction is in float64, and is never lowered.
    """
    if x.dtype == torch.float32 and has_bfloat16(x.device.type):
        # Inside a caller's autocast the cache would outlive a step, and keep stale weights.
        return torch.autocast(x.device.type, torch.bfloat16, cache_enabled=False)
    return nullcontext()
