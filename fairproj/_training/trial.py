"""Ending the training of a costly network that gains nothing over its linear start."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.nn.functional import mse_loss

from fairproj._learners import HeldOut
from fairproj._learners.selection import tells_more, unexplained
from fairproj._training.batches import Data
from fairproj.nn.model import Model

_BUDGET, _STEPS = 2e7, (16, 100)  # values that a trial may read, and its fewest and most steps
_DECODED_ROWS, _JUDGED_ROWS = 128, 2000
_LEAST_GAIN = 0.002  # of the squared error of reconstruction


class Trial:
    """After a few steps, the network must reconstruct better or add to what is `known` of y.

    It is made while the model is still at its start.
    """

    def __init__(self, model: Model, data: Data, known: HeldOut | None, batch_size: int) -> None:
        self.model, self.data, self.known = model, data, known
        self.steps = int(np.clip(_BUDGET // (batch_size * data.x.width), *_STEPS))
        self.start_error = self._reconstruction_error()

    def is_passed(self) -> bool:
        wanted = (1 - _LEAST_GAIN) * self.start_error
        return self._tells_more() or self._reconstruction_error() < wanted

    @torch.no_grad()
    def _tells_more(self) -> bool:
        if (known := self.known) is None:
            return False
        model: Any = self.model
        rows = self.data.split.valid[0][:_JUDGED_ROWS]
        blocks = np.array_split(rows, -(-len(rows) // _DECODED_ROWS))
        outputs = torch.cat([model.heads(model.encode(self.data.x.take(b))) for b in blocks])
        scores = np.full((len(known.labels.y), model.task.n_scores), np.nan)
        scores[rows] = outputs[:, : model.task.n_scores].cpu().numpy()
        # What is known is one prediction, or these few rows would have to learn it all again.
        predicted = known.labels.y - unexplained(known.scaled, known.labels.y, known.labels)
        return tells_more(np.hstack([scores, predicted]), predicted, known.labels)

    @torch.no_grad()
    def _reconstruction_error(self) -> float:
        rows = self.data.split.valid[0]
        x = self.data.x.take(rows[:: -(-len(rows) // _DECODED_ROWS)])
        restored = x if self.data.restored is None else x[:, self.data.restored]
        return mse_loss(self.model.eval().decoder(self.model.encode(x)), restored).item()
