"""Posing, filling and scaling the rows of a `Mesh`, and learning their principal components."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairproj._data.blocks import blocks
from fairproj._data.table import Reader
from fairproj._training.kind import InputKind, check_widths
from fairproj.exceptions import FairnessWarning
from fairproj.geometry.alignment import align, mean_shape, rigid_motions
from fairproj.geometry.faces import check_faces, faces_among
from fairproj.geometry.hierarchy import Level, build_hierarchy
from fairproj.geometry.pyramids import pyramid_depth
from fairproj.inputs._components import COMPONENTS, bent_shares, leading_components
from fairproj.inputs._gaps import check_rows, fill, filling_axes, well_observed
from fairproj.inputs._mirrors import Hand, hand_of_mean, learn_hand, warn_of_mirrors
from fairproj.inputs._vertices import are_coordinates, as_rows, check_template, vertex_shape

_FILLING_ROUNDS = 2  # more of them fit the fillings themselves


class Shapes(InputKind):
    """The part of `Mesh` that turns X into standardised rows, and back."""

    faces: ArrayLike | None
    template: ArrayLike | None
    hidden_channels: Sequence[int]
    align: bool | str

    mean_: np.ndarray  # (vertices, channels), and NaN where too few rows had a value
    reference_: np.ndarray | None  # only the vertices that are kept
    left_out_: np.ndarray = np.empty(0, dtype=np.int64)
    _bent: np.ndarray | None = None  # the `bent_shares` of the components
    _resizes = False  # a saved model without this field keeps sizes, whatever its `align`
    _hand: Hand | None = None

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
                f"align={self.align!r} needs two or three coordinates a vertex, but X has "
                f"{n_channels} value(s). Arrange landmarks as (n, landmarks, 2 or 3). Values on a "
                "template have no pose: leave align=False."
            )
        self._resizes = self.align == "procrustes"
        if isinstance(self.align, str) and not self._resizes:
            warnings.warn(
                f"align={self.align!r} is not an option, and is read as {bool(self.align)}. Pass "
                'True to remove position and rotation, "procrustes" to remove size as well, or '
                "False to leave the shapes as they are.",
                FairnessWarning,
                stacklevel=2,
            )
        used = well_observed(X, n_channels, coordinates=self.has_coordinates_)
        has_gaps = check_rows(X, used, coordinates=self.has_coordinates_, aligned=bool(self.align))
        self.mean_ = np.where(used, 0.0, np.nan)
        self.left_out_ = np.flatnonzero(~used.any(axis=1))
        self.n_values_ = (n_vertices - len(self.left_out_)) * n_channels

        self.reference_ = self._find_pose(X, template) if self.align else None
        self._hand = learn_hand(self._by_vertex(X), self._is_kept) if self.align else None
        self._learn_moments(X)
        self.levels_ = self._find_levels(self.mean_ if template is None else template, n_levels)
        scores = self._learn_with_gaps(X, rng) if has_gaps else self._learn_components(X, rng)
        self.template_ = self.mean_ if template is None else template
        self._bent = bent_shares(scores)

    def _find_pose(self, X: np.ndarray, template: np.ndarray | None) -> np.ndarray:
        mean = self._kept(mean_shape(self._by_vertex(X), resize=self._resizes))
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
        components, motions = self.components_, self.components_[:0]
        if self.reference_ is not None:
            motions = rigid_motions(self.reference_, resize=self._resizes)
        if (
            self._resizes
        ):  # shapes of one size lie on a sphere, so they vary a little along its radius
            components = components - components @ motions.T @ motions
        return filling_axes(components, self.spreads_, motions)

    def _by_vertex(self, X: np.ndarray) -> np.ndarray:
        return X.reshape(len(X), *self.mean_.shape)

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
        vertices = self._kept(self._by_vertex(X)).astype(np.float64)
        if self.has_coordinates_ and (gaps := np.isnan(vertices)).any():
            vertices[gaps.any(axis=2)] = np.nan
        if self.reference_ is None:
            return vertices
        return align(vertices, self.reference_, resize=self._resizes)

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

    def _warn_of_mirrors(self, X: Any, rows: Any) -> None:
        if self.reference_ is not None:
            hand = self._hand or hand_of_mean(self.mean_, float(np.max(self.scale_)))
            warn_of_mirrors(self._by_vertex(as_rows(X)), hand, rows)

    def _read(self, X: Any) -> Reader:
        X, used = as_rows(X), ~np.isnan(self.mean_)
        has_gaps = check_rows(X, used, coordinates=self.has_coordinates_, aligned=bool(self.align))
        axes = self._filling_axes() if has_gaps else None
        return lambda rows: self._standardise(X[rows], axes)

    def _restore(self, x: np.ndarray) -> np.ndarray:
        return self._unscaled(x).reshape(len(x), *self.shape_)

    def _as_saliency(self, slopes: np.ndarray, X: Any) -> np.ndarray:
        whole = self._whole(slopes.reshape(len(slopes), -1, self.mean_.shape[1]) / self.scale_)
        gaps = np.isnan(as_rows(X).reshape(whole.shape)) | np.isnan(self.mean_)
        whole[gaps.any(axis=2) if self.has_coordinates_ else gaps] = np.nan
        return whole.reshape(len(slopes), *self.shape_)
