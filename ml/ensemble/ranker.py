"""The learned ranker: a few small networks that score a candidates, against the option that none of it is right."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from ml.arrays import Array
from ml.ensemble.memory import Features

DEFAULT_WEIGHTS = Path(__file__).with_name("default.safetensors")
# Training sees this many of a candidates's candidates.
KEPT = 40
# These features also enter as their distance from the candidates's best.
RELATIVE = (
    "explains_name", "explains_exactly", "explains_local_name", "explains_category", "best_match", "name_match",
    "head_match", "head_explained_widely", "core_explained_widely", "core_exact_match", "local_name_match",
    "mean_match", "spelling", "english_spelling", "subword", "tuned", "sentence", "sentence_typed", "sentence_english",
    "sentence_name", "toki", "centre", "near", "near_context", "near_own", "near_centre", "near_component", "meant",
    "maxent_log", "whoosh_log", "common", "uses", "specimen_fit", "property_fit", "method_explained_widely",
    "system_explained_widely", "last_part_match", "first_part_match", "rare_in_list_match", "productive_match",
    "explains_productive", "explains_rare_in_list", "filed_centre", "filed_closest",
)  # fmt: skip


# These also enter with their top fifth stretched, which tells an exact match from a near one.
SHARPENED = ("best_match", "core_exact_match", "spelling", "sentence", "sentence_typed", "near", "near_own", "meant")


def matrix(features: Features, size: int, names: dict[str, int]) -> Array:
    """Candidates by features, then by relative and sharpened ones. A feature that does not apply is 0."""
    columns = np.zeros((len(names) + len(RELATIVE) + len(SHARPENED), size), np.float32)
    for name, values in features.items():
        if name in names:
            columns[names[name]] = values
    chosen = columns[[names[name] for name in RELATIVE]]
    columns[len(names) : -len(SHARPENED)] = chosen - chosen.max(axis=1, keepdims=True)
    columns[-len(SHARPENED) :] = np.maximum(columns[[names[name] for name in SHARPENED]] * 5 - 4, 0) ** 2
    return columns.T


class Ranker:
    """Each network scores twice: alone, and then knowing what its first pass favoured."""

    def __init__(self, names: Sequence[str], weights: dict[str, Array], groups: Sequence[int] = ()) -> None:
        """`groups` are the lists that it has been adapted to."""
        self.groups = list(groups)
        self.names, self.weights = {name: column for column, name in enumerate(names)}, weights

    @classmethod
    def load(cls, path: Path = DEFAULT_WEIGHTS) -> "Ranker":
        with safe_open(path, "numpy") as file:
            weights = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
            return cls(weights=weights, **json.loads(file.metadata()["ranker"]))

    def save(self, path: Path) -> None:
        weights = {name: np.ascontiguousarray(values) for name, values in self.weights.items()}
        save_file(weights, path, {"ranker": json.dumps({"names": list(self.names), "groups": self.groups})})

    def logits(self, inputs: Array, group: int = 0) -> Array:
        """Log odds of each candidate against none. Every weight has the network as its first dimension."""
        w = self.weights
        own = w["list_bias"][:, [self.groups.index(group)]] if group in self.groups else 0
        hidden = np.maximum(inputs @ w["first"] + (w["first_bias"] + own), 0)
        early = hidden @ w["early"]
        favour = np.exp(early - early.max(axis=1, keepdims=True))
        favour /= favour.sum(axis=1, keepdims=True)
        context = favour.transpose(0, 2, 1) @ hidden @ w["context"] + favour * w["favour"]
        late = np.maximum(hidden @ w["second"] + context + w["second_bias"], 0) @ w["late"]
        return (early + late).mean(axis=0)[:, 0]
