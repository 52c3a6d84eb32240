"""What the trainers share. Only modules that train import this."""

import numpy as np
import torch
from scipy import sparse

from ml.arrays import Array


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def generator(seed: int) -> np.random.Generator:
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


class SparseTable:
    """An embedding table that learns by row-wise Adagrad, touching only the rows that a batch uses."""

    def __init__(self, weights: Array, rate: float) -> None:
        self.weights, self.rate = torch.from_numpy(weights), rate
        self.squares = torch.full((len(weights),), 1e-10)
        self._places = np.zeros(len(weights), np.int32)

    def sums(self, *factors: sparse.csr_array) -> torch.Tensor:
        """`factors[0] @ factors[1] @ … @ weights`. Call `step` after the loss's `backward`."""
        *outer, inner = factors
        used = np.zeros(len(self._places), bool)
        used[inner.indices] = True
        rows = np.flatnonzero(used)
        self._places[rows] = np.arange(len(rows))
        compact = sparse.csr_array((inner.data, self._places[inner.indices], inner.indptr), (inner.shape[0], len(rows)))
        self._rows, self._factors = torch.from_numpy(rows), [*outer, compact]
        values = inner @ self.weights.numpy()
        for factor in reversed(outer):
            values = factor @ values
        self._sums = torch.from_numpy(values).requires_grad_()
        return self._sums

    def step(self, share: float = 1.0) -> None:
        assert self._sums.grad is not None
        values = self._sums.grad.numpy()
        for factor in self._factors:
            values = factor.T @ values
        gradient = torch.from_numpy(values)
        squares = self.squares[self._rows] + torch.linalg.vector_norm(gradient, dim=1).square() / gradient.shape[1]
        self.squares[self._rows] = squares
        self.weights.index_add_(0, self._rows, gradient.mul_((-self.rate * share * squares.rsqrt())[:, None]))
