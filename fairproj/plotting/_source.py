"""The mesh or image that a fitted estimator was trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError

from fairproj._wrappers import final_step

# Input kinds are told apart by an attribute, since importing them would load torch.
_MARKERS = {"Mesh": "template_", "Image": "range_"}


@dataclass(frozen=True)
class MeshSource:
    """An estimator, its fitted mesh input and, among combined inputs, that mesh's column."""

    estimator: Any
    mesh: Any
    column: str | None
    options: dict[str, Any]  # of `traverse` and `effect`

    def traverse(self, targets: ArrayLike, channel: int | None) -> NDArray:
        """Return frames of shape (n_vertices, 2 or 3), or (n_vertices,) for values."""
        frames = self.estimator.traverse(targets, **self.options)
        rows = frames if self.column is None else frames[self.column]
        return np.stack([self._by_vertex(row, channel) for row in np.asarray(rows)])

    def effect(self, low: float, high: float, channel: int | None) -> NDArray:
        return self.select(self.estimator.effect(low, high, **self.options), channel)

    def surface(self, low: float, high: float, channel: int | None) -> NDArray:
        """Return the shape to draw an effect on."""
        if self.mesh.has_coordinates_:  # A template need not be in the data's pose or units.
            return self.traverse([low, high], channel).mean(axis=0)
        return self.mesh.template_

    def select(self, row: Any, channel: int | None) -> NDArray:
        """Return the mesh's part of something that is shaped as one row of X."""
        return self._by_vertex(row if self.column is None else row[self.column], channel)

    def _by_vertex(self, row: ArrayLike, channel: int | None) -> NDArray:
        values = np.asarray(row, dtype=np.float64).reshape(len(self.mesh.template_), -1)
        if self.mesh.has_coordinates_:
            if channel is not None:
                raise ValueError(
                    "channel is for values on a template. Leave it out for shapes, which this "
                    "model was fitted on."
                )
            return values
        n_channels = values.shape[1]
        if channel is None and n_channels == 1:
            channel = 0
        if channel not in range(n_channels):
            raise ValueError(
                f"Each vertex has {n_channels} value(s). Choose one with channel, from 0 to "
                f"{n_channels - 1}; got {channel!r}."
            )
        return values[:, channel]


def path_options(direction: str, per: str, label: Any) -> dict[str, Any]:
    """Return the keywords of `traverse`. A user's override of it need know only `direction`."""
    options = {"direction": direction} | ({} if per == "prediction" else {"per": per})
    return options | ({} if label is None else {"label": label})


def find_mesh(estimator: Any, part: str | None, options: dict[str, Any]) -> MeshSource:
    return MeshSource(*find_input(estimator, part, "Mesh"), options)


def mesh_columns(estimator: Any) -> list[str | None]:
    return list(_inputs(final_step(estimator), "Mesh"))


def find_input(estimator: Any, part: str | None, *kinds: str) -> tuple[Any, Any, str | None]:
    """Return the estimator itself, its input of those kinds, and that input's column."""
    estimator = final_step(estimator)
    found = _inputs(estimator, *kinds)
    if part is None and len(found) == 1:
        [part] = found
    if part not in found:
        remedy = "Leave it out" if None in found else f"Choose one of {list(found)}"
        wanted = " or ".join(kinds).lower()
        raise ValueError(f"part={part!r} does not name a {wanted} among combined inputs. {remedy}.")
    return estimator, found[part], part


def _inputs(estimator: Any, *kinds: str) -> dict[str | None, Any]:
    remedy = " or ".join(f"inputs={kind}(...)" for kind in kinds)
    if not hasattr(estimator, "inputs_"):
        raise NotFittedError(
            f"This {type(estimator).__name__} is not a fitted fairproj estimator. Fit one with "
            f"{remedy}, alone, last in a Pipeline, or in a search that refits."
        )
    parts = getattr(estimator.inputs_, "parts_", {None: estimator.inputs_})
    markers = [_MARKERS[kind] for kind in kinds]
    found = {name: one for name, one in parts.items() if any(hasattr(one, m) for m in markers)}
    if not found:
        wanted = " or ".join(kinds).lower()
        raise ValueError(f"The estimator has no {wanted} to draw. Fit it with {remedy}.")
    return found
