"""A classifier that is trained last, on a frozen code."""

from __future__ import annotations

from collections.abc import Callable

from torch import Generator, Tensor, nn

from fairproj.nn.heads import AttributeGuess
from fairproj.nn.layers import Linear
from fairproj.nn.losses import reverse_gradient, target_loss
from fairproj.nn.model import Batch, Stage, Task, Terms, Update
from fairproj.nn.variational import small_network


class Downstream(nn.Module):
    """Classify a `clean` part of the code plus, if there is one, f of a `mixed` part.

    f is trained against an adversary to keep what tells of the target and not of the attributes:
    FD-VAE's Eq. 8. A `reversal` of None leaves out f and its adversary.
    """

    def __init__(
        self, width: int, task: Task, generator: Generator, *, reversal: float | None
    ) -> None:
        super().__init__()
        self.reversal = reversal
        self.classifier = small_network(width, task.n_scores, generator)
        if reversal is not None:
            self.guess = AttributeGuess(task, by_class=False)
            self.reencoder = Linear(width, width, generator)
            self.adversary = small_network(width, self.guess.width, generator)

    def represent(self, clean: Tensor, mixed: Tensor) -> Tensor:
        return clean if self.reversal is None else clean + self.reencoder(mixed)

    def forward(self, clean: Tensor, mixed: Tensor) -> Tensor:
        return self.classifier(self.represent(clean, mixed))

    def stage(self, parts: Callable[[Tensor], tuple[Tensor, Tensor]], *, stops: bool) -> Stage:
        """Return the training, given the function from a frozen code to its two parts."""

        def terms(batch: Batch) -> Terms:
            clean, mixed = parts(batch.x)
            score = self(clean, mixed)
            batch.kept["score"] = score.detach()
            found = {"target": target_loss(score, batch.y)}
            if self.reversal is not None:
                leak = self.adversary(reverse_gradient(self.reencoder(mixed), self.reversal))
                found["adversary"] = self.guess.loss(leak, batch)
            return found

        names = ["target"] if self.reversal is None else ["target", "adversary"]
        update = Update(terms, dict.fromkeys(names, 1.0), [self])
        return Stage([update], ["target"] if stops else [], prefix="downstream_", on_code=True)
