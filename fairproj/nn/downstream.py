"""A classifier that is trained last, on a VAE's frozen code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from torch import Generator, Tensor, nn

from fairproj.nn.dependence import explained, given
from fairproj.nn.heads import AttributeGuess
from fairproj.nn.layers import Linear
from fairproj.nn.losses import reverse_gradient, target_loss
from fairproj.nn.model import Batch, Networks, Stage, Task, Terms, Update
from fairproj.nn.variational import VAE, small_network

Mixing = Literal["reencoded", "raw", "unused"]

_LINEAR_WEIGHT = 10.0


class Downstream(nn.Module):
    """Classify a `clean` part of the code plus a `mixed` part: re-encoded, raw, or not at all.

    The re-encoder f is trained against an adversary to keep what tells of the target and not of
    the attributes: FD-VAE's Eq. 8. With `within_target` that is so within each class.
    """

    def __init__(
        self,
        widths: Sequence[int],
        task: Task,
        generator: Generator,
        *,
        mixing: Mixing = "unused",
        reversal: float = 0,
        within_target: bool = False,
    ) -> None:
        super().__init__()
        self.mixing, self.reversal, self.within_target = mixing, reversal, within_target
        width, mixed_width = widths[0], widths[-1]
        self.classifier = small_network(width, task.n_scores, generator)
        self.weights = {"target": 1.0}
        if mixing == "reencoded":
            self.weights["adversary"] = 1.0
            if within_target:
                self.weights["linear_bias"] = _LINEAR_WEIGHT * reversal
            self.guess = AttributeGuess(task, by_class=False)
            self.reencoder = Linear(mixed_width, width, generator)
            self.adversary = small_network(width, self.guess.width, generator)

    def represent(self, clean: Tensor, mixed: Tensor) -> Tensor:
        if self.mixing == "unused":
            return clean
        return clean + (mixed if self.mixing == "raw" else self.reencoder(mixed))

    def forward(self, clean: Tensor, mixed: Tensor) -> Tensor:
        return self.classifier(self.represent(clean, mixed))

    def terms(self, clean: Tensor, mixed: Tensor, batch: Batch) -> Terms:
        score = self(clean, mixed)
        batch.kept["score"] = score.detach()
        terms = {"target": target_loss(score, batch.y)}
        if self.mixing == "reencoded":
            leak = self.adversary(reverse_gradient(self.reencoder(mixed), self.reversal))
            if self.within_target:
                leak = leak + self.guess.from_class(batch)
                left = given(score, batch.y), given(batch.s, batch.y)
                terms["linear_bias"] = explained(*left, batch.generator)
            terms["adversary"] = self.guess.loss(leak, batch)
        return terms


class TwoStageVAE(VAE):
    """A VAE that is trained first, and a classifier of its code that is trained second."""

    downstream: Downstream

    def __init__(self, networks: Networks, blocks: list[int]) -> None:
        super().__init__(networks, sum(blocks))
        self.blocks = blocks

    def parts(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """Return the code's first block, which is the clean one, and its last."""
        blocks = code.split(self.blocks, dim=1)
        return blocks[0], blocks[-1]

    def represent(self, code: Tensor) -> Tensor:
        return self.downstream.represent(*self.parts(code))

    def score(self, code: Tensor) -> Tensor:
        return self.downstream(*self.parts(code))

    def downstream_code(self, batch: Batch) -> Tensor:
        """Return what the classifier trains on, given a batch of frozen posterior means.

        The first stage clears only the draws of the attributes. Given the means, the classifier
        would learn to magnify what lies under the noise.
        """
        return self.posterior(batch.x, batch.generator)[0]

    def downstream_stage(self, *, stops: bool) -> Stage:
        def terms(batch: Batch) -> Terms:
            return self.downstream.terms(*self.parts(self.downstream_code(batch)), batch)

        update = Update(terms, self.downstream.weights, [self.downstream])
        return Stage([update], ["target"] if stops else [], prefix="downstream_", on_code=True)
