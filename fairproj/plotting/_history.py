"""Training curves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from fairproj._data.frames import preview
from fairproj._extras import import_optional
from fairproj._text import writable
from fairproj._wrappers import final_step
from fairproj.plotting._drawing import PLAIN_TEXT, add_legend, chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = 3
_CURVE = r"(?P<stage>\w*?)(?P<rows>train|valid)_(?P<term>\w+)(?:\[(?P<column>(?s:.*))\])?$"


class HistoryDisplay:
    """A panel for each term of ``history_``, by epoch, on training and validation rows.

    The curves follow the network as it trains. The limits are enforced after that, so these
    correlations are not those of the final predictions.

    Parameters
    ----------
    history : list of dict
        An estimator's ``history_``.

    Attributes
    ----------
    axes_ : dict of str to matplotlib Axes
        By term.
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fairproj import ProjectionFairRegressor
    >>> from fairproj.plotting import HistoryDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = ProjectionFairRegressor(sensitive_columns=["age"], max_epochs=3, random_state=0)
    >>> display = HistoryDisplay.from_estimator(model.fit(X, y), terms=["loss", "correlation"])
    >>> list(display.axes_)
    ['loss', 'correlation']
    """

    def __init__(self, history: Sequence[Mapping[str, float]]) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: Any, *, terms: Sequence[str] | None = None) -> Self:
        """Plot the history of a fitted estimator, search or Pipeline."""
        model = final_step(estimator)
        check_is_fitted(model, "history_", msg="%(name)s is not a fitted fairproj estimator.")
        return cls(model.history_).plot(terms=terms)

    def plot(self, *, terms: Sequence[str] | None = None) -> Self:
        """Draw the named `terms`, such as ``["loss", "correlation"]``, or all, on a new figure."""
        frame = pd.DataFrame(list(self.history))
        if frame.empty:
            raise ValueError("The history is empty. Fit for one epoch or more.")
        curves = frame.columns.to_series().str.extract(_CURVE).dropna(subset="term")
        curves["term"] = curves["stage"] + curves["term"]
        known = curves["term"].unique().tolist()
        terms = known if terms is None else [terms] if isinstance(terms, str) else list(terms)
        if not terms or not set(terms) <= set(known):
            raise ValueError(f"terms must be among {preview(known, limit=30)}; got {terms!r}.")

        n_columns = min(len(terms), _COLUMNS)
        n_rows = -(-len(terms) // n_columns)
        self.figure_ = import_optional("matplotlib.pyplot", "Plotting").figure(
            figsize=(3.6 * n_columns, 2.6 * n_rows), layout="constrained"
        )
        self.axes_: dict[str, Axes] = {}
        for place, term in enumerate(terms, 1):
            ax = self.axes_[term] = chart(self.figure_.add_subplot(n_rows, n_columns, place))
            _draw_term(ax, frame, curves[curves["term"] == term])
            ax.set_title(writable(term.replace("_", " ")), size="medium", **PLAIN_TEXT)
        return self


def _draw_term(ax: Axes, frame: pd.DataFrame, curves: pd.DataFrame) -> None:
    handles, names = [], []
    for key, rows, column in curves[["rows", "column"]].itertuples():
        logged = frame[frame[key].notna()]
        color = f"C{int(rows == 'valid')}" if pd.isna(column) else None
        handles += ax.plot(logged["epoch"], logged[key], ".-", markersize=3, color=color)
        names.append(rows if pd.isna(column) else column)
    ax.set_xlabel("Epoch")
    ax.locator_params(axis="x", integer=True)
    add_legend(ax, handles, names)
