"""The chance that a first candidate is right, and that it is not the whole mapping, fitted to each list's decisions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from ml.arrays import Array

# These were chosen on the benchmark's lab and condition sets. The first two are ridge penalties, which hold each
# list's weights to the site's, and the site's to zero.
LIST_PRIOR, SITE_PRIOR = 8.0, 8.0
# Few codes have several targets, so the odds start low, and their clues are held loosely.
SEVERAL_LOG_ODDS, SEVERAL_PRIOR = -3.0, 1.0
# The last clue says that the candidate may be only a part of the code. It is taken at its word until the list has
# this many such decisions, and from then on starts at these log odds.
PARTIAL_DECISIONS, PARTIAL_LOG_ODDS = 20, 2.0
# The number of Newton steps, and the most that one may move a weight.
STEPS, LARGEST_STEP = 30, 0.5

ByList = dict[int, list[float]]


def _logistic(inputs: Array, offsets: Array, outcomes: Array, prior: float) -> Array:
    """Ridge logistic regression by damped Newton steps."""
    weights = np.zeros(inputs.shape[1])
    for _ in range(STEPS):
        chance = expit(offsets + inputs @ weights)
        curvature = (inputs.T * (chance * (1 - chance))) @ inputs + prior * np.eye(len(weights))
        step = np.linalg.solve(curvature, inputs.T @ (outcomes - chance) - prior * weights)
        weights += np.clip(step, -LARGEST_STEP, LARGEST_STEP)
    return weights


def _by_list(inputs: Array, offsets: Array, outcomes: Array, groups: Array, prior: float, list_prior: float) -> ByList:
    inputs = np.column_stack([np.ones(len(inputs)), inputs])
    site, lists = _logistic(inputs, offsets, outcomes, prior), {}
    for group in np.unique(groups).tolist():
        own = groups == group
        lists[group] = (
            site + _logistic(inputs[own], offsets[own] + inputs[own] @ site, outcomes[own], list_prior)
        ).tolist()
    return lists


def _chance(weights: list[float] | None, offset: float, inputs: Sequence[float]) -> float:
    return float(expit(offset + (np.dot([1, *inputs], weights) if weights else 0)))


@dataclass
class Calibration:
    """A list with no decisions of its own keeps the shipped odds: the site's were fitted on lists that had some."""

    right: ByList = field(default_factory=dict)
    several: ByList = field(default_factory=dict)
    partial_decisions: dict[int, int] = field(default_factory=dict)

    def fit_right(self, logits: Array, signs: Array, right: Array, groups: Array) -> None:
        self.right = _by_list(np.column_stack([logits / 2, signs]), logits, right, groups, SITE_PRIOR, LIST_PRIOR)

    def fit_several(self, clues: Array, several: Array, groups: Array) -> None:
        offsets = SEVERAL_LOG_ODDS + PARTIAL_LOG_ODDS * clues[:, -1]
        self.several = _by_list(clues, offsets, several, groups, SEVERAL_PRIOR, 2 * SEVERAL_PRIOR)
        self.partial_decisions = dict(Counter(groups[clues[:, -1] > 0].tolist()))

    def chance(self, logit: float, signs: Sequence[float], group: int) -> float:
        return _chance(self.right.get(group), logit, [logit / 2, *signs])

    def chance_of_several(self, clues: Sequence[float], group: int) -> float:
        if clues[-1] and self.partial_decisions.get(group, 0) < PARTIAL_DECISIONS:
            return 1.0
        return _chance(self.several.get(group), SEVERAL_LOG_ODDS + PARTIAL_LOG_ODDS * clues[-1], clues)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Calibration":
        return cls(**{name: {int(group): weights for group, weights in lists.items()} for name, lists in data.items()})
