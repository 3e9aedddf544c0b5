"""Setting aside the state of torch that the caller happens to be in."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def plain_torch(*, gradients: bool) -> Iterator[None]:
    """Run with no autocast, inference mode or default device, and name the remedy for memory.

    The default dtype is shared by all threads, so it is left alone, and layers name their own.
    """
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.set_grad_enabled(gradients))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        if torch.get_default_device().type != "cpu":  # entering one slows every operation
            stack.enter_context(torch.device("cpu"))
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise torch.OutOfMemoryError(
                "The GPU ran out of memory. Lower batch_size or the input kind's hidden_channels, "
                'run fewer fits on it at once, or set device="cpu".'
            ) from error
