"""How much of an effect is sampling noise."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import norm
from sklearn.base import is_classifier
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted

from fairproj._arguments import check_number
from fairproj._base.labels import Labels
from fairproj._base.reprojection import Reprojectable, Site
from fairproj._base.significance import significant_signs
from fairproj._base.traversal import Direction
from fairproj.exceptions import FairnessWarning
from fairproj.inputs._kind import Reader


class Resampled(Reprojectable):
    def effect_band(
        self,
        X: Any,
        y: ArrayLike,
        low: float,
        high: float,
        *,
        sensitive_features: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        direction: Direction = "pattern",
        label: Any = None,
        confidence: float = 0.95,
        n_resamples: int = 200,
        random_state: int | np.random.RandomState | None = 0,
    ) -> Bunch:
        """Return the effect on these rows, a bootstrap band around it, and where it is significant.

        Each resample weighs the rows anew and repeats the solve and the traversal. The networks
        stay as they are, so the band leaves out the noise of their training, and whatever they
        cannot represent. Neither the band nor the mask allows for attributes that were not given,
        for non-linear confounding, or for rows that are not independent, such as two scans of one
        person.

        Parameters
        ----------
        X, y, sensitive_features, sample_weight
            As in `reproject`: exactly the rows of `fit`, or new ones.
        low, high, direction, label
            As in `effect`.
        confidence : float, default=0.95
            The level of the band at each value, and of the mask over all values together.
        n_resamples : int, default=200
            The number of resamples, for the band and for the mask.
        random_state : int, RandomState or None, default=0
            Draws the resamples.

        Returns
        -------
        band : Bunch
            ``effect``, ``lower``, ``upper`` and ``mask``, each shaped as `effect`'s result. The
            mask is true where X itself goes with y, at fixed attributes, in the effect's
            direction. The chance that it marks any value with no such association is at most
            ``1 - confidence``.
        """
        check_is_fitted(self)
        check_number("confidence", confidence, 0.5, 0.9999)
        check_number("n_resamples", n_resamples, round(1 / (1 - confidence)), whole=True)
        if not self.inputs_._keeps_values:
            raise ValueError(
                "A pretrained encoder's effect is an illustration, so it has no band. Fit with "
                "Image(encoder=None) to test the pixels themselves."
            )
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        new = self._sharing_networks()
        site, read = self._revisit(new, X, y, sensitive_features, sample_weight)
        new._solve_again(site)
        effect = new.effect(low, high, direction=direction, label=label)
        centre = _flatten(effect)
        signs = new._signs(read, site.labels, label, confidence, n_resamples, rng)
        signs *= np.sign(high - low)
        mask = _flatten(self.inputs_._difference(np.stack([0 * signs, signs]))) * centre > 0

        total = squares = np.zeros_like(centre)
        for _ in range(n_resamples):
            change = new._resampled_effect(site, low, high, direction, label, rng) - centre
            total, squares = total + change, squares + change**2
        variance = (squares - total**2 / n_resamples).clip(0) / (n_resamples - 1)
        reach = norm.ppf((1 + confidence) / 2) * np.sqrt(variance)
        parts = {"lower": centre - reach, "upper": centre + reach, "mask": mask}
        return Bunch(effect=effect, **{k: _shaped_as(effect, v) for k, v in parts.items()})

    def _resampled_effect(
        self,
        site: Site,
        low: float,
        high: float,
        direction: Direction,
        label: Any,
        rng: np.random.Generator,
    ) -> np.ndarray:
        # Exponential weights are the Bayesian bootstrap, which never loses a small class or level.
        weights = site.labels.weights * rng.exponential(size=len(site.labels.weights))
        with warnings.catch_warnings(action="ignore", category=FairnessWarning):
            self._solve_again(replace(site, labels=replace(site.labels, weights=weights)))
        if not self._paths[direction].any():
            return np.zeros(1)
        return _flatten(self.effect(low, high, direction=direction, label=label))

    def _signs(
        self,
        read: Reader,
        labels: Labels,
        label: Any,
        confidence: float,
        n_resamples: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Test the inputs against y directly: a model's effect is never zero, even of noise."""
        rows, column = np.flatnonzero(labels.labelled), -1
        if is_classifier(self) and label is not None:
            column = vars(self)["classes_"].tolist().index(label)

        return significant_signs(
            lambda: ((block, read(rows[block])) for block in self._blocks(len(rows))),
            labels.y[rows, column],
            labels.s[rows][:, self._limits(labels) < 1],
            labels.weights_of(rows),
            confidence=confidence,
            n_resamples=n_resamples,
            rng=rng,
        )


def _flatten(effect: Any) -> np.ndarray:
    if isinstance(effect, pd.Series):
        return np.concatenate([np.ravel(part) for part in effect], dtype=np.float64)
    return np.ravel(effect).astype(np.float64)


def _shaped_as(effect: Any, values: np.ndarray) -> Any:
    if not isinstance(effect, pd.Series):
        return values.reshape(effect.shape)
    if effect.dtype != object:
        return pd.Series(values, effect.index)
    pieces = np.split(values, np.cumsum([np.size(part) for part in effect])[:-1])
    parts = [piece.reshape(np.shape(part))[()] for piece, part in zip(pieces, effect, strict=True)]
    return pd.Series(dict(zip(effect.index, parts, strict=True)), dtype=object)
