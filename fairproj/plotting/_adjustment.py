"""An effect's heatmap as confounders are added one by one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fairproj._data.attributes import find_attributes, read_attributes
from fairproj._extras import import_optional
from fairproj._wrappers import final_step, input_of_final_step, require
from fairproj.plotting._drawing import bounds, stage
from fairproj.plotting._effect import EffectDisplay
from fairproj.plotting._landmarks import check_edges, magnification
from fairproj.plotting._render import camera
from fairproj.plotting._shapes import heatmap
from fairproj.plotting._source import find_mesh, path_options


class AdjustmentDisplay:
    """Several heatmaps on one colour scale, as in Fig. 4 of the projection paper.

    The panels also share one scale for the shape, and one for landmarks' arrows.

    Parameters
    ----------
    panels : dict of str to EffectDisplay
        By title. They need not have been plotted.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from fairproj import ProjectionFairRegressor
    >>> from fairproj.datasets import make_faces
    >>> from fairproj.inputs import Mesh
    >>> from fairproj.plotting import AdjustmentDisplay
    >>> data = make_faces(200, resolution=8, random_state=0)
    >>> X, bmi, S = data.vertices, data.traits["bmi"], data.traits[["height", "female"]]
    >>> model = ProjectionFairRegressor(inputs=Mesh(data.faces), max_epochs=1, random_state=0)
    >>> model = model.fit(X, bmi, sensitive_features=S)
    >>> display = AdjustmentDisplay.from_estimator(
    ...     model, X, bmi, 20, 28, per="target", sensitive_features=S, units="mm"
    ... )
    >>> list(display.panels)
    ['Unadjusted', '+ height', '+ female']
    """

    def __init__(self, panels: Mapping[str, EffectDisplay]) -> None:
        self.panels = panels

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        low: float,
        high: float,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        order: Sequence[str] | None = None,
        max_correlation: float = 0.01,
        per: str = "prediction",
        direction: str = "pattern",
        label: Any = None,
        part: str | None = None,
        channel: int | None = None,
        edges: ArrayLike | None = None,
        units: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot the effect with no attribute limited, and then with one more in each panel.

        Parameters
        ----------
        estimator : estimator
            Fitted on a mesh, with ``reproject``; or a fitted search or Pipeline that ends in one.
        X, y, sensitive_features, sample_weight, groups
            The rows on which the limits are enforced, as in ``reproject``.
        low, high, per, direction, label, part, channel, edges, units
            As in `EffectDisplay.from_estimator`.
        order : list of str, default=None
            The attributes to add. None is all of them, in their order.
        max_correlation : float, default=0.01
            The limit on each attribute, once it is added.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        display : AdjustmentDisplay
        """
        model = require(final_step(estimator), "reproject")
        options = path_options(direction, per, label)
        mesh = find_mesh(model, part, options).mesh  # to refuse bad input before any work
        check_edges(edges, mesh.faces_, len(mesh.template_))
        attributes = find_attributes(X, sensitive_features, None, model)
        names = list(read_attributes(attributes, warn_of_codes=False) if order is None else order)
        rows, panels = input_of_final_step(estimator, X), {}
        for count, title in enumerate(["Unadjusted", *(f"+ {name}" for name in names)]):
            solved = model.reproject(
                rows,
                y,
                sensitive_features=attributes,
                sample_weight=sample_weight,
                groups=groups,
                max_correlation=dict.fromkeys(names[:count], max_correlation),
            )
            source, ends = find_mesh(solved, part, options), (low, high, channel)
            panels[title] = EffectDisplay(
                source.surface(*ends),
                source.mesh.faces_,
                source.effect(*ends),
                edges=edges,
                units=units,
            )
        return cls(panels).plot(**kwargs)

    def plot(
        self,
        *,
        view: str | ArrayLike = "+z",
        up: str | ArrayLike | None = None,
        vmax: float | None = None,
        magnify: float | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw on a new figure. The arguments are as in `EffectDisplay.plot`."""
        panels, rotation = self.panels.values(), camera(view, up)
        maps = [heatmap(p.vertices, p.faces, p.effect, p.mask) for p in panels]
        for panel, one in zip(panels, maps, strict=True):  # before a figure is opened
            check_edges(panel.edges, one.faces, len(one.vertices))
        if vmax is None:
            vmax = np.nanmax(np.abs(np.concatenate([one.values for one in maps]))) or None
        points = np.vstack([one.vertices for one in maps]) @ rotation
        if any(one.arrows is not None for one in maps):
            moves = [np.zeros_like(m.vertices) if m.arrows is None else m.arrows for m in maps]
            arrows = np.vstack(moves) @ rotation
            magnify = magnification(points, arrows, magnify)
            points = np.vstack([points, points + magnify * arrows])

        are_landmarks = maps[0].faces is None
        low, high = bounds(points, margin=0.04 if are_landmarks else 0.02)
        inches = 4.2 * (high - low) / (high - low).max() if are_landmarks else (2.4, 2.8)
        width, height = max(inches[0], 2.4) * len(panels) + 1.2, max(inches[1], 1.8) + 0.8
        self.figure_, axes = import_optional("matplotlib.pyplot", "Plotting").subplots(
            ncols=len(panels),
            squeeze=False,
            figsize=(width, height),
            gridspec_kw={"left": 0.1 / width, "right": 1 - 1.1 / width, "wspace": 0.04},
        )
        self.axes_ = axes[0]
        kwargs |= {"view": view, "up": up, "vmax": vmax, "magnify": magnify}
        for ax, (title, panel) in zip(self.axes_, self.panels.items(), strict=True):
            panel.plot(ax, colorbar=ax is self.axes_[-1], title=title, **kwargs)
            # One box, or a panel with shorter arrows would draw its shape larger.
            stage(ax, low, high, height, has_bar=False)
        return self
