"""The chance that a first candidate is right, adjusted to each list on its out-of-fold decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from ml.arrays import Array

# How firmly the site's adjustment is held to none, and each list's to the site's.
SITE_PRIOR, LIST_PRIOR = 8.0, 8.0


def _inputs(logits: Array, signs: Array) -> Array:
    return np.column_stack([np.ones(len(logits)), logits / 2, signs])


def _fit(inputs: Array, offsets: Array, right: Array, prior: float) -> Array:
    """Ridge logistic regression by Newton's method."""
    weights = np.zeros(inputs.shape[1])
    for _ in range(25):
        chance = expit(offsets + inputs @ weights)
        curvature = (inputs.T * (chance * (1 - chance))) @ inputs + prior * np.eye(len(weights))
        weights += 0.6 * np.linalg.solve(curvature, inputs.T @ (right - chance) - prior * weights)
    return weights


@dataclass
class Calibration:
    """Corrections to the shipped log odds, from those odds and a few signs of the first candidate."""

    site: list[float] = field(default_factory=list)
    lists: dict[int, list[float]] = field(default_factory=dict)

    @classmethod
    def fit(cls, logits: Array, signs: Array, right: Array, groups: Array) -> "Calibration":
        inputs = _inputs(logits, signs)
        site = _fit(inputs, logits, right, SITE_PRIOR)
        lists = {}
        for group in np.unique(groups).tolist():
            own = groups == group
            lists[group] = (site + _fit(inputs[own], logits[own] + inputs[own] @ site, right[own], LIST_PRIOR)).tolist()
        return cls(site.tolist(), lists)

    def chance(self, logit: float, signs: Sequence[float] | Array, group: int) -> float:
        """A list with no decisions of its own gets the shipped odds: the site's were fitted on lists that had some."""
        weights = self.lists.get(group)
        return float(expit(logit + (np.dot([1, logit / 2, *signs], weights) if weights else 0)))

    def to_json(self) -> dict[str, Any]:
        return {"site": self.site, "lists": self.lists}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Calibration":
        return cls(data["site"], {int(group): weights for group, weights in data["lists"].items()})
