"""What both corpus methods come down to: a sparse weight for each token and concept."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

TokenLists = Sequence[Sequence[str]]
Outcomes = Sequence[Any] | NDArray[Any]


class TokenWeights:
    """`weights` has a row for each token of `vocabulary` and a column for each of the sorted `outcomes`."""

    def __init__(self, vocabulary: Sequence[str], outcomes: NDArray[Any], weights: sparse.csr_array) -> None:
        self.vocabulary = {token: row for row, token in enumerate(vocabulary)}
        self.outcomes = outcomes
        self.weights = weights.astype(np.float32)

    def save(self, folder: Path | str) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "tokens.json").write_text(json.dumps(list(self.vocabulary)), encoding="utf-8")
        np.save(folder / "outcomes.npy", self.outcomes, allow_pickle=False)
        sparse.save_npz(folder / "weights.npz", self.weights, compressed=False)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        folder = Path(folder)
        return cls(
            json.loads((folder / "tokens.json").read_text(encoding="utf-8")),
            np.load(folder / "outcomes.npy", allow_pickle=False),
            sparse.csr_array(sparse.load_npz(folder / "weights.npz")),
        )

    @classmethod
    def empty(cls) -> Self:
        return cls([], np.zeros(0, dtype=np.int64), sparse.csr_array((0, 0)))


def count_matrix(token_lists: TokenLists, vocabulary: Mapping[str, int]) -> sparse.csr_array:
    """How often each known token occurs in each list."""
    known = [[vocabulary[token] for token in tokens if token in vocabulary] for tokens in token_lists]
    columns = np.array([column for row in known for column in row], dtype=np.int32)
    starts = np.cumsum([0, *map(len, known)], dtype=np.int32)
    counts = sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(known), len(vocabulary)))
    counts.sum_duplicates()
    return counts
