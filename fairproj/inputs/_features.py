"""Images as a table of a pretrained model's features, for dense networks."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Generator, Tensor, nn

from fairproj._arguments import check_number
from fairproj._data.blocks import blocks
from fairproj._data.moments import principal_axes
from fairproj._training.kind import Pace
from fairproj._training.rows import Rows
from fairproj.inputs import _pretrained
from fairproj.inputs._pictures import Pictures
from fairproj.inputs.table import Table
from fairproj.nn.dense import DenseDecoder, DenseEncoder

_ILLUSTRATION_RANK = 64


@dataclass(frozen=True)
class Features:
    """What is learned goes on the `Image`, whose fields are what is saved."""

    image: Pictures

    is_tabular = True
    code_cost = 1.0

    def learn(self, images: np.ndarray) -> None:
        image, size = self.image, self.image.size
        check_number("size", 224 if size is None else size, 16, 2049, whole=True)
        if image.revision is not None and Path(str(image.encoder)).is_dir():
            raise ValueError("revision is for a model on the hub. Leave it out for a folder.")
        if images.shape[3] not in (1, 3):
            raise ValueError(
                f"A pretrained encoder takes grey or RGB images, but X has {images.shape[3]} "
                "channels. Keep three, as in X[..., :3], or leave encoder=None."
            )
        image.precision_ = _pretrained.choose_precision(image.precision, image._device)
        image._recipe = _pretrained.RECIPE
        image.fingerprint_ = self._load().fingerprint
        features = self.values(images)
        image.n_values_, image.mean_, spread = features.shape[1], features.mean(0), features.std(0)
        image.scale_ = np.where(spread > 1e-6 * spread.max(), spread, 1) / image._gain
        x = (features - image.mean_) / image.scale_
        self._learn_illustration(x, images.reshape(len(x), -1))

    def _learn_illustration(self, x: np.ndarray, pixels: np.ndarray) -> None:
        """Regress the pixels on the leading principal components of the features."""
        image, (axes, squares) = self.image, principal_axes(x)
        image.axes_ = (axes / np.sqrt(squares))[:, np.argsort(-squares)[:_ILLUSTRATION_RANK]]
        image.mean_image_ = pixels.mean(0, dtype=np.float64)
        image.to_pixels_ = np.zeros((image.axes_.shape[1], pixels.shape[1]), dtype=np.float32)
        for rows in blocks(*pixels.shape):
            image.to_pixels_ += (x[rows] @ image.axes_).T @ (pixels[rows] - image.mean_image_)

    def _load(self) -> _pretrained.Pretrained:
        image = self.image
        return _pretrained.load(
            str(image.encoder), image.revision, image.precision_, image._device, image._recipe
        )

    def values(self, images: np.ndarray) -> np.ndarray:
        image, model = self.image, self._load()
        if model.fingerprint != image.fingerprint_:
            raise ValueError(
                f"encoder={str(image.encoder)!r} now has other weights or settings than this model "
                "was fitted with. Restore those, or fit the model again."
            )
        return model.embed(images, image.range_[0], image.range_[1], int(image.size or 224))

    def compact(self, standardised: Rows, X: np.ndarray) -> Rows:
        return standardised

    def vary(self, x: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        return x, x

    def to_pixels(self, x: np.ndarray) -> np.ndarray:
        return x @ self.image.axes_ @ self.image.to_pixels_ + self.image.mean_image_

    def encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        return DenseEncoder.plain([self.image.n_values_, 64, 64, width], members, generator)

    def decoder(self, width: int, generator: Generator) -> nn.Module:
        return DenseDecoder([width, 64, self.image.n_values_], generator)

    def pace(self, n_rows: int) -> Pace:
        return Table()._pace(n_rows)
