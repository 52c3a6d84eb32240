"""Trains TOKI in stages, first the encoder's adapter and then the head, keeping whatever validates best."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch.nn import functional

from ml import torching
from ml.arrays import Array
from ml.indexes import Indexes
from ml.progress import Progress, silent
from ml.toki import adapter
from ml.toki.encoders import Encoder, encoders
from ml.toki.head import HIDDEN, Head
from ml.toki.negatives import Negatives
from ml.toki.positives import Positive, Validation, from_decisions, from_vocabulary
from ml.toki.settings import TokiSettings
from ml.types import Example

BATCH, LEARNING_RATE, WEIGHT_DECAY = 32, 5e-4, 0.05
CHECKS, PATIENCE = 4, 2  # A stage is validated this many times, and ends after this many without a gain.
VALIDATION = 400  # The most positives held out.
# The adapter needs this many decisions. It must not learn from synonyms: since a synonym is hidden from its own
# concept, they teach it that the nearest name is wrong.
LEAST_DECISIONS = 400
# New weights must add this much to the mean reciprocal rank. Less is chance, and keeping the luckiest does harm.
LEAST_GAIN = 0.01
# Before training, the logit is START_SLOPE * (cos(u, v) - START_COSINE).
START_SLOPE, START_COSINE = 18, 0.8


class _Network(torch.nn.Module):
    """The published head. Its last hidden unit is fixed at 1 + cos(u, v), so training starts from the encoder."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.output = torch.nn.Linear(4 * width, HIDDEN - 1), torch.nn.Linear(HIDDEN, 1)
        self.scales: torch.Tensor
        self.register_buffer("scales", torch.tensor([0.3, 0.3, 1, width**0.5]).repeat_interleave(width) * width**0.5)
        with torch.no_grad():
            self.output.weight.zero_()
            self.output.weight[0, -1] = START_SLOPE
            self.output.bias.fill_(-START_SLOPE * (1 + START_COSINE))

    def forward(self, u: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        hidden = self.hidden(torch.cat([u, v, (u - v).abs(), u * v], dim=1) * self.scales).relu()
        return self.output(torch.cat([hidden, 1 + (u * v).sum(dim=1, keepdim=True)], dim=1))[:, 0]

    def head(self) -> Head:
        tensors = (self.hidden.weight * self.scales, self.hidden.bias, self.output.weight[0], self.output.bias)
        hidden, bias, output, output_bias = (tensor.detach().cpu().numpy().copy() for tensor in tensors)
        cosine = (np.arange(hidden.shape[1]) >= 3 * hidden.shape[1] // 4).astype(np.float32)
        return Head(np.vstack([hidden, cosine]).T.copy(), np.append(bias, np.float32(1)), output, output_bias)


class _Trainer:
    def __init__(self, encoder: Encoder, negatives: Negatives, held_out: list[Positive], plan: TokiSettings) -> None:
        self.encoder, self.negatives, self.plan = encoder, negatives, plan
        self.device, self.validation = torching.device(), Validation(encoder, held_out)
        self.network = _Network(len(held_out[0].u)).to(self.device)
        self.head = self.network.head()
        self.quality = self.validation.quality(self.head)

    def _keeps(self, head: Head) -> bool:
        if is_better := (quality := self.validation.quality(head)) > self.quality + LEAST_GAIN:
            self.head, self.quality = head, quality
        return is_better

    def adapt(self, positives: list[Positive]) -> None:
        weights = np.zeros((len(positives[0].u),) * 2, np.float32)
        for stage in self.plan.stages:
            weights = adapter.train(weights, stage, positives, self.encoder, self.negatives, self.plan)
        level = self.validation.level(self.head)
        if self._keeps(self.head._replace(adapter=weights)):
            # Its loss cares only for the order, so the scores are moved back to their usual level.
            with torch.no_grad():
                self.network.output.bias.add_(level - self.validation.level(self.head))
            self.head = self.network.head()._replace(adapter=weights)

    def _pairs(self, stage: str, positive: Positive) -> tuple[Array, Array]:
        plan, draw, right = self.plan, self.negatives, positive.right
        if stage == "random":
            parts = [(draw.at_random(right, plan.random), 0.0)]
        elif stage == "false_positives":
            count = plan.false_positives
            parts = [(draw.false_positives(right, positive.nearest, count), 0.0), (draw.at_random(right, count), 0.0)]
        else:
            parts = [(draw.relatives(right, plan.hierarchy), plan.soft_label), (draw.at_random(right, 3), 0.0)]
        parts.append((right, 1.0))
        v = positive.concepts(self.encoder, np.concatenate([rows for rows, _ in parts]))
        return v, np.concatenate([np.full(len(rows), label, np.float32) for rows, label in parts])

    def _step(self, stage: str, batch: list[Positive], optimiser: torch.optim.Optimizer) -> int:
        sources = self.head.source(np.array([p.u for p in batch]))
        pairs = [self._pairs(stage, positive) for positive in batch]
        u = sources.repeat([len(labels) for _, labels in pairs], axis=0)
        v, labels = (np.concatenate(part) for part in zip(*pairs, strict=True))
        logits = self.network(torch.from_numpy(u).to(self.device), torch.from_numpy(v).to(self.device))
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(labels).to(self.device)).backward()
        optimiser.step()
        return len(labels)

    def run(self, stage: str, positives: list[Positive]) -> None:
        optimiser = torch.optim.AdamW(self.network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        misses, best = 0, deepcopy(self.network.state_dict())
        for _ in range(CHECKS):
            seen = drawn = 0
            while seen < self.plan.pairs / CHECKS and drawn < 2 * len(positives):
                batch = [positives[i] for i in self.negatives.random.integers(len(positives), size=BATCH)]
                seen, drawn = seen + self._step(stage, batch, optimiser), drawn + BATCH
            misses += 1
            if self._keeps(self.network.head()._replace(adapter=self.head.adapter)):
                misses, best = 0, deepcopy(self.network.state_dict())
            if misses == PATIENCE:
                break
        self.network.load_state_dict(best)


def train(
    indexes: Indexes,
    examples: Sequence[Example] = (),
    plan: TokiSettings = TokiSettings(),  # noqa: B008
    seed: int = 0,
    progress: Progress = silent,
) -> dict[str, Head]:
    """One head for each encoder in use."""
    random, heads = torching.generator(seed), {}
    for encoder in encoders(indexes):
        partitions = [indexes.index.partitions[number] for number in encoder.partitions]
        rows = np.concatenate([np.arange(p.start, p.stop) for p in partitions])
        sample = [examples[i] for i in random.permutation(len(examples))[: plan.pairs // 6]]
        decided = from_decisions(indexes, encoder, sample, rows)
        # With enough decisions, only they are held out. The vocabulary's names are a poor guide to local ones.
        is_enough = len(decided) >= LEAST_DECISIONS
        positives = decided + from_vocabulary(indexes, encoder, rows, random)
        held = min(VALIDATION, len(decided if is_enough else positives) // 8)
        if not held:
            heads[encoder.name] = _Network(encoder.texts(indexes.index.text_ptr[rows[:1]]).shape[1]).head()
            continue
        trainer = _Trainer(encoder, Negatives(indexes.index, rows, random), positives[:held], plan)
        if plan.adapter and plan.stages and is_enough:
            trainer.adapt(decided[held:])
        for number, stage in enumerate(plan.stages):
            progress(number, len(plan.stages), f"Training TOKI on {stage.replace('_', ' ')} negatives")
            trainer.run(stage, positives[held:])
        heads[encoder.name] = trainer.head
    return heads
