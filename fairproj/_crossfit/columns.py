"""Which of a table's columns a user's model reads. The others may be forbidden, or may leak y."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline


def columns_read(model: Any, frame: pd.DataFrame, *, leads: bool = True) -> set[int]:
    """Return their positions. Unless the model `leads`, earlier steps may have moved columns."""
    everything = set(range(frame.shape[1]))
    if isinstance(model, ColumnTransformer):
        return _selected(model, frame) if leads or _names_only(model, frame) else everything
    if isinstance(model, Pipeline):
        steps = enumerate(step for _, step in model.steps)
        return everything.intersection(
            *(columns_read(s, frame, leads=leads and not i) for i, s in steps)
        )
    # Searches, frozen and calibrated models, ensembles and unions.
    own = getattr(model, "__dict__", {})
    inner = [own[name] for name in ("estimator", "regressor") if own.get(name) is not None]
    inner += [part for name in ("estimators", "transformer_list") for _, part in own.get(name, [])]
    parts = [columns_read(part, frame, leads=leads) for part in inner if part != "drop"]
    return set().union(*parts) if parts else everything


def _selected(transformer: ColumnTransformer, frame: pd.DataFrame) -> set[int]:
    positions = pd.Series(range(frame.shape[1]), frame.columns)
    named: set[int] = set()
    kept: set[int] = set()
    for _, step, columns in transformer.transformers:
        columns = columns(frame) if callable(columns) else columns
        keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
        by_name = any(isinstance(key, str) for key in keys)
        if by_name and not isinstance(columns, slice):
            columns = [key for key in keys if key in positions.index]
        chosen = set(np.ravel((positions.loc if by_name else positions.iloc)[columns]).tolist())
        named, kept = named | chosen, kept if step == "drop" else kept | chosen
    return kept if transformer.remainder == "drop" else kept | (set(positions) - named)


def _names_only(transformer: ColumnTransformer, frame: pd.DataFrame) -> bool:
    keys = (key for _, _, columns in transformer.transformers for key in np.ravel(columns))
    return all(isinstance(key, str) and key in frame.columns for key in keys)
