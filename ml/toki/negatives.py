"""TOKI's three kinds of negatives. Each function returns rows that are not among the right ones."""

from functools import cached_property

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.retrieval.index import Index


class Negatives:
    def __init__(self, index: Index, rows: Array, random: np.random.Generator) -> None:
        """`rows` are the concepts to draw from, sorted."""
        self.index, self.rows, self.random = index, rows, random

    def at_random(self, right: Array, count: int) -> Array:
        return self._wrong(self.rows[self.random.integers(len(self.rows), size=count)], right)

    def false_positives(self, right: Array, top: Array, count: int) -> Array:
        return self.random.permutation(self._wrong(np.unique(top), right))[:count]

    def relatives(self, right: Array, count: int) -> Array:
        """Ancestors and descendants at most two steps away."""
        parents, children = self.index.parents_of(right)[0], self._children_of(right)
        near = np.unique(
            np.concatenate([parents, self.index.parents_of(parents)[0], children, self._children_of(children)])
        )
        near = near[arrays.look_up(self.rows, self.rows, near, -1) >= 0]
        return self.random.permutation(self._wrong(near, right))[:count]

    @staticmethod
    def _wrong(rows: Array, right: Array) -> Array:
        return rows[(rows[:, None] != right).all(axis=1)]

    def _children_of(self, rows: Array) -> Array:
        ptr, children = self._children
        return children[arrays.gather(ptr, rows)[0]]

    @cached_property
    def _children(self) -> tuple[Array, Array]:
        parents = self.index.parents
        children = arrays.owners(np.diff(self.index.parent_ptr))[np.argsort(parents, kind="stable")]
        return arrays.pointers(np.bincount(parents, minlength=len(self.index))), children
