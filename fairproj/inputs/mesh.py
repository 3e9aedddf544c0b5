"""Shapes, or values on a shape, in correspondence from row to row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor, nn

from fairproj._learners import Learner
from fairproj._training.examples import Examples
from fairproj._training.fixed import FixedLayers
from fairproj._training.kind import Pace, check_widths
from fairproj._training.sizes import Sizes
from fairproj.geometry.faces import faces_among
from fairproj.geometry.normals import vertex_normals
from fairproj.geometry.pyramids import surface_pyramid
from fairproj.inputs._marks import learn_surface, surface_layer
from fairproj.inputs._pooled import Pooled, pools
from fairproj.inputs._shapes import Shapes
from fairproj.nn.dense import DenseEncoder
from fairproj.nn.layers import perceptron
from fairproj.nn.pooled import Filters
from fairproj.nn.residual import decoder_beside, encoder_beside
from fairproj.nn.spiral import SpiralDecoder, SpiralEncoder

_LEAST_PENALTY = 1e-4  # of the total variance, which is 1 for each value
_SLIGHTLY_BENT, _CLEARLY_BENT = 0.01, 0.05  # of the variance that PCA leaves
_SLOWEST_PACE = 0.05


class Mesh(Shapes):
    """Registered meshes, values on a template, or landmarks.

    X is ``(n, vertices, 3)`` or flattened, and vertex i is the same place in every row. The
    networks start as PCA, and learn what it misses. Convolutions that are pooled over the surface
    find a mark, such as a lesion, wherever it lies. Landmarks may also be ``(n, landmarks, 2)``.

    NaN marks what is missing. A vertex that nine rows in ten lack, as all lack the medial wall,
    is left out, and is NaN in every result. Other gaps are filled from the rest of their row.

    Parameters
    ----------
    faces : array-like of shape (n_triangles, 3) or None
        Vertex indices, from 0. None means landmarks, which get a dense network.
    template : array-like of shape (n_vertices, 3), default=None
        The shape on which the network's hierarchy is built; None is the mean shape. Values other
        than coordinates, ``(n, vertices)`` or ``(n, vertices, channels)``, need it.
        That of 2-D landmarks has two columns.
    hidden_channels : sequence of int, default=(32, 32, 32, 64)
        End to end, the channels at each level, which has a quarter of the vertices of the one
        before. Otherwise, and for landmarks, the dense layers are as wide as the last of these.
    align : bool or "procrustes", default=False
        True removes each row's position and rotation. "procrustes" removes its size as well, by
        scaling every row to the centroid size of the mean training shape. Results are then in the
        pose of the template, or else of the first row. No row is ever reflected: a warning names
        those that are mirror images of the rest.
    end_to_end : bool, default=None
        True trains the first paper's spiral convolutions (SpiralNet++) with the rest of the model.
        They are too slow to train for each fold, so only the validation rows are left to fit the
        limits on. False keeps the convolutions fixed, and trains dense layers on them for each
        fold. None is False in a fit that enforces limits, and True in any other. Landmarks
        ignore it.

    Attributes
    ----------
    faces_ : ndarray or None
        The triangles.
    template_ : ndarray
        The template, or else the mean shape, which is NaN at the vertices left out.
    left_out_ : ndarray
        The indices of the vertices that were left out.
    has_coordinates_ : bool
        Whether X holds coordinates, as opposed to values on the template.

    Examples
    --------
    >>> from fairproj.datasets import make_faces
    >>> from fairproj.methods import Autoencoder
    >>> data = make_faces(30, resolution=5, random_state=0)
    >>> inputs = Mesh(data.faces, hidden_channels=(4,))
    >>> model = Autoencoder(inputs=inputs, latent_dim=2, max_epochs=1).fit(data.vertices)
    >>> model.reconstruct(data.vertices).shape
    (30, 25, 3)
    """

    _input_tags: ClassVar = {"three_d_array": True}
    _fields = (
        "shape_",
        "n_values_",
        "faces_",
        "has_coordinates_",
        "mean_",
        "reference_",
        "scale_",
        "template_",
        "levels_",
        "components_",
        "spreads_",
        "view_scale_",  # of formats 1 and 2, for their migration
        "left_out_",
        "_bent",
        "_resizes",
        "_hand",
        "_filters",
        "_is_pooled",
    )

    _filters: Any = None  # see `learn_surface`
    _is_pooled = False

    def __init__(
        self,
        faces: ArrayLike | None,
        *,
        template: ArrayLike | None = None,
        hidden_channels: Sequence[int] = (32, 32, 32, 64),
        align: bool | Literal["procrustes"] = False,
        end_to_end: bool | None = None,
    ) -> None:
        self.faces = faces
        self.template = template
        self.hidden_channels = hidden_channels
        self.align = align
        self.end_to_end = end_to_end

    @property
    def _cross_fits(self) -> bool:
        return self.faces is None or self._is_pooled

    @property
    def _precision(self) -> float:
        # PCA leaves so little of a shape that, unweighted, the labels would overwrite the code.
        unexplained = 1 - float(np.sum(self.spreads_[:32] ** 2)) / self.n_values_
        # A pooled encoder has only the last components' places in which to put a mark.
        return (2 if self._is_pooled else 20) / max(unexplained, 0.02)

    def _linear_view(self, x: np.ndarray) -> np.ndarray:
        return x @ self.components_.T

    def _from_view(self, slopes: np.ndarray) -> np.ndarray:
        return slopes @ self.components_

    @property
    def _view_parts(self) -> list[tuple[int, float]]:
        return [(len(self.components_), _LEAST_PENALTY * self.n_values_)]

    def _learners(self) -> list[Learner]:
        return super()._learners() + ([] if self.faces is None else [Sizes()])

    def _learn_filters(self, examples: Examples, *, solves: bool) -> None:
        self._is_pooled = pools(self.end_to_end, solves=solves) and self.faces is not None
        if self.faces_ is None or not (self._is_pooled or solves):  # the papers' own networks
            return
        faces, mean = faces_among(self.faces_, self._is_kept), self._kept(self.mean_)
        normals = vertex_normals(mean, faces).astype(np.float32) if self.has_coordinates_ else None
        self._filters = learn_surface(examples, surface_pyramid(self.levels_), normals)

    def _marks(self) -> nn.Module:
        return surface_layer(self._filters, surface_pyramid(self.levels_))

    def _fixed_layers(self) -> FixedLayers | None:
        return self._pooled.fixed_layers([self._marks()]) if self._is_pooled else None

    @property
    def _pooled(self) -> Pooled:
        scaling, hidden = self._filters["scaling"], check_widths(self.hidden_channels)[-1]
        return Pooled(self.components_, np.zeros(1), self.spreads_, scaling, hidden)

    @property
    def _n_seen(self) -> int:
        return self._pooled.n_features if self._is_pooled else self.n_values_

    def _encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        channels = check_widths(self.hidden_channels)
        if self._is_pooled:
            return self._pooled.encoder(width, members, generator)
        if levels := self.levels_[: len(channels)]:
            marks = self._filters and Filters([self._marks()], **self._filters["scaling"])
            spiral = SpiralEncoder(levels, self.mean_.shape[1], channels, width, generator, marks)
            return encoder_beside(*self._pca(), width, spiral, spiral.output)
        widths = [self.n_values_, channels[-1], channels[-1], width]
        dense = DenseEncoder.plain(widths, members, generator)
        return encoder_beside(*self._pca(), width, dense, dense.layers[-1])

    def _decoder(self, width: int, generator: Generator) -> nn.Module:
        channels = check_widths(self.hidden_channels)
        if self._is_pooled:
            return self._pooled.decoder(width, generator, self._decoder_pace(width))
        if levels := self.levels_[: len(channels)]:
            spiral = SpiralDecoder(levels, self.mean_.shape[1], channels, width, generator)
            return decoder_beside(*self._pca(), width, spiral, spiral.output)
        dense = perceptron([width, channels[-1], channels[-1], self.n_values_], generator)
        return decoder_beside(*self._pca(), width, dense, dense[-1], self._decoder_pace(width))

    def _decoder_pace(self, width: int) -> float:
        """Slow a dense decoder down unless the shapes bend away from `width` components.

        The folds share one decoder, so no row is held out from it. Where it has nothing to add to
        PCA, it would memorise the rows' noise and put that into new ones.
        """
        if self._bent is None:
            return 1.0
        return float(np.clip(self._bent_share(width) / _CLEARLY_BENT, _SLOWEST_PACE, 1))

    def _may_stay_linear(self, width: int) -> bool:
        return not self._cross_fits and self._bent_share(width) <= _SLIGHTLY_BENT

    def _bent_share(self, width: int) -> float:
        variances = self.spreads_[width:].astype(np.float64) ** 2
        return float(np.asarray(self._bent)[width:] @ variances / (variances.sum() or 1))

    def _pca(self) -> tuple[Tensor, Tensor]:
        return torch.tensor(self.components_), torch.tensor(self.spreads_)

    def _pace(self, n_rows: int) -> Pace:
        return Pace(
            batch_size=int(np.clip(n_rows // 16, 32, 64)),
            learning_rate=5e-3,
            weight_decay=0.0,
            steps=1500,
            patience=100,
        )

    def _unpack(self, fitted: dict[str, Any]) -> dict[str, Any]:
        # Format 1 stores 2-D landmarks as values, with their own mean for a template.
        if "template_" in fitted and fitted["template_"].shape[1] == fitted["mean_"].shape[1] == 2:
            fitted["has_coordinates_"] = True
        return fitted
