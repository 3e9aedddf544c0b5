"""Images as their principal scores and their pooled convolutions, for dense networks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Generator, Tensor, nn

from fairproj._training.examples import Examples
from fairproj._training.fixed import FixedLayers
from fairproj._training.kind import Pace, check_widths
from fairproj.geometry.pyramids import grid_pyramid
from fairproj.inputs._components import COMPONENTS, leading_components
from fairproj.inputs._marks import learn_pyramid
from fairproj.inputs._pixels import Pixels
from fairproj.inputs._pooled import COMPONENT_ROWS, FILTER_ROWS, Pooled, learn_scaling
from fairproj.inputs._textures import learn_textures
from fairproj.nn.marks import Pyramid
from fairproj.nn.pooled import Affine
from fairproj.nn.textures import Textures

_PASSES = 3  # the decoder needs only the components' span


@dataclass(frozen=True)
class Filtered(Pixels):
    """The same rows as `Pixels`, and other networks."""

    def learn_filters(self, examples: Examples) -> dict[str, Any]:
        many, few, gain = *map(examples.at_most, (COMPONENT_ROWS, FILTER_ROWS)), self.image._gain
        centre = sum(x.numpy().sum(0) for x in many) / len(many)
        read = many.through(lambda x: x - centre).read
        components, scores = leading_components(
            read, len(many), self.image.n_values_, COMPONENTS, many.rng, _PASSES
        )
        rungs = grid_pyramid(*self._shape[:2])
        learned: dict[str, Any] = {
            "centre": centre,
            "components": components.astype(np.float32),
            "spreads": np.sqrt((scores**2).mean(0), dtype=np.float32),
            "textures": learn_textures(few.through(lambda x: x / gain), self._shape),
            "pyramid": learn_pyramid(few.through(lambda x: (x - centre) / gain), rungs),
        }
        return learned | {"scaling": learn_scaling(few, self._layers(learned))}

    @property
    def pooled(self) -> Pooled:
        learned, hidden = self.image._filters, -(-check_widths(self.image.hidden_channels)[-1] // 2)
        pca = learned["components"], learned["centre"], learned["spreads"]
        return Pooled(*pca, learned["scaling"], hidden)

    def fixed_layers(self) -> FixedLayers:
        return self.pooled.fixed_layers(self._layers(self.image._filters))

    def vary(self, x: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        return x, x

    def encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        return self.pooled.encoder(width, members, generator)

    def decoder(self, width: int, generator: Generator) -> nn.Module:
        return self.pooled.decoder(width, generator)

    def pace(self, n_rows: int) -> Pace:
        # There are thousands of features, which a lighter decay would let the folds memorise.
        return Pace(
            batch_size=int(np.clip(n_rows // 16, 32, 128)),
            learning_rate=5e-3,
            weight_decay=3.0,
            steps=1500,
            patience=150,
        )

    def _layers(self, learned: dict[str, Any]) -> list[nn.Module]:
        scale = 1 / self.image._gain
        textures = Textures(self._shape, **learned["textures"])
        pyramid = Pyramid(grid_pyramid(*self._shape[:2]), **learned["pyramid"])
        return [
            nn.Sequential(Affine(scale=scale, shift=0.0), textures),
            nn.Sequential(Affine(scale=scale, shift=-scale * learned["centre"]), pyramid),
        ]
