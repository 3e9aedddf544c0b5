"""A traversal of images, as a strip of pictures."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fairproj._extras import import_optional
from fairproj._text import writable
from fairproj.plotting._drawing import PLAIN_TEXT, frame_titles
from fairproj.plotting._source import find_input, path_options

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ILLUSTRATION = "Illustration: a linear map from a pretrained model's features back to pixels"


@dataclass(repr=False, eq=False)
class ImageStripDisplay:
    """A strip of pictures on one scale, each titled with its target value.

    Parameters
    ----------
    frames : array-like of shape (n_frames, height, width) or (n_frames, height, width, channels)
        Three channels are drawn as RGB. Any other number are drawn in grey, one under another.
    targets : array-like of shape (n_frames,)
        The prediction, or y, at each frame.
    value_range : pair of float, default=(0, 255)
        The values of black and of white.
    caption : str, default=None
        Plain text under the strip.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> import numpy as np
    >>> from fairproj.plotting import ImageStripDisplay
    >>> distance = np.hypot(*np.mgrid[-16:16, -16:16])
    >>> frames = [255 * (distance < radius) for radius in (4, 8, 12)]
    >>> display = ImageStripDisplay(frames, [4, 8, 12]).plot(title="Radius")
    >>> [label.get_text() for label in display.ax_.get_xticklabels()]
    ['4', '8', '12']
    """

    frames: ArrayLike
    targets: ArrayLike
    _: KW_ONLY
    value_range: tuple[float, float] = (0, 255)
    caption: str | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        targets: ArrayLike,
        *,
        per: str = "prediction",
        direction: str = "pattern",
        label: Any = None,
        part: str | None = None,
        ax: Axes | None = None,
        title: str | None = None,
    ) -> Self:
        """Plot the image that is decoded at each of ``targets``.

        `estimator` may be a fitted search or Pipeline, and `part` names the image's column among
        combined inputs. `per`, `direction` and `label` are as in the estimator's ``traverse``.
        """
        estimator, image, column = find_input(estimator, part, "Image")
        frames = estimator.traverse(targets, **path_options(direction, per, label))
        frames = frames if column is None else np.stack(frames[column])
        caption = None if image.encoder is None else _ILLUSTRATION
        display = cls(frames, targets, value_range=tuple(image.range_), caption=caption)
        return display.plot(ax, title=title)

    def plot(self, ax: Axes | None = None, *, title: str | None = None) -> Self:
        """Draw the strip on `ax`, or on a new figure."""
        black, white = self.value_range
        frames = ((np.asarray(self.frames, dtype=np.float64) - black) / (white - black)).clip(0, 1)
        if frames.ndim not in (3, 4):
            raise ValueError(f"frames must be a stack of images; got shape {frames.shape}.")
        strip = np.hstack(list(frames))
        if strip.ndim == 3 and strip.shape[2] != 3:
            strip = np.vstack(list(np.moveaxis(strip, 2, 0)))
        if ax is None:
            width = max(1.6 * len(frames), 6)
            size = width, width * strip.shape[0] / strip.shape[1] + 1
            pyplot = import_optional("matplotlib.pyplot", "Plotting")
            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        ax.imshow(strip, cmap="gray", vmin=0, vmax=1)
        middles = (np.arange(len(frames)) + 0.5) * frames.shape[2] - 0.5
        ax.set_xticks(middles, frame_titles(self.targets, len(frames)), **PLAIN_TEXT)
        ax.tick_params(length=0, labeltop=True, labelbottom=False, labelleft=False)
        ax.set_frame_on(False)
        ax.set_xlabel(writable(self.caption or ""), **PLAIN_TEXT)
        ax.set_title(writable(title or ""), **PLAIN_TEXT)
        self.ax_, self.figure_ = ax, ax.figure
        return self
