"""Random changes to a batch of (n, height, width, channels) images."""

from __future__ import annotations

import torch
from torch import Generator, Tensor

_TINT = 0.4  # a channel's own change, beside that of all


def jitter(images: Tensor, shift: float, flip: bool, generator: Generator) -> Tensor:
    """Move each image by up to a share of its sides.

    The edge's pixels fill the gap. With `flip`, half of the images are also mirrored.
    """
    n, height, width, _ = images.shape

    def draw(low: int, high: int) -> Tensor:
        return torch.randint(low, high + 1, (n, 1), generator=generator, device=images.device)

    def moved(side: int) -> Tensor:
        reach = int(shift * side)
        return (torch.arange(side, device=images.device) + draw(-reach, reach)).clamp(0, side - 1)

    rows, columns = moved(height), moved(width)
    if flip:
        columns = torch.where(draw(0, 1) > 0, columns.flip(1), columns)
    each = torch.arange(n, device=images.device)
    return images[each[:, None, None], rows[:, :, None], columns[:, None]]


def erase(images: Tensor, share: float, generator: Generator) -> Tensor:
    """Set a rectangle of each image to zero. It may reach over the edge."""

    def covered(side: int) -> Tensor:
        centres = images.new_empty(len(images), 1).uniform_(generator=generator) * side
        return (torch.arange(side, device=images.device) + 0.5 - centres).abs() < share * side / 2

    rows, columns = map(covered, images.shape[1:3])
    return images.masked_fill((rows[:, :, None] & columns[:, None])[..., None], 0)


def relight(images: Tensor, reach: float, spread: float, generator: Generator) -> Tensor:
    """Change the contrast, brightness and tint of centred images, whose values have a `spread`."""

    def draw(channels: int) -> Tensor:
        values = images.new_empty(len(images), 1, 1, channels)
        return values.uniform_(-reach, reach, generator=generator)

    return images * (1 + draw(1)) + spread * (draw(1) + _TINT * draw(images.shape[3]))
