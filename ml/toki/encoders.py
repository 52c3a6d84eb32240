"""The two frozen encoders that TOKI can sit on, behind one interface."""

from collections.abc import Sequence

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.indexes import Indexes
from ml.retrieval.query import Query
from ml.retrieval.subword import query_bag

SUBWORD, SENTENCE = "subword", "sentence"
SAME_TEXT = 0.998  # Above this cosine, two vectors come from the same text.


def best_vectors(similarities: Array, counts: Array) -> Array:
    """The position of each row's largest similarity. Row after row, `counts` says how many belong to it."""
    first = arrays.pointers(counts)[:-1]
    best = np.flatnonzero(similarities == np.maximum.reduceat(similarities, first).repeat(counts))
    return best[best.searchsorted(first)]


class SubwordEncoder:
    name = SUBWORD

    def __init__(self, indexes: Indexes) -> None:
        self.indexes = indexes
        embedded = indexes.sentences.parts if indexes.sentences else {}
        self.partitions = [number for number in range(len(indexes.index.partitions)) if number not in embedded]

    def sources(self, queries: Sequence[Query]) -> Array:
        return arrays.unit_length(self.indexes.subword.sums([query_bag(q, self.indexes.index) for q in queries]))

    def texts(self, texts: Array) -> Array:
        return self.indexes.subword.text_vectors(texts)

    def concepts(self, u: Array, rows: Array, *, skip_itself: bool = True) -> Array:
        return self.indexes.subword.vectors[rows]

    def search(self, sources: Array, count: int) -> Array:
        return self.indexes.subword.search(sources, self.partitions, count)


class SentenceEncoder:
    name = SENTENCE

    def __init__(self, indexes: Indexes) -> None:
        assert indexes.sentences
        self.index, self.sentences = indexes.index, indexes.sentences
        self.partitions = sorted(self.sentences.parts)

    def sources(self, queries: Sequence[Query]) -> Array:
        both = self.sentences.model.remembered([text for q in queries for text in self.sentences.model.wordings(q)])
        return arrays.unit_length(both[::2] + both[1::2])

    def texts(self, texts: Array) -> Array:
        return self.sentences.model.remembered(self.index.strings(texts))

    def concepts(self, u: Array, rows: Array, *, skip_itself: bool = True) -> Array:
        """For each concept, its name nearest to `u`. Training skips `u`'s own text, which would match trivially."""
        distinct, at = np.unique(rows, return_inverse=True)
        vectors, counts = self.sentences.vectors(distinct)
        similarities = vectors @ u
        return vectors[best_vectors(np.where(skip_itself & (similarities > SAME_TEXT), -1, similarities), counts)[at]]

    def search(self, sources: Array, count: int) -> Array:
        return self.sentences.search(sources, self.partitions, count)


Encoder = SubwordEncoder | SentenceEncoder


def encoders(indexes: Indexes) -> list[Encoder]:
    """The pretrained model serves the partitions that it has embedded, and the subword encoder the rest."""
    found: list[Encoder] = [SubwordEncoder(indexes), *([SentenceEncoder(indexes)] if indexes.sentences else [])]
    return [encoder for encoder in found if encoder.partitions]
