"""Figures of what a model has learned, as scikit-learn Displays. They need matplotlib."""

from fairproj.plotting._adjustment import AdjustmentDisplay
from fairproj.plotting._effect import EffectDisplay
from fairproj.plotting._frontier import FrontierDisplay
from fairproj.plotting._hemispheres import HemisphereDisplay
from fairproj.plotting._history import HistoryDisplay
from fairproj.plotting._images import ImageStripDisplay
from fairproj.plotting._saliency import SaliencyDisplay
from fairproj.plotting._traversal import TraversalDisplay

__all__ = [
    "AdjustmentDisplay",
    "EffectDisplay",
    "FrontierDisplay",
    "HemisphereDisplay",
    "HistoryDisplay",
    "ImageStripDisplay",
    "SaliencyDisplay",
    "TraversalDisplay",
]
