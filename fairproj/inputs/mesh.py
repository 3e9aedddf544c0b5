"""Shapes, or values on a shape, in correspondence from row to row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor, nn

from fairproj._data.blocks import blocks
from fairproj._data.table import Reader, ridge_scale
from fairproj.geometry.alignment import align, mean_shape
from fairproj.geometry.faces import check_faces
from fairproj.geometry.hierarchy import build_hierarchy
from fairproj.inputs._components import leading_components
from fairproj.inputs._kind import InputKind, Pace, check_widths
from fairproj.inputs._vertices import as_rows, check_finite, check_template, vertex_shape
from fairproj.nn.dense import DenseEncoder
from fairproj.nn.layers import perceptron
from fairproj.nn.residual import decoder_beside, encoder_beside
from fairproj.nn.spiral import SpiralDecoder, SpiralEncoder

_COMPONENTS = 128


class Mesh(InputKind):
    """Registered meshes, values on a template, or landmarks.

    X is ``(n, vertices, 3)`` or flattened, and vertex i is the same place in every row. The
    networks are spiral convolutions (SpiralNet++) beside a linear path: they start as PCA, and
    learn what it misses.

    Parameters
    ----------
    faces : array-like of shape (n_triangles, 3) or None
        Vertex indices, from 0. None means landmarks, which get a dense network.
    template : array-like of shape (n_vertices, 3), default=None
        The shape on which the network's hierarchy is built; None is the mean shape. Values other
        than coordinates, ``(n, vertices)`` or ``(n, vertices, channels)``, need it.
    hidden_channels : sequence of int, default=(32, 32, 32, 64)
        Channels at each level, which has a quarter of the vertices of the one before. Landmarks
        have two layers, as wide as the last of these.
    align : bool, default=False
        Remove each row's position and rotation, but not its size. Results are then in the pose
        of the template, or else of the first row.

    Attributes
    ----------
    faces_ : ndarray or None
        The triangles.
    template_ : ndarray
        The template, or else the mean shape.
    has_coordinates_ : bool
        Whether X holds coordinates, as opposed to values on the template.
    """

    _allows_nan = False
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
        "view_scale_",
    )

    def __init__(
        self,
        faces: ArrayLike | None,
        *,
        template: ArrayLike | None = None,
        hidden_channels: Sequence[int] = (32, 32, 32, 64),
        align: bool = False,
    ) -> None:
        self.faces = faces
        self.template = template
        self.hidden_channels = hidden_channels
        self.align = align

    @property
    def _cross_fits(self) -> bool:
        return self.faces is None

    @property
    def _precision(self) -> float:
        # PCA leaves so little of a shape that, unweighted, the labels would overwrite the code.
        unexplained = 1 - float(np.sum(self.spreads_[:32] ** 2)) / self.n_values_
        return 20 / max(unexplained, 0.02)

    def _accept(self, X: Any) -> Any:
        rows = as_rows(X)
        return X if isinstance(X, pd.DataFrame) and X.shape == rows.shape else rows

    def _learn(self, X: Any, y: np.ndarray, rng: np.random.Generator) -> None:
        X, n_levels = as_rows(X), len(check_widths(self.hidden_channels))
        template = check_template(self.template)
        self.shape_ = list(X.shape[1:])
        self.n_values_ = int(np.prod(self.shape_))
        n_vertices, n_channels = vertex_shape(X.shape[1:], self.faces, template)
        self.faces_ = None if self.faces is None else check_faces(self.faces, n_vertices)
        self.has_coordinates_ = n_channels == 3
        self.mean_ = np.zeros((n_vertices, n_channels))
        check_finite(X, n_channels)
        self._learn_pose(X, template)

        self.mean_ = reduce(
            np.add, (self._posed(X[rows]).sum(0) for rows in self._blocks(X))
        ) / len(X)
        deviations = (self._posed(X[rows]) - self.mean_ for rows in self._blocks(X))
        squares = np.sum([np.einsum("nvc,nvc->c", block, block) for block in deviations], axis=0)
        # One scale for all vertices, so that errors stay distances and quiet vertices stay quiet.
        variance = (squares.mean() if self.has_coordinates_ else squares) / (len(X) * n_vertices)
        self.scale_ = np.where(variance > 0, np.sqrt(variance), 1)
        self.template_ = self.mean_ if template is None else template
        self.levels_ = []
        if self.faces_ is not None:
            self.levels_ = build_hierarchy(self.template_, self.faces_, n_levels)
        self._learn_components(X, y, rng)

    def _learn_pose(self, X: np.ndarray, template: np.ndarray | None) -> None:
        self.reference_ = None
        if not self.align:
            return
        if not self.has_coordinates_:
            raise ValueError(
                f"align=True needs three coordinates a vertex, but X has {self.mean_.shape[1]}. "
                "Values on a template have no pose: leave align=False."
            )
        mean = mean_shape(X.reshape(len(X), -1, 3))
        self.reference_ = mean if template is None else align(mean[None], template)[0]

    def _learn_components(self, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        components, scores = leading_components(
            lambda rows: self._standardise(X[rows]), len(X), self.n_values_, _COMPONENTS, rng
        )
        self.components_ = components.astype(np.float32)
        self.spreads_ = np.sqrt((scores**2).mean(0), dtype=np.float32)
        self.view_scale_ = ridge_scale(scores, y, self.n_values_ * np.logspace(-4, 4, 17))

    def _blocks(self, X: np.ndarray) -> Iterator[slice]:
        return blocks(len(X), self.n_values_)

    def _posed(self, X: np.ndarray) -> np.ndarray:
        vertices = X.reshape(len(X), *self.mean_.shape).astype(np.float64)
        return vertices if self.reference_ is None else align(vertices, self.reference_)

    def _standardise(self, X: np.ndarray) -> np.ndarray:
        vertices = self._posed(X)
        vertices -= self.mean_
        vertices /= self.scale_
        return vertices.reshape(len(X), -1)

    def _check_shape(self, X: Any) -> None:
        if list(X.shape[1:]) != self.shape_:
            raise ValueError(
                f"Each row of X has shape {X.shape[1:]}, but the model was fitted on rows of shape "
                f"{tuple(self.shape_)}. Pass meshes with the same vertices, arranged as in fit."
            )

    def _read(self, X: Any) -> Reader:
        X = as_rows(X)
        check_finite(X, self.mean_.shape[1])
        return lambda rows: self._standardise(X[rows])

    def _restore(self, x: np.ndarray) -> np.ndarray:
        vertices = x.reshape(len(x), *self.mean_.shape) * self.scale_
        vertices += self.mean_
        return vertices.reshape(len(x), *self.shape_)

    def _linear_view(self, x: np.ndarray) -> np.ndarray:
        return x @ self.components_.T * self.view_scale_

    def _encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        channels = check_widths(self.hidden_channels)
        if self.levels_:
            spiral = SpiralEncoder(self.levels_, self.mean_.shape[1], channels, width, generator)
            return encoder_beside(*self._pca(), width, spiral, spiral.output)
        widths = [self.n_values_, channels[-1], channels[-1], width]
        dense = DenseEncoder.plain(widths, members, generator)
        return encoder_beside(*self._pca(), width, dense, dense.layers[-1])

    def _decoder(self, width: int, generator: Generator) -> nn.Module:
        channels = check_widths(self.hidden_channels)
        if self.levels_:
            spiral = SpiralDecoder(self.levels_, self.mean_.shape[1], channels, width, generator)
            return decoder_beside(*self._pca(), width, spiral, spiral.output)
        dense = perceptron([width, channels[-1], channels[-1], self.n_values_], generator)
        return decoder_beside(*self._pca(), width, dense, dense[-1])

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
