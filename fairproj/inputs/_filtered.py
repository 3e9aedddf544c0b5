"""Images as their principal scores and their pooled convolutions, for dense networks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from torch import Generator, Tensor, nn

from fairproj._data.blocks import blocks
from fairproj._data.table import Reader
from fairproj._training.fixed import FixedLayers
from fairproj._training.kind import Pace, check_widths
from fairproj.geometry.pyramids import grid_pyramid
from fairproj.inputs._components import COMPONENTS, leading_components
from fairproj.inputs._marks import learn_spreads
from fairproj.inputs._pixels import Pixels
from fairproj.inputs._pooled import E, Pooled, fixed_layers, learn_scaling, some_rows
from fairproj.inputs._textures import learn_textures
from fairproj.nn.marks import Pyramid
from fairproj.nn.pooled import Affine, Filters
from fairproj.nn.textures import Textures


@dataclass(frozen=True)
class Filtered(Pixels):
    def learn_filters(self, read: Reader, n_rows: int, rng: np.random.Generator):
        image, n_values = self.image, self.image.n_values_
        rows = some_rows(n_rows, 4000)
        centre = sum(read(rows[some]).sum(0) for some in blocks(len(rows), n_values)) / len(rows)
        components, scores = leading_components(
            lambda some: read(rows[some]) - centre, len(rows), n_values, COMPONENTS, rng, 3
        )
        few = some_rows(n_rows, 1000)
        own = image._filters = {"centre": centre, "components": components.astype(np.float32),
            "scores": np.sqrt((scores**2).mean(0), dtype=np.float32)}
        own["textures"] = learn_textures(lambda some: read(few[some]) / image._gain, len(few), self._shape, rng)
        own["spreads"] = learn_spreads(grid_pyramid(*self._shape[:2]), lambda some: (read(few[some]) - centre) / image._gain, len(few))
        own["scaling"] = learn_scaling(self._layers(), lambda some: read(few[some]), len(few))

    def _layers(self):
        own, gain = self.image._filters, self.image._gain
        pyramid = Pyramid(grid_pyramid(*self._shape[:2]), own["spreads"])
        return [
            nn.Sequential(Affine(scale=np.array(1 / gain), shift=0.0), Textures(self._shape, **own["textures"])),
            nn.Sequential(Affine(scale=np.array(1 / gain), shift=-own["centre"] / gain), pyramid),
        ]

    def fixed_layers(self) -> FixedLayers:
        own = self.image._filters
        return fixed_layers(own["components"], own["centre"], Filters(self._layers(), **own["scaling"]))

    @property
    def pooled(self) -> Pooled:
        own = self.image._filters
        return Pooled(own["scores"], len(own["scaling"]["mean"]), check_widths(self.image.hidden_channels)[-1])

    def vary(self, x: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        import torch
        p = E("DROP", 0)
        k = len(self.image._filters["scores"])
        keep = (torch.rand(x.shape, generator=generator) > p) / (1 - p)
        keep[:, :k] = 1
        return x, x * keep

    def encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        return self.pooled.encoder(width, members, generator)

    def decoder(self, width: int, generator: Generator) -> nn.Module:
        return self.pooled.decoder(width, generator, 1.0)

    def pace(self, n_rows: int) -> Pace:
        return Pace(batch_size=int(np.clip(n_rows // 16, 32, E("BS", 128))), learning_rate=E("LR", 5e-3), weight_decay=E("WD", 0.05), steps=1500, patience=int(E("PAT", 150)), slack=E("SLACK", 0))
