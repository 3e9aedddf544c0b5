"""Pictures of one size, as pixels or as a pretrained model's features."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn

from fairproj._data.blocks import blocks
from fairproj._data.moments import principal_axes
from fairproj._data.table import Reader, ridge_scale
from fairproj._training.rows import Rows
from fairproj.inputs import _pretrained
from fairproj.inputs._kind import InputKind, Pace, check_widths
from fairproj.inputs._pixels import as_images, channel_statistics, check_range, full_range
from fairproj.inputs.table import Table
from fairproj.nn.augmentation import erase, jitter, relight
from fairproj.nn.convolutional import ImageDecoder, ImageEncoder
from fairproj.nn.dense import DenseDecoder, DenseEncoder

# The pixels are scaled to this total variance. A VAE sums their errors, and over thousands of
# pixels at unit variance that sum drowns every other loss.
_TOTAL_VARIANCE = 128
# Under unit noise a VAE would then keep a few nats of a photograph, and nothing of the labels.
_LEAST_NOISE = 0.05
_ILLUSTRATION_RANK = 64


class Image(InputKind):
    """Images as ``(n, height, width)`` or ``(n, height, width, channels)``, uint8 or float.

    Parameters
    ----------
    encoder : str or path, default=None
        The hub name or the folder of a pretrained vision model, such as
        ``"facebook/dinov2-small"``. It stays frozen, and its features take the pixels' place.
        Decoded images are then only **illustrations**, from a linear map back to pixels.
        None trains a convolutional encoder and decoder.
    size : int, default=None
        The side, in pixels, to which images are resized for ``encoder``. None is 224.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        What ``encoder`` computes in. "auto" is bfloat16 on a processor that has instructions for
        it. The choice changes a few decisions, so a fitted model keeps it.
    hidden_channels : sequence of int, default=(32, 64, 128, 128)
        Without ``encoder``, the channels after each halving of the image. The last one repeats
        until four pixels are left. The decoder has half as many.
    shift : float, default=0.0625
        Without ``encoder``, training moves each image at random by up to this share of its sides.
        Set it to zero if y depends on exact positions.
    erase : float, default=0.4
        Without ``encoder``, training hides a random rectangle from the encoder, whose sides are
        this share of the image's. It keeps a network from memorising its rows.
    relight : float, default=0.4
        Without ``encoder``, training changes the contrast of RGB images by up to this share, and
        their brightness by as many standard deviations. Set it to zero if y depends on either.
    flip : bool, default=False
        Without ``encoder``, training mirrors half of the images. It helps where left and right
        are alike, and erases whatever tells them apart.

    Attributes
    ----------
    range_ : list of float
        The values of black and of white.
    fingerprint_ : str or None
        A hash of ``encoder``'s weights. The model refuses to run on any others.
    """

    _allows_nan = False
    _fields = (
        "shape_",
        "range_",
        "fingerprint_",
        "n_values_",
        "mean_",
        "scale_",
        "precision_",
        "view_scale_",
        "axes_",
        "mean_image_",
        "to_pixels_",
    )

    mean_: np.ndarray
    scale_: np.ndarray

    def __init__(
        self,
        *,
        encoder: str | os.PathLike[str] | None = None,
        size: int | None = None,
        precision: str = "auto",
        hidden_channels: Sequence[int] = (32, 64, 128, 128),
        shift: float = 0.0625,
        erase: float = 0.4,
        relight: float = 0.4,
        flip: bool = False,
    ) -> None:
        self.encoder = encoder
        self.size = size
        self.precision = precision
        self.hidden_channels = hidden_channels
        self.shift = shift
        self.erase = erase
        self.relight = relight
        self.flip = flip

    @property
    def _cross_fits(self) -> bool:
        return self.encoder is not None

    @property
    def _has_linear_view(self) -> bool:
        return self.encoder is not None

    @property
    def _keeps_values(self) -> bool:
        return self.encoder is None

    @property
    def _precision(self) -> float:
        return self._gain**-2

    @property
    def _code_cost(self) -> float:
        return max(self._gain**2, _LEAST_NOISE) if self.encoder is None else 1.0

    @property
    def _gain(self) -> float:
        return min(_TOTAL_VARIANCE / self.n_values_, 1) ** 0.5

    def _accept(self, X: Any) -> np.ndarray:
        if isinstance(X, np.ndarray):  # so that an error gives both shapes
            self._check_shape(X)
        return as_images(X)

    def _check_shape(self, X: Any) -> None:
        if hasattr(self, "shape_") and X.ndim > 2 and list(X.shape[1:]) != self.shape_:
            raise ValueError(
                f"Each image in X has shape {X.shape[1:]}, but the model was fitted on images "
                f"of shape {tuple(self.shape_)}. Resize them, with the channels last."
            )

    def _learn(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        self.shape_, self.range_ = list(X.shape[1:]), full_range(X)
        self.fingerprint_: str | None = None
        if self.encoder is not None:
            self._learn_features(_with_channels(X), y)
            return
        if self.size is not None:
            raise ValueError("size is for a pretrained encoder. Without one, resize X yourself.")
        for name, share in [
            ("shift", self.shift),
            ("erase", self.erase),
            ("relight", self.relight),
        ]:
            if not (isinstance(share, Real) and 0 <= share < 1):
                raise ValueError(f"{name} must be a share, from 0 to 1; got {share!r}.")
        if not isinstance(self.flip, bool | np.bool_):
            raise ValueError(f"flip must be True or False; got {self.flip!r}.")
        self.n_values_ = X[0].size
        self.mean_, spread = channel_statistics(_with_channels(X))
        self.scale_ = spread / self._gain

    def _learn_features(self, images: np.ndarray, y: np.ndarray) -> None:
        if not (
            self.size is None or (isinstance(self.size, Integral) and 16 <= int(self.size) <= 2048)
        ):
            raise ValueError(f"size must be from 16 to 2048 pixels, or None; got {self.size!r}.")
        if images.shape[3] not in (1, 3):
            raise ValueError(
                f"A pretrained encoder takes grey or RGB images, but X has {images.shape[3]} "
                "channels. Keep three, as in X[..., :3], or leave encoder=None."
            )
        self.precision_ = _pretrained.choose_precision(self.precision, self._device)
        self.fingerprint_ = self._load().fingerprint
        features = self._embed(images)
        self.n_values_, self.mean_, spread = features.shape[1], features.mean(0), features.std(0)
        self.scale_ = np.where(spread > 1e-6 * spread.max(), spread, 1) / self._gain
        x = (features - self.mean_) / self.scale_
        self.view_scale_ = ridge_scale(x, y, np.logspace(0, 5, 11))
        # Least squares from the leading principal components of the features to the pixels.
        axes, squares = principal_axes(x)
        self.axes_ = (axes / np.sqrt(squares))[:, np.argsort(-squares)[:_ILLUSTRATION_RANK]]
        pixels = images.reshape(len(x), -1)
        self.mean_image_ = pixels.mean(0, dtype=np.float64)
        self.to_pixels_ = np.zeros((self.axes_.shape[1], pixels.shape[1]), dtype=np.float32)
        for rows in blocks(*pixels.shape):
            self.to_pixels_ += (x[rows] @ self.axes_).T @ (pixels[rows] - self.mean_image_)

    def _load(self) -> _pretrained.Pretrained:
        return _pretrained.load(str(self.encoder), self.precision_, self._device)

    def _embed(self, images: np.ndarray) -> np.ndarray:
        model = self._load()
        if model.fingerprint != self.fingerprint_:
            raise ValueError(
                f"encoder={str(self.encoder)!r} now has other weights than this model was fitted "
                "with. Restore those weights, or fit the model again."
            )
        return model.embed(images, self.range_[0], self.range_[1], int(self.size or 224))

    def _read(self, X: np.ndarray) -> Reader:
        check_range(X, self.range_)
        values = _with_channels(X) if self.encoder is None else self._embed(_with_channels(X))
        return lambda rows: ((values[rows] - self.mean_) / self.scale_).reshape(-1, self.n_values_)

    def _training_rows(self, X: np.ndarray, read: Reader, device: torch.device) -> Rows:
        standardised = super()._training_rows(X, read, device)
        if self.encoder is not None or X.dtype != np.uint8:
            return standardised
        factor, offset = (
            torch.tensor(np.resize(values, self.n_values_), dtype=torch.float32, device=device)
            for values in (1 / self.scale_, -self.mean_ / self.scale_)
        )
        return replace(
            standardised,
            read=lambda rows: X[rows].reshape(len(rows), -1),
            expand=lambda batch: torch.addcmul(offset, batch.float(), factor),
        )

    def _vary(self, x: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        if self.encoder is not None:
            return x, x
        images = jitter(x.unflatten(1, self._architecture()[0]), self.shift, self.flip, generator)
        seen = (
            relight(images, self.relight, self._gain, generator) if images.shape[3] == 3 else images
        )
        return images.flatten(1), erase(seen, self.erase, generator).flatten(1)

    def _restore(self, x: np.ndarray) -> np.ndarray:
        if self.encoder is None:
            pixels = x.reshape(len(x), -1, len(self.mean_)) * self.scale_ + self.mean_
        else:
            pixels = x @ self.axes_ @ self.to_pixels_ + self.mean_image_
        return pixels.reshape(len(x), *self.shape_)

    def _linear_view(self, x: np.ndarray) -> np.ndarray:
        return x[:, :0] if self.encoder is None else x * self.view_scale_

    def _encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        if self.encoder is not None:
            return DenseEncoder.plain([self.n_values_, 64, 64, width], members, generator)
        return ImageEncoder(*self._architecture(), width, 1 / self._gain, generator)

    def _decoder(self, width: int, generator: Generator) -> nn.Module:
        if self.encoder is not None:
            return DenseDecoder([width, 64, self.n_values_], generator)
        return ImageDecoder(*self._architecture(), width, self._gain, generator)

    def _architecture(self) -> tuple[list[int], list[int]]:
        return [*self.shape_, 1][:3], check_widths(self.hidden_channels)

    def _pace(self, n_rows: int) -> Pace:
        if self.encoder is not None:
            return Table()._pace(n_rows)
        # Overconfidence raises a convolutional network's loss while its ranking still improves.
        return Pace(
            batch_size=64,
            learning_rate=2e-3,
            weight_decay=0.05,
            steps=3400,
            patience=500,
            slack=0.1,
        )


def _with_channels(images: np.ndarray) -> np.ndarray:
    return images if images.ndim == 4 else images[..., None]
