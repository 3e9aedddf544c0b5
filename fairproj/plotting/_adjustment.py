"""An effect's heatmap as confounders are added one by one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fairproj._data.attributes import find_attributes, read_attributes
from fairproj._extras import import_optional
from fairproj._wrappers import final_step, input_of_final_step, require
from fairproj.plotting._effect import EffectDisplay
from fairproj.plotting._shapes import heatmap
from fairproj.plotting._source import find_mesh, path_options


class AdjustmentDisplay:
    """Several heatmaps on one colour scale, as in Fig. 4 of the projection paper.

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
        part: str | None = None,
        channel: int | None = None,
        units: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Plot the effect with no attribute limited, and then with one more in each panel.

        Parameters
        ----------
        estimator : estimator
            Fitted on a mesh, with ``reproject``; or a fitted search or Pipeline that ends in one.
        X, y, sensitive_features, sample_weight, groups
            The rows to solve on, as in ``reproject``.
        low, high, per, direction, part, channel, units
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
        options = path_options(direction, per)
        find_mesh(model, part, options)  # to refuse a table before any work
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
                source.surface(*ends), source.mesh.faces_, source.effect(*ends), units=units
            )
        return cls(panels).plot(**kwargs)

    def plot(self, *, vmax: float | None = None, **kwargs: Any) -> Self:
        """Draw on a new figure. The arguments are as in `EffectDisplay.plot`."""
        panels = self.panels.values()
        if vmax is None:
            shown = [heatmap(p.vertices, p.faces, p.effect, None).values for p in panels]
            vmax = np.nanmax(np.abs(np.concatenate(shown))) or None
        width = 2.4 * len(panels) + 1.2
        self.figure_, axes = import_optional("matplotlib.pyplot", "Plotting").subplots(
            ncols=len(panels),
            squeeze=False,
            figsize=(width, 3.6),
            gridspec_kw={"left": 0.1 / width, "right": 1 - 1.1 / width, "wspace": 0.04},
        )
        self.axes_ = axes[0]
        for ax, (title, panel) in zip(self.axes_, self.panels.items(), strict=True):
            panel.plot(ax, vmax=vmax, colorbar=ax is self.axes_[-1], title=title, **kwargs)
        return self
