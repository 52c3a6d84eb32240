"""Fits the ranker's networks with a listwise loss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from ml import torching
from ml.arrays import Array
from ml.ensemble.ranker import RELATIVE, Ranker

FIRST, SECOND, KEPT, BATCH = 96, 48, 40, 64
# Athena alone has none of these, so some questions are shown without them.
FROM_LOINC_TABLE = ("common", "ranked", "below_best_sibling", "example_unit_fit")


class Question(NamedTuple):
    inputs: Array  # from `ranker.matrix`
    right: Array
    weight: float = 1.0


class _Network(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = torch.nn.Linear(width, FIRST), torch.nn.Linear(FIRST, SECOND)
        self.early, self.late = torch.nn.Linear(FIRST, 1, bias=False), torch.nn.Linear(SECOND, 1, bias=False)
        self.context, self.favour = torch.nn.Linear(FIRST, SECOND, bias=False), torch.nn.Linear(1, SECOND, bias=False)

    def forward(self, inputs: torch.Tensor, padding: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        # One mask for a whole question, so that dropout disturbs the features and not the order.
        hidden = self.first(inputs * self._mask(inputs, 0.1)).relu()
        hidden = hidden * self._mask(hidden, 0.1)
        early = self.early(hidden) + padding[..., None]
        favour = early.softmax(dim=1)
        context = self.context(favour.transpose(1, 2) @ hidden) + self.favour(favour)
        return early[..., 0], (early + self.late((self.second(hidden) + context).relu()))[..., 0]

    def _mask(self, like: torch.Tensor, rate: float) -> torch.Tensor:
        return functional.dropout(torch.ones(len(like), 1, like.shape[2]), rate, self.training)

    def weights(self, mean: Array, scale: Array) -> dict[str, Array]:
        found = {name: layer.weight.detach().numpy().T for name, layer in self.named_children()}
        found["first"] = found["first"] / scale[:, None]
        found["first_bias"] = (self.first.bias.detach().numpy() - mean @ found["first"])[None]
        found["second_bias"] = self.second.bias.detach().numpy()[None]
        return found


def _loss(logits: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """Minus the log of the probability given to any right candidate, or to none when there is none."""
    logits, right = functional.pad(logits, (0, 1)), torch.cat([right, ~right.any(dim=1, keepdim=True)], dim=1)
    return logits.logsumexp(dim=1) - logits.masked_fill(~right, -1e4).logsumexp(dim=1)


class _Packed:
    """Questions as equal-sized tensors, each cut down to the candidates that matter."""

    def __init__(self, questions: Sequence[Question], priorities: Sequence[Array]) -> None:
        inputs = np.zeros((len(questions), KEPT, questions[0].inputs.shape[1]), np.float16)
        right, padding = np.zeros(inputs.shape[:2], bool), np.zeros(inputs.shape[:2], np.float32)
        for at, (question, priority) in enumerate(zip(questions, priorities, strict=True)):
            kept = np.argsort(-(priority + 1e3 * question.right))[:KEPT]
            inputs[at, : len(kept)], right[at, : len(kept)] = question.inputs[kept], question.right[kept]
            padding[at, len(kept) :] = -1e4
        self.inputs, self.right, self.padding = map(torch.from_numpy, (inputs, right, padding))
        self.weights = torch.tensor([question.weight for question in questions])


def _train(packed: _Packed, names: list[str], mean: Array, scale: Array, epochs: int) -> dict[str, Array]:
    network = _Network(len(mean))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.15)
    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(packed.inputs)).split(BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=len(batches), pct_start=0.1)
    optional = torch.tensor([name in FROM_LOINC_TABLE for name in (*names, *RELATIVE)])
    shift, spread = torch.from_numpy(-mean / scale), torch.from_numpy(1 / scale)
    for batch in batches:
        shown = ~(optional & (torch.rand(len(batch), 1, 1) < 0.12))
        early, final = network(
            torch.addcmul(shift, packed.inputs[batch].float(), spread * shown), packed.padding[batch]
        )
        losses = _loss(final, packed.right[batch]) + 0.2 * _loss(early, packed.right[batch])
        optimiser.zero_grad()
        (losses * packed.weights[batch]).mean().backward()
        optimiser.step()
        schedule.step()
    return network.weights(mean, scale)


def fit(questions: Sequence[Question], names: list[str], networks: int = 3, epochs: int = 6, seed: int = 0) -> Ranker:
    """A first, quick network picks each question's hard candidates for the real ones."""
    random = torching.generator(seed)
    sample = np.concatenate([questions[i].inputs for i in random.permutation(len(questions))[:3000]]).astype(np.float32)
    mean, scale = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.15)

    def stacked(found: list[dict[str, Array]]) -> Ranker:
        return Ranker(names, {name: np.stack([weights[name] for weights in found]) for name in found[0]})

    scout = stacked(
        [_train(_Packed(questions, [random.random(len(q.right)) for q in questions]), names, mean, scale, 1)]
    )
    priorities = [scout.logits(q.inputs.astype(np.float32)) + 1.5 * random.gumbel(size=len(q.right)) for q in questions]
    packed = _Packed(questions, priorities)
    return stacked([_train(packed, names, mean, scale, epochs) for _ in range(networks)])
