"""Quality against bias, as a curve."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairproj._text import writable
from fairproj.inspection import frontier
from fairproj.plotting._drawing import PLAIN_TEXT, add_legend, chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABEL: dict[str, Any] = {"size": "x-small", "color": "0.3", "ha": "right"}
_LABEL_ROOM = 0.07  # of the axes, between two limits' labels


class FrontierDisplay:
    """Held-out quality against bias over a model's limits, with other models as points.

    Parameters
    ----------
    table : DataFrame
        From `fairproj.inspection.frontier`.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from fairproj import FairRegressor
    >>> from fairproj.plotting import FrontierDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = FairRegressor(
    ...     Ridge(), attribute_estimator=Ridge(), sensitive_columns=["age"], random_state=0
    ... ).fit(X[:300], y[:300])
    >>> display = FrontierDisplay.from_estimator(model, X[:300], y[:300], X[300:], y[300:])
    >>> display.ax_.get_xlabel()
    'Held-out largest |correlation|'
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table

    @classmethod
    def from_estimator(
        cls, estimator: Any, *data: Any, ax: Axes | None = None, **kwargs: Any
    ) -> Self:
        """Compute and plot the frontier, from the arguments of `~fairproj.inspection.frontier`."""
        return cls(frontier(estimator, *data, **kwargs)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax` or on a new figure. A point's label is its limit's bound."""
        ax, table = chart(ax), self.table
        table = table.rename(columns={"max_correlation": "bound"})
        has_limit = table["bound"].notna()
        curves = table[has_limit].sort_values("bound")
        handles, names = [], []
        for name, curve in curves.groupby("model", sort=False):
            handles += ax.plot(curve["bias"], curve["quality"], "o-", markersize=4)
            names.append(str(name))
        for point, marker in zip(table[~has_limit].itertuples(), cycle("sD^vP")):
            handles += ax.plot(point.bias, point.quality, marker, markersize=7)
            names.append(str(point.model))
        ax.margins(0.07)
        _label_limits(ax, curves)
        ax.set_xlabel(writable(f"Held-out {table.attrs.get('bias', 'bias')}"), **PLAIN_TEXT)
        ax.set_ylabel(writable(f"Held-out {table.attrs.get('quality', 'quality')}"), **PLAIN_TEXT)
        add_legend(ax, handles, names)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _label_limits(ax: Axes, curves: pd.DataFrame) -> None:
    spans, taken = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1), np.empty((0, 2))
    for limit, *point in curves[["bound", "bias", "quality"]].to_numpy():
        if (np.linalg.norm((taken - point) / spans, axis=1) > _LABEL_ROOM).all():
            ax.annotate(f"{limit:g}", tuple(point), (-3, 5), textcoords="offset points", **_LABEL)
            taken = np.vstack([taken, point])
