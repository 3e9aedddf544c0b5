"""Several kinds of input in one DataFrame."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from torch import Generator, Tensor, nn

from fairproj._data.containers import plain
from fairproj._data.frames import preview
from fairproj._data.table import Reader
from fairproj._learners import Learner
from fairproj._training.examples import Examples
from fairproj._training.fixed import FixedLayers
from fairproj._training.kind import InputKind, Pace
from fairproj._training.sizes import Sizes
from fairproj.inputs.table import Table
from fairproj.nn.layers import SideBySide

_TABLE_SHARE = 4  # the table takes at most one in this many of the code's numbers


class Combined(InputKind):
    """A DataFrame whose named columns hold one array a row. The other columns are a table.

    Each part has its own share of the code. ``decode`` and ``traverse`` return such a
    DataFrame, and ``effect`` a Series.

    Parameters
    ----------
    parts : dict of str to input kind
        The kind of each column of arrays. Search a part's parameters through its column's name,
        as in ``inputs__face__hidden_channels``.

    Attributes
    ----------
    parts_ : dict of str to input kind
        Fitted copies of ``parts``.
    table_ : Table or None
        The fitted kind of the other columns, if there are any.

    Examples
    --------
    >>> from fairproj.inputs import Mesh
    >>> from fairproj.methods import Autoencoder
    >>> landmarks = np.random.default_rng(0).random((30, 5, 2))
    >>> X = pd.DataFrame({"jaw": list(landmarks), "age": range(30)})
    >>> model = Autoencoder(inputs=Combined({"jaw": Mesh(None)}), max_epochs=1).fit(X)
    >>> model.reconstruct(X)["jaw"][0].shape
    (5, 2)
    """

    _input_tags: ClassVar = {"categorical": True, "two_d_array": False}
    _fields = ("columns_", "parts_", "table_", "sizes_", "n_values_", "scales_")

    def __init__(self, parts: Mapping[str, InputKind]) -> None:
        self.parts = parts

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and with `deep` those of each part."""
        params = super().get_params(deep)
        for name, kind in self.parts.items() if deep and isinstance(self.parts, Mapping) else ():
            if isinstance(kind, InputKind):
                params[name] = kind
                params |= {f"{name}__{key}": value for key, value in kind.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set the parameters, replace a part, or set a part's parameters."""
        self.parts = params.pop("parts", self.parts)
        if replaced := {name: params.pop(name) for name in list(params) if name in self.parts}:
            self.parts = {**self.parts, **replaced}
        return super().set_params(**params)

    @property
    def _cross_fits(self) -> bool:
        return all(kind._cross_fits for kind in self._kinds)

    @property
    def _has_linear_view(self) -> bool:
        return all(kind._has_linear_view for kind in self._kinds)

    @property
    def _keeps_values(self) -> bool:
        return all(kind._keeps_values for kind in self._kinds)

    @property
    def _precision(self) -> float:
        return sum(kind._precision for kind in self._kinds)

    @property
    def _code_cost(self) -> float:
        return min(kind._code_cost for kind in self._kinds)

    @property
    def _kinds(self) -> list[InputKind]:
        return [*self.parts_.values(), *([] if self.table_ is None else [self.table_])]

    def _accept(self, X: Any) -> pd.DataFrame:
        kinds = self.parts.values() if isinstance(self.parts, Mapping) else ()
        if not kinds or not all(map(_holds_arrays, kinds)):
            raise ValueError(
                'parts must map columns to meshes or images, as in {"face": Mesh(faces)}; '
                f"got {self.parts!r}. The other columns are a table without being named."
            )
        if not isinstance(X := plain(X), pd.DataFrame):
            raise ValueError(
                f"Combined needs a DataFrame with the columns {preview(self.parts)}; got "
                f'{type(X).__name__}. In a Pipeline, use set_output(transform="pandas").'
            )
        if absent := [name for name in self.parts if name not in X.columns]:
            raise ValueError(
                f"X has no column {preview(absent)}; it has {preview(X.columns)}. "
                "Add an array a row with X[name] = list(vertices)."
            )
        return X

    def _inputs(self, X: pd.DataFrame) -> Iterator[tuple[InputKind, Any]]:
        for name, kind in self.parts_.items():
            try:
                part = kind._accept(X[name])
            except ValueError as error:
                raise ValueError(f"Column {name!r}: {error}") from None
            yield kind, part
        if self.table_ is not None:
            yield self.table_, X.drop(columns=list(self.parts_))

    def _learn(self, X: pd.DataFrame, y: np.ndarray, rng: np.random.Generator) -> None:
        self.columns_ = X.columns.tolist()
        self.parts_ = {name: clone(kind) for name, kind in self.parts.items()}
        self.table_ = Table() if len(self.columns_) > len(self.parts_) else None
        for kind, part in self._inputs(X):
            kind._device = self._device
            kind._learn(part, y, rng)
        self.sizes_ = [kind.n_values_ for kind in self._kinds]
        self.n_values_ = sum(self.sizes_)
        # Each part's squared error counts by its own precision, not by its number of values.
        shares = np.array([kind._precision for kind in self._kinds]) / self._precision
        self.scales_ = np.sqrt(shares * self.n_values_ / self.sizes_).tolist()

    def _admit(self, X: pd.DataFrame) -> None:
        if self.table_ is not None:
            self.table_._admit(X.drop(columns=list(self.parts_)))

    def _warn_of_strays(self, X: pd.DataFrame, positions: np.ndarray | None) -> None:
        if self.table_ is not None:
            self.table_._warn_of_strays(X.drop(columns=list(self.parts_)), positions)

    def _warn_of_mirrors(self, X: pd.DataFrame, rows: Any) -> None:
        for name, kind in self.parts_.items():
            if getattr(kind, "align", False):  # stacking a column's arrays copies them
                kind._warn_of_mirrors(X[name], rows)

    def _read(self, X: pd.DataFrame) -> Reader:
        readers = []
        for kind, part in self._inputs(X):
            kind._check_shape(part)
            readers.append(kind._read(part))
        scaled = list(zip(readers, self.scales_, strict=True))
        return lambda rows: np.hstack([read(rows) * scale for read, scale in scaled])

    def _vary(self, x: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        parts = zip(
            self._kinds, x.split([kind._n_seen for kind in self._kinds], dim=1), strict=True
        )
        whole, seen = zip(*(kind._vary(part, generator) for kind, part in parts), strict=True)
        return torch.cat(whole, 1), torch.cat(seen, 1)

    def _split(self, x: np.ndarray) -> Iterator[tuple[InputKind, np.ndarray]]:
        return ((kind, self._part(index, x)) for index, kind in enumerate(self._kinds))

    def _restore(self, x: np.ndarray) -> pd.DataFrame:
        return self._join([kind._restore(part) for kind, part in self._split(x)])

    def _join(self, parts: list[Any]) -> pd.DataFrame:
        frame = pd.DataFrame(index=range(len(parts[0]))) if self.table_ is None else parts.pop()
        for name, arrays in zip(self.parts_, parts, strict=True):
            frame[name] = list(arrays)
        return frame[self.columns_]

    def _difference(self, x: np.ndarray) -> pd.Series:
        changes = [kind._difference(part) for kind, part in self._split(x)]
        by_column = {} if self.table_ is None else changes.pop().to_dict()
        by_column.update(zip(self.parts_, changes, strict=True))
        return pd.Series({name: by_column[name] for name in self.columns_}, dtype=object)

    def _linear_view(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([kind._linear_view(part) for kind, part in self._split(x)])

    def _from_view(self, slopes: np.ndarray) -> np.ndarray:
        parts = np.hsplit(slopes, np.cumsum([width for width, _ in self._view_parts])[:-1])
        each = zip(self._kinds, parts, self.scales_, strict=True)
        return np.hstack([kind._from_view(part) / scale for kind, part, scale in each])

    @property
    def _columns(self) -> list[np.ndarray]:
        start = self.n_values_ - self.sizes_[-1]
        return [] if self.table_ is None else [start + own for own in self.table_._columns]

    def _as_saliency(self, slopes: np.ndarray, X: Any) -> pd.DataFrame:
        parts = np.hsplit(slopes, np.cumsum(self.sizes_)[:-1])
        scales = np.where([kind is self.table_ for kind in self._kinds], 1, self.scales_)
        each = zip(self._inputs(X), parts, scales, strict=True)
        return self._join([kind._as_saliency(part * by, own) for (kind, own), part, by in each])

    @property
    def _view_parts(self) -> list[tuple[int, float]]:
        return [part for kind in self._kinds for part in kind._view_parts]

    def _pictures(self, x: np.ndarray) -> list[np.ndarray]:
        return [own for kind, part in self._split(x) for own in kind._pictures(part)]

    def _learners(self) -> list[Learner]:
        has_sizes = any(isinstance(k, Sizes) for kind in self._kinds for k in kind._learners())
        return super()._learners() + [Sizes()] * has_sizes

    def _learn_filters(self, examples: Examples, *, solves: bool) -> None:
        for index, kind in enumerate(self._kinds):
            kind._learn_filters(examples.through(partial(self._part, index)), solves=solves)

    def _part(self, index: int, x: np.ndarray) -> np.ndarray:
        start = sum(self.sizes_[:index])
        return x[:, start : start + self.sizes_[index]] / self.scales_[index]

    def _fixed_layers(self) -> FixedLayers | None:
        if not any(parts := [kind._fixed_layers() for kind in self._kinds]):
            return None
        each = [own or FixedLayers.none(size) for own, size in zip(parts, self.sizes_, strict=True)]
        return FixedLayers.side_by_side(each, self.sizes_, self.scales_)

    def _widths(self, width: int) -> list[int]:
        if width < len(self.sizes_):
            raise ValueError(
                f"latent_dim must be at least {len(self.sizes_)}, one for each part of X."
            )
        table = [] if self.table_ is None else [min(self.sizes_[-1], max(width // _TABLE_SHARE, 1))]
        share, extra = divmod(width - sum(table), len(self.parts_))
        return [share + (part < extra) for part in range(len(self.parts_))] + table

    def _may_stay_linear(self, width: int) -> bool:
        shares = zip(self._kinds, self._widths(width), strict=True)
        return all(kind._may_stay_linear(share) for kind, share in shares)

    def _encoder(self, width: int, members: int, generator: Generator) -> nn.Module:
        shares = zip(self._kinds, self._widths(width), strict=True)
        encoders = [kind._encoder(share, members, generator) for kind, share in shares]
        sizes = [kind._n_seen for kind in self._kinds]
        return SideBySide(encoders, sizes, [(1 / scale, 1) for scale in self.scales_])

    def _decoder(self, width: int, generator: Generator) -> nn.Module:
        shares = zip(self._kinds, self._widths(width), strict=True)
        decoders = [kind._decoder(share, generator) for kind, share in shares]
        return SideBySide(decoders, self._widths(width), [(1, scale) for scale in self.scales_])

    def _pace(self, n_rows: int) -> Pace:
        return self._kinds[0]._pace(n_rows)


def _holds_arrays(kind: Any) -> bool:
    return isinstance(kind, InputKind) and not isinstance(kind, Table | Combined)
