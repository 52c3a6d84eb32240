"""The subword encoder as tuned on decisions, with a small classifier for each LOINC axis.

Only the query's side is tuned. Concept vectors stay as they are, so a new model needs no new index.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ml import arrays
from ml.arrays import Array
from ml.retrieval.index import TAG
from ml.retrieval.query import Query
from ml.retrieval.subword import WIDTH, Bag, bag_matrix
from ml.text import words

AXES = range(1, 6)  # every axis but the component
# The weights of the name's words as typed and of the panel's words, where a tag has 1.
NAME_WEIGHT, PANEL_WEIGHT = 0.5, 1.2


def local_matrix(queries: Sequence[Query], bags: Sequence[Bag], groups: Sequence[int]) -> sparse.csr_array:
    """The encoder's bags, with what only decisions can give a meaning: the list, the unit, the panel, the prefix."""
    extended = []
    for query, bag, group in zip(queries, bags, groups, strict=True):
        name, category = words(query.term.name)[:24], words(query.term.category)[:12]
        tags = [f"list {group}", f"unit {query.unit}", f"list {group} unit {query.unit}", f"first {name[:1]}"]
        tags += [f"last {name[-1:]}", f"panel {category}", *(f"specimen {kind}" for kind in sorted(query.specimens))]
        tags += [f"pair {a} {b}" for a, b in pairwise(name)]
        extended.append(
            [
                *bag,
                *((word, NAME_WEIGHT) for word in name),
                *((f"{TAG}panel {word}", PANEL_WEIGHT / len(category) ** 0.5) for word in category),
                *((TAG + tag, 1.0) for tag in tags),
            ]
        )
    return bag_matrix(extended, 2**31 - 1)


class Tuned(NamedTuple):
    hashes: Array  # sorted
    table: Array  # for each hash, a correction to the query's vector and then the classifiers' hidden units
    classifier: Array  # from those units, and 1, to the classes of every axis
    class_ptr: Array
    classes: Array  # for each axis, the sorted values that decisions have shown

    def apply(self, base: Array, matrix: sparse.csr_array) -> list[tuple[Array, list[Array]]]:
        """For each query, its tuned vector and the log probabilities of each axis's classes."""
        columns = arrays.look_up(self.hashes, np.arange(len(self.hashes)), matrix.indices, -1)
        known = (matrix.data * (columns >= 0), np.maximum(columns, 0), matrix.indptr)
        sums = sparse.csr_array(known, shape=(len(base), len(self.hashes))) @ self.table
        logits = sums[:, WIDTH:] @ self.classifier[:-1] + self.classifier[-1]
        by_axis = [arrays.log_softmax(part) for part in np.split(logits, self.class_ptr[1:-1], axis=1)]
        return [(u, axes) for u, *axes in zip(arrays.unit_length(base + sums[:, :WIDTH]), *by_axis, strict=True)]

    def axis_classes(self, number: int) -> Array:
        return self.classes[self.class_ptr[number] : self.class_ptr[number + 1]]
