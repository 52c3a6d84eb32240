"""TOKI's head in NumPy: [u, v, |u − v|, u ⊙ v] through one ReLU layer to one logit."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ml import arrays
from ml.arrays import Array

HIDDEN = 512


class Head(NamedTuple):
    hidden: Array  # [4 × width, HIDDEN]
    hidden_bias: Array
    output: Array
    output_bias: Array

    def logits(self, u: Array, v: Array) -> Array:
        """One source vector against several concept vectors, all of unit length."""
        width = len(u)
        pairs = np.hstack([v, np.abs(u - v), u * v])
        hidden = pairs @ self.hidden[width:] + (u @ self.hidden[:width] + self.hidden_bias)
        return np.maximum(hidden, 0) @ self.output + self.output_bias


def save_heads(heads: dict[str, Head], folder: Path) -> None:
    for encoder, head in heads.items():
        arrays.save(folder / f"toki-{encoder}", head._asdict())


def load_heads(folder: Path) -> dict[str, Head]:
    return {path.name.removeprefix("toki-"): Head(**arrays.load(path)[0]) for path in sorted(folder.glob("toki-*"))}
