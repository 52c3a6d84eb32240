"""Trains TOKI's head in stages, keeping whatever validates best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from ml import arrays, torching
from ml.arrays import Array
from ml.indexes import Indexes
from ml.progress import Progress, silent
from ml.retrieval.index import TextKind
from ml.toki.encoders import Encoder, encoders
from ml.toki.head import HIDDEN, Head
from ml.toki.negatives import Negatives
from ml.toki.settings import TokiSettings
from ml.types import Example

SHORTLIST = 100  # False positives are drawn from at most this many nearest concepts.
BATCH, LEARNING_RATE, WEIGHT_DECAY = 32, 5e-4, 0.05
CHECKS, PATIENCE = 4, 2  # A stage is validated this many times, and ends after this many without a gain.
VALIDATION, VALIDATION_DEPTH = 300, 20  # The most positives held out, and the rivals that each is ranked against.
FROM_VOCABULARY = 3000  # The most synonyms and source names that serve as positives.
# Before training, the logit is START_SLOPE * (cos(u, v) - START_COSINE).
START_SLOPE, START_COSINE = 18, 0.8


class _Positive(NamedTuple):
    u: Array
    right: Array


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


def _from_decisions(indexes: Indexes, encoder: Encoder, examples: Sequence[Example], rows: Array) -> list[_Positive]:
    found = [(e, arrays.look_up(rows, rows, indexes.index.rows(e.concepts), -1)) for e in examples]
    found = [(example, right[right >= 0]) for example, right in found if (right >= 0).any()]
    sources = encoder.sources([indexes.reader.read(example.term) for example, _ in found]) if found else ()
    return [_Positive(u, right) for u, (_, right) in zip(sources, found, strict=True)]


def _from_vocabulary(indexes: Indexes, encoder: Encoder, rows: Array, random: np.random.Generator) -> list[_Positive]:
    """Synonyms, and the names of non-standard concepts with what they map to."""
    rows = random.permutation(rows)[: 20 * FROM_VOCABULARY]
    texts, counts = arrays.gather(indexes.index.text_ptr, rows)
    chosen = random.permutation(
        np.flatnonzero(np.isin(indexes.index.kinds[texts], (TextKind.SYNONYM, TextKind.SOURCE)))
    )
    chosen = chosen[:FROM_VOCABULARY]
    sources = encoder.texts(texts[chosen]) if len(chosen) else ()
    return [_Positive(u, row) for u, row in zip(sources, rows.repeat(counts)[chosen, None], strict=True)]


class _Trainer:
    def __init__(self, encoder: Encoder, negatives: Negatives, held_out: list[_Positive], plan: TokiSettings) -> None:
        self.encoder, self.negatives, self.plan = encoder, negatives, plan
        self.device = torching.device()
        self.network = _Network(len(held_out[0].u)).to(self.device)
        found = encoder.search(np.array([p.u for p in held_out]), VALIDATION_DEPTH)
        candidate_sets = [np.union1d(rows, p.right) for p, rows in zip(held_out, found, strict=True)]
        self.validation = [
            (p.u, encoder.concepts(p.u, rows), np.isin(rows, p.right))
            for p, rows in zip(held_out, candidate_sets, strict=True)
        ]
        self.best = self._validate()

    def _validate(self) -> tuple[float, dict[str, torch.Tensor]]:
        """The mean reciprocal rank on held-out positives, with the weights that gave it."""
        head, ranks = self.network.head(), []
        for u, v, right in self.validation:
            logits = head.logits(u, v)
            ranks.append(1 + (logits > logits[right].max()).sum())
        return float(np.mean(1 / np.array(ranks))), {k: v.clone() for k, v in self.network.state_dict().items()}

    def _pairs(self, stage: str, positive: _Positive, top: Array) -> tuple[Array, Array]:
        plan, draw, right = self.plan, self.negatives, positive.right
        if stage == "random":
            parts = [(draw.at_random(right, plan.random), 0.0)]
        elif stage == "false_positives":
            count = plan.false_positives
            parts = [(draw.false_positives(right, top, count), 0.0), (draw.at_random(right, count), 0.0)]
        else:
            parts = [(draw.relatives(right, plan.hierarchy), plan.soft_label), (draw.at_random(right, 3), 0.0)]
        parts.append((right, 1.0))
        v = self.encoder.concepts(positive.u, np.concatenate([rows for rows, _ in parts]))
        return v, np.concatenate([np.full(len(rows), label, np.float32) for rows, label in parts])

    def _step(self, stage: str, batch: list[_Positive], optimiser: torch.optim.Optimizer) -> int:
        sources = np.array([p.u for p in batch])
        depth = min(SHORTLIST, 2 * self.plan.false_positives)
        tops = self.encoder.search(sources, depth) if stage == "false_positives" else sources[:, :0]
        pairs = [self._pairs(stage, positive, top) for positive, top in zip(batch, tops, strict=True)]
        u = sources.repeat([len(labels) for _, labels in pairs], axis=0)
        v, labels = (np.concatenate(part) for part in zip(*pairs, strict=True))
        logits = self.network(torch.from_numpy(u).to(self.device), torch.from_numpy(v).to(self.device))
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(labels).to(self.device)).backward()
        optimiser.step()
        return len(labels)

    def run(self, stage: str, positives: list[_Positive]) -> None:
        optimiser = torch.optim.AdamW(self.network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        misses = 0
        for _ in range(CHECKS):
            seen = drawn = 0
            while seen < self.plan.pairs / CHECKS and drawn < 2 * len(positives):
                batch = [positives[i] for i in self.negatives.random.integers(len(positives), size=BATCH)]
                seen, drawn = seen + self._step(stage, batch, optimiser), drawn + BATCH
            result = self._validate()
            misses = 0 if result[0] > self.best[0] else misses + 1
            self.best = max(self.best, result, key=lambda pair: pair[0])
            if misses == PATIENCE:
                break
        self.network.load_state_dict(self.best[1])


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
        sample = [examples[i] for i in random.permutation(len(examples))[: plan.pairs // 3]]
        decided = _from_decisions(indexes, encoder, sample, rows)
        positives = decided + _from_vocabulary(indexes, encoder, rows, random)
        held = min(VALIDATION, len(positives) // 8)
        if not held:
            heads[encoder.name] = _Network(encoder.texts(indexes.index.text_ptr[rows[:1]]).shape[1]).head()
            continue
        trainer = _Trainer(encoder, Negatives(indexes.index, rows, random), positives[:held], plan)
        for number, stage in enumerate(plan.stages):
            progress(number, len(plan.stages), f"Training TOKI on {stage.replace('_', ' ')} negatives")
            trainer.run(stage, positives[held:])
        heads[encoder.name] = trainer.network.head()
    return heads
