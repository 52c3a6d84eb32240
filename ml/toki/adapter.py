"""Trains the encoder's last step for codes: a linear map that moves a code's vector towards its concept's.

The concepts' vectors stay as they are, so nothing is embedded again. The loss compares a positive with its own
negatives. The head's loss judges each pair alone, and with few decisions learns little about their order.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from ml.arrays import Array
from ml.toki.encoders import Encoder
from ml.toki.negatives import Negatives
from ml.toki.positives import NEAREST, Positive
from ml.toki.settings import TokiSettings

BATCH, SHARPNESS = 32, 20
LEARNING_RATES = {"random": 5e-4, "false_positives": 1e-3, "hierarchy": 2e-4}
# A stage passes over the positives this often, unless that takes more than this many times the head's pairs.
PASSES, PAIRS_FACTOR = {"random": 1, "false_positives": 3, "hierarchy": 1}, 24


def _rows(stage: str, positive: Positive, draw: Negatives, plan: TokiSettings) -> Array:
    """One right row, then the negatives. Each stage keeps those of the stages before it."""
    right, found = positive.right, [draw.random.choice(positive.right, 1)]
    if stage == "hierarchy":
        found.append(draw.relatives(right, plan.hierarchy))
    if stage != "random" and "false_positives" in plan.stages:
        found.append(draw.false_positives(right, positive.nearest, NEAREST))
    return np.concatenate([*found, draw.at_random(right, plan.random)])


def train(
    adapter: Array, stage: str, positives: Sequence[Positive], encoder: Encoder, draw: Negatives, plan: TokiSettings
) -> Array:
    weights = torch.tensor(adapter, requires_grad=True)
    optimiser = torch.optim.Adam([weights], LEARNING_RATES[stage])
    order = np.concatenate([draw.random.permutation(len(positives)) for _ in range(PASSES[stage])])
    order = order[: PAIRS_FACTOR * plan.pairs // NEAREST]
    for start in range(0, len(order), BATCH):
        batch = [positives[at] for at in order[start : start + BATCH]]
        found = [torch.from_numpy(p.concepts(encoder, _rows(stage, p, draw, plan))) for p in batch]
        v = torch.nn.utils.rnn.pad_sequence(found, batch_first=True)
        u = torch.from_numpy(np.array([p.u for p in batch]))
        cosines = (v @ functional.normalize(u + u @ weights)[:, :, None])[..., 0]
        optimiser.zero_grad()
        # Padding has a cosine of 0, like a far negative.
        functional.cross_entropy(SHARPNESS * cosines, torch.zeros(len(batch), dtype=torch.long)).backward()
        optimiser.step()
    return weights.detach().numpy()
