"""Shapes, or values on a shape, in correspondence from row to row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor, nn

from fairproj._data.blocks import blocks
from fairproj._data.table import Reader
from fairproj._learners import Learner
from fairproj._training.examples import Examples
from fairproj._training.fixed import FixedLayers
from fairproj._training.kind import InputKind, Pace, check_widths
from fairproj._training.sizes import Sizes
from fairproj.geometry.alignment import align, mean_shape, rigid_motions
from fairproj.geometry.faces import check_faces, faces_among
from fairproj.geometry.hierarchy import Level, build_hierarchy
from fairproj.geometry.normals import vertex_normals
from fairproj.geometry.pyramids import pyramid_depth, surface_pyramid
from fairproj.inputs._components import COMPONENTS, bent_shares, leading_components
from fairproj.inputs._gaps import check_rows, fill, filling_axes, well_observed
from fairproj.inputs._marks import learn_surface, surface_layer
from fairproj.inputs._pooled import Pooled, pools
from fairproj.inputs._vertices import are_coordinates, as_rows, check_template, vertex_shape
from fairproj.nn.dense import DenseEncoder
from fairproj.nn.layers import perceptron
from fairproj.nn.pooled import Filters
from fairproj.nn.residual import decoder_beside, encoder_beside
from fairproj.nn.spiral import SpiralDecoder, SpiralEncoder

_LEAST_PENALTY = 1e-4  # of the total variance, which is 1 for each value
_FILLING_ROUNDS = 2  # more of them fit the fillings themselves
_SLIGHTLY_BENT, _CLEARLY_BENT = 0.01, 0.05  # of the variance that PCA leaves
_SLOWEST_PACE = 0.05


class Mesh(InputKind):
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
    align : bool, default=False
        Remove each row's position and rotation, but not its size. Results are then in the pose
        of the template, or else of the first row.
    end_to_end : bool, default=None
        True trains the first paper's spiral convolutions (SpiralNet++) with the rest of the model.
        They are slow, so they leave a solve only the rows that they held out. False keeps the
        convolutions fixed, and trains dense layers on them for each fold. None is False in a fit
        that ends with a solve or a bounded code, and True in any other. Landmarks ignore it.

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
        "_filters",
        "_is_pooled",
    )

    mean_: np.ndarray  # (vertices, channels), and NaN where too few rows had a value
    reference_: np.ndarray | None  # only the vertices that are kept
    left_out_: np.ndarray = np.empty(0, dtype=np.int64)
    _bent: np.ndarray | None = None  # the `bent_shares` of the components
    _filters: Any = None  # see `learn_surface`
    _is_pooled = False

    def __init__(
        self,
        faces: ArrayLike | None,
        *,
        template: ArrayLike | None = None,
        hidden_channels: Sequence[int] = (32, 32, 32, 64),
        align: bool = False,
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

    def _accept(self, X: Any) -> Any:
        rows = as_rows(X)
        return X if isinstance(X, pd.DataFrame) and X.shape == rows.shape else rows

    def _learn(self, X: Any, y: np.ndarray, rng: np.random.Generator) -> None:
        X, n_levels = as_rows(X), len(check_widths(self.hidden_channels))
        template = check_template(self.template, self.faces)
        self.shape_ = list(X.shape[1:])
        n_vertices, n_channels = vertex_shape(X.shape[1:], self.faces, template)
        self.faces_ = None if self.faces is None else check_faces(self.faces, n_vertices)
        self.has_coordinates_ = are_coordinates(n_channels, template)
        if self.align and not self.has_coordinates_:
            raise ValueError(
                f"align=True needs two or three coordinates a vertex, but X has {n_channels} "
                "value(s). Arrange landmarks as (n, landmarks, 2 or 3). Values on a template have "
                "no pose: leave align=False."
            )
        used = well_observed(X, n_channels, coordinates=self.has_coordinates_)
        has_gaps = check_rows(X, used, coordinates=self.has_coordinates_, aligned=self.align)
        self.mean_ = np.where(used, 0.0, np.nan)
        self.left_out_ = np.flatnonzero(~used.any(axis=1))
        self.n_values_ = (n_vertices - len(self.left_out_)) * n_channels

        self.reference_ = self._find_pose(X, template) if self.align else None
        self._learn_moments(X)
        self.levels_ = self._find_levels(self.mean_ if template is None else template, n_levels)
        scores = self._learn_with_gaps(X, rng) if has_gaps else self._learn_components(X, rng)
        self.template_ = self.mean_ if template is None else template
        self._bent = bent_shares(scores)

    def _find_pose(self, X: np.ndarray, template: np.ndarray | None) -> np.ndarray:
        mean = self._kept(mean_shape(X.reshape(len(X), *self.mean_.shape)))
        return mean if template is None else align(mean[None], self._kept(template))[0]

    def _learn_moments(self, X: np.ndarray) -> None:
        """Learn the mean and the scale from the values that are present."""
        mean = self._kept(self.mean_)
        total, counts, squares = np.zeros(mean.shape), np.zeros(mean.shape), np.zeros(mean.shape[1])
        for block in self._posed_blocks(X):
            total += np.nansum(block, axis=0)
            counts += len(block) - np.isnan(block).sum(axis=0)
        counts[np.isnan(mean)] = 0
        mean = total / np.where(counts > 0, counts, np.nan)
        for block in self._posed_blocks(X):
            block -= mean
            block[np.isnan(block)] = 0
            squares += np.einsum("nvc,nvc->c", block, block)
        # One scale for all vertices, so that errors stay distances and quiet vertices stay quiet.
        # Unaligned 2-D landmarks have one for each axis, by which saved checkpoints are found.
        if self.has_coordinates_ and (self.align or mean.shape[1] == 3):
            variance = squares.mean() / counts[:, 0].sum()
        else:
            variance = squares / counts.sum(axis=0).clip(1)
        self.mean_, self.scale_ = self._whole(mean), np.where(variance > 0, np.sqrt(variance), 1)

    def _find_levels(self, template: np.ndarray, n_levels: int) -> list[Level]:
        if self.faces_ is None:
            return []
        faces = faces_among(self.faces_, self._is_kept)
        if not len(faces):
            raise ValueError(
                "Every triangle has a corner that is NaN in nearly all rows of X. Check that X and "
                "faces number the vertices alike, or treat them as landmarks with faces=None."
            )
        kept = self._kept(template)
        return build_hierarchy(kept, faces, max(n_levels, pyramid_depth(len(kept))))

    def _learn_components(
        self, X: np.ndarray, rng: np.random.Generator, axes: np.ndarray | None = None
    ) -> np.ndarray:
        """Learn the principal components, and return the rows' scores."""
        components, scores = leading_components(
            lambda rows: self._standardise(X[rows], axes), len(X), self.n_values_, COMPONENTS, rng
        )
        self.components_ = components.astype(np.float32)
        self.spreads_ = np.sqrt((scores**2).mean(0), dtype=np.float32)
        return scores

    def _learn_with_gaps(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Fill the gaps and learn the components in turn, starting from the mean."""
        self.components_ = np.empty((0, self.n_values_), dtype=np.float32)
        self.spreads_ = np.empty(0, dtype=np.float32)
        for _ in range(_FILLING_ROUNDS):
            axes = self._filling_axes()
            # Filling moves the mean, and the components need centred rows.
            shift = sum(
                self._standardise(X[rows], axes).sum(0) for rows in blocks(len(X), X[0].size)
            )
            self.mean_ = self._unscaled(np.atleast_2d(shift) / len(X))[0]
            scores = self._learn_components(X, rng, axes)
        return scores

    def _filling_axes(self) -> np.ndarray:
        # A row with gaps is aligned by what it has, so its pose is not quite a whole row's.
        motions = (
            self.components_[:0] if self.reference_ is None else rigid_motions(self.reference_)
        )
        return filling_axes(self.components_, self.spreads_, motions)

    @property
    def _is_kept(self) -> np.ndarray:
        kept = np.ones(len(self.mean_), dtype=bool)
        kept[self.left_out_] = False
        return kept

    def _kept(self, values: np.ndarray) -> np.ndarray:
        """Drop the vertices left out from (..., vertices, channels)."""
        return values.compress(self._is_kept, axis=-2) if self.left_out_.size else values

    def _whole(self, kept: np.ndarray) -> np.ndarray:
        """Put NaN in place of the vertices left out."""
        if not self.left_out_.size:
            return kept
        whole = np.full((*kept.shape[:-2], *self.mean_.shape), np.nan)
        whole[..., self._is_kept, :] = kept
        return whole

    def _posed_blocks(self, X: np.ndarray) -> Iterator[np.ndarray]:
        return (self._posed(X[rows]) for rows in blocks(len(X), X[0].size))

    def _posed(self, X: np.ndarray) -> np.ndarray:
        vertices = self._kept(X.reshape(len(X), *self.mean_.shape)).astype(np.float64)
        if self.has_coordinates_ and (gaps := np.isnan(vertices)).any():
            vertices[gaps.any(axis=2)] = np.nan
        return vertices if self.reference_ is None else align(vertices, self.reference_)

    def _standardise(self, X: np.ndarray, axes: np.ndarray | None) -> np.ndarray:
        """Return flat rows, whose gaps are filled along `axes`."""
        x = self._scaled(self._posed(X))
        if axes is not None:
            rows = np.isnan(x).any(axis=1)
            fill(x, axes)
            if self.reference_ is not None and rows.any():
                x[rows] = self._scaled(self._posed(self._unscaled(x[rows])))
        return x

    def _scaled(self, vertices: np.ndarray) -> np.ndarray:
        mean = self._kept(self.mean_)
        vertices -= mean
        vertices /= self.scale_
        if (unused := np.isnan(mean)).any():  # a channel left out, at a vertex that has others
            vertices[:, unused] = 0
        return vertices.reshape(len(vertices), self.n_values_)

    def _unscaled(self, x: np.ndarray) -> np.ndarray:
        vertices = self._whole(x.reshape(len(x), -1, self.mean_.shape[1]) * self.scale_)
        vertices += self.mean_
        return vertices

    def _check_shape(self, X: Any) -> None:
        if list(X.shape[1:]) != self.shape_:
            raise ValueError(
                f"Each row of X has shape {X.shape[1:]}, but the model was fitted on rows of shape "
                f"{tuple(self.shape_)}. Pass meshes with the same vertices, arranged as in fit."
            )

    def _read(self, X: Any) -> Reader:
        X, used = as_rows(X), ~np.isnan(self.mean_)
        has_gaps = check_rows(X, used, coordinates=self.has_coordinates_, aligned=self.align)
        axes = self._filling_axes() if has_gaps else None
        return lambda rows: self._standardise(X[rows], axes)

    def _restore(self, x: np.ndarray) -> np.ndarray:
        return self._unscaled(x).reshape(len(x), *self.shape_)

    def _linear_view(self, x: np.ndarray) -> np.ndarray:
        return x @ self.components_.T

    def _from_view(self, slopes: np.ndarray) -> np.ndarray:
        return slopes @ self.components_

    def _as_saliency(self, slopes: np.ndarray) -> np.ndarray:
        whole = self._whole(slopes.reshape(len(slopes), -1, self.mean_.shape[1]) / self.scale_)
        return np.where(np.isnan(self.mean_), np.nan, whole).reshape(len(slopes), *self.shape_)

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
        # The first release took 2-D landmarks for values, with their own mean for a template.
        if "template_" in fitted and fitted["template_"].shape[1] == fitted["mean_"].shape[1] == 2:
            fitted["has_coordinates_"] = True
        return fitted
