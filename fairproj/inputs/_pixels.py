"""Images as their own pixels, for convolutional networks that train from scratch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import torch
from torch import Generator, Tensor, nn

from fairproj._training.kind import Pace, check_widths
from fairproj._training.rows import Rows
from fairproj.inputs._pictures import Pictures, channel_statistics
from fairproj.nn.augmentation import erase, jitter, relight
from fairproj.nn.convolutional import ImageDecoder, ImageEncoder

# Under unit noise a VAE would keep a few nats of a photograph, and nothing of the labels.
_LEAST_NOISE = 0.05


@dataclass(frozen=True)
class Pixels:
    """What is learned goes on the `Image`, whose fields are what is saved."""

    image: Pictures

    is_tabular = False

    @property
    def code_cost(self) -> float:
        return max(self.image._gain**2, _LEAST_NOISE)

    def learn(self, images: np.ndarray) -> None:
        image = self.image
        if image.size is not None:
            raise ValueError(
                "size is for a pretrained encoder, and encoder is None. Leave size out, and "
                "resize the images in X yourself."
            )
        if image.revision is not None:
            raise ValueError(
                "revision is for a pretrained encoder, and encoder is None. Set encoder, or leave "
                "revision out."
            )
        for name in ("shift", "erase", "relight"):
            share = getattr(image, name)
            if not (isinstance(share, Real) and 0 <= float(share) < 1):
                raise ValueError(f"{name} must be a share, from 0 to 1; got {share!r}.")
        if not isinstance(image.flip, bool | np.bool_):
            raise ValueError(f"flip must be True or False; got {image.flip!r}.")
        image.fingerprint_, image.n_values_ = None, images[0].size
        image.mean_, spread = channel_statistics(images)
        image.scale_ = spread / image._gain

    def values(self, images: np.ndarray) -> np.ndarray:
        return images

    def compact(self, standardised: Rows, X: np.ndarray) -> Rows:
        """Keep bytes as bytes until a batch is drawn."""
        if X.dtype != np.uint8:
            return standardised
        image, device = self.image, standardised.device
        factor, offset = (
            torch.tensor(np.resize(values, image.n_values_), dtype=torch.float32, device=device)
            for values in (1 / image.scale_, -image.mean_ / image.scale_)
        )
        return replace(
            standardised,
            read=lambda rows: X[rows].reshape(len(rows), -1),
            expand=lambda batch: torch.addcmul(offset, batch.float(), factor),
        )

    def vary(self, x: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        image = self.image
        seen = whole = jitter(x.unflatten(1, self._shape), image.shift, image.flip, generator)
        if whole.shape[3] == 3:
            seen = relight(whole, image.relight, image._gain, generator)
        return whole.flatten(1), erase(seen, image.erase, generator).flatten(1)

    def to_pixels(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), -1, len(self.image.mean_)) * self.image.scale_ + self.image.mean_

    def encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        channels = check_widths(self.image.hidden_channels)
        return ImageEncoder(self._shape, channels, width, 1 / self.image._gain, generator)

    def decoder(self, width: int, generator: Generator) -> nn.Module:
        channels = check_widths(self.image.hidden_channels)
        return ImageDecoder(self._shape, channels, width, self.image._gain, generator)

    def pace(self, n_rows: int) -> Pace:
        # Overconfidence raises a convolutional network's loss while its ranking still improves.
        return Pace(
            batch_size=64,
            learning_rate=2e-3,
            weight_decay=0.05,
            steps=3400,
            patience=500,
            slack=0.1,
        )

    @property
    def _shape(self) -> list[int]:
        return [*self.image.shape_, 1][:3]
