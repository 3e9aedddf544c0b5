"""Pictures of one size, as pixels or as a pretrained model's features."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Generator, Tensor, nn

from fairproj._data.table import Reader
from fairproj._training.examples import Examples
from fairproj._training.fixed import FixedLayers
from fairproj._training.kind import Pace
from fairproj._training.rows import Rows
from fairproj.inputs._features import Features
from fairproj.inputs._filtered import Filtered
from fairproj.inputs._pictures import Pictures, as_images, check_range, full_range, with_channels
from fairproj.inputs._pixels import Pixels
from fairproj.inputs._pooled import pools


@dataclass(kw_only=True, repr=False, eq=False)
class Image(Pictures):
    """Images as ``(n, height, width)`` or ``(n, height, width, channels)``, uint8 or float.

    Parameters
    ----------
    encoder : str or path, default=None
        The hub name or the folder of a pretrained vision model, such as
        ``"facebook/dinov2-small"``. It stays frozen, and its features take the pixels' place.
        Decoded images are then only **illustrations**, from a linear map back to pixels.
        None learns convolutions from X itself.
    revision : str, default=None
        The commit, tag or branch of ``encoder`` on the hub. A commit keeps a saved model working
        when the hub's files change.
    size : int, default=None
        The side, in pixels, to which images are resized for ``encoder``. None is 224.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        What ``encoder`` computes in. "auto" is bfloat16 on a processor that has instructions for
        it. The choice changes a few decisions, so a fitted model keeps it.
    hidden_channels : sequence of int, default=(32, 64, 128, 128)
        End to end, the channels after each halving of the image. The last one repeats until four
        pixels are left, and the decoder has half as many. On fixed convolutions, the dense layers
        are half as wide as the last of these.
    shift : float, default=0.0625
        End to end, training moves each image at random by up to this share of its sides.
        Set it to zero if y depends on exact positions.
    erase : float, default=0.4
        End to end, training hides a random rectangle from the encoder, whose sides are
        this share of the image's. It keeps a network from memorising its rows.
    relight : float, default=0.4
        End to end, training changes the contrast of RGB images by up to this share, and
        their brightness by as many standard deviations. Set it to zero if y depends on either.
    flip : bool, default=False
        End to end, training mirrors half of the images. It helps where left and right
        are alike, and erases whatever tells them apart.
    end_to_end : bool, default=None
        Without ``encoder``, True trains deep convolutions with the rest of the model, as the
        FD-VAE paper does. They are too slow to train for each fold, so only the validation rows
        are left to fit the limits on. False learns shallow ones beforehand, and trains dense
        layers on them for each fold. None is False in a fit that enforces limits, and True in
        any other.

    Attributes
    ----------
    range_ : list of float
        The values of black and of white.
    fingerprint_ : str or None
        A hash of ``encoder``'s weights and settings. The model refuses to run on any others.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from fairproj.methods import Autoencoder
    >>> images = load_digits().images[:50] / 16
    >>> model = Autoencoder(inputs=Image(hidden_channels=(4,)), max_epochs=1).fit(images)
    >>> model.reconstruct(images).shape
    (50, 8, 8)
    """

    _input_tags: ClassVar = {"allow_nan": False, "two_d_array": False, "three_d_array": True}
    _least_penalty = 1.0
    _fields = (
        "shape_",
        "range_",
        "fingerprint_",
        "n_values_",
        "mean_",
        "scale_",
        "precision_",
        "view_scale_",  # of formats 1 and 2, for their migration
        "axes_",
        "mean_image_",
        "to_pixels_",
        "_recipe",
        "_texture_filters",  # likewise
        "_filters",
    )

    encoder: str | os.PathLike[str] | None = None
    revision: str | None = None
    size: int | None = None
    precision: str = "auto"
    hidden_channels: Sequence[int] = (32, 64, 128, 128)
    shift: float = 0.0625
    erase: float = 0.4
    relight: float = 0.4
    flip: bool = False
    end_to_end: bool | None = None

    @property
    def _form(self) -> Pixels | Features:
        """The form in which the networks see an image."""
        if self.encoder is not None:
            return Features(self)
        return Filtered(self) if self._filters else Pixels(self)

    @property
    def _cross_fits(self) -> bool:
        return self._form.is_tabular or bool(self._filters)

    @property
    def _has_linear_view(self) -> bool:
        return self._form.is_tabular

    @property
    def _keeps_values(self) -> bool:
        return not self._form.is_tabular

    @property
    def _precision(self) -> float:
        return self._gain**-2

    @property
    def _code_cost(self) -> float:
        return self._form.code_cost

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
        self._form.learn(with_channels(X))

    def _read(self, X: np.ndarray) -> Reader:
        check_range(X, self.range_)
        values = self._form.values(with_channels(X))
        return lambda rows: ((values[rows] - self.mean_) / self.scale_).reshape(-1, self.n_values_)

    def _training_rows(self, X: np.ndarray, read: Reader, device: torch.device) -> Rows:
        return self._form.compact(super()._training_rows(X, read, device), X)

    def _vary(self, x: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        return self._form.vary(x, generator)

    def _restore(self, x: np.ndarray) -> np.ndarray:
        return self._form.to_pixels(x).reshape(len(x), *self.shape_)

    def _linear_view(self, x: np.ndarray) -> np.ndarray:
        return x if self._has_linear_view else x[:, :0]

    def _from_view(self, slopes: np.ndarray) -> np.ndarray:
        return slopes if self._has_linear_view else np.zeros((len(slopes), self.n_values_))

    def _as_saliency(self, slopes: np.ndarray, X: Any) -> np.ndarray:
        by_channel = slopes.reshape(len(slopes), -1, len(self.scale_)) / self.scale_
        return by_channel.reshape(len(slopes), *self.shape_)

    def _pictures(self, x: np.ndarray) -> list[np.ndarray]:
        if self._has_linear_view:
            return []
        return [with_channels(x.reshape(len(x), *self.shape_)) / self._gain]

    def _learn_filters(self, examples: Examples, *, solves: bool) -> None:
        if pools(self.end_to_end, solves=solves) and self.encoder is None:
            self._filters = Filtered(self).learn_filters(examples)

    def _fixed_layers(self) -> FixedLayers | None:
        return Filtered(self).fixed_layers() if self._filters else None

    @property
    def _n_seen(self) -> int:
        return Filtered(self).pooled.n_features if self._filters else self.n_values_

    def _encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        return self._form.encoder(width, members, generator)

    def _decoder(self, width: int, generator: Generator) -> nn.Module:
        return self._form.decoder(width, generator)

    def _pace(self, n_rows: int) -> Pace:
        return self._form.pace(n_rows)
