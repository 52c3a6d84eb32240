"""The subword encoder: a text's vector is the sum of its words', and a word's is the mean of its hashed pieces'."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from zlib import crc32

import numpy as np
from scipy import sparse

from ml import arrays
from ml.arrays import Array
from ml.retrieval import dense
from ml.retrieval.index import TAG, Index
from ml.retrieval.lexicon import How
from ml.retrieval.query import Field, Query
from ml.text import grams

WIDTH = 128
FIELD_WEIGHTS = {Field.NAME: 1.0, Field.LOCAL_NAME: 0.3, Field.SPECIMEN: 0.8}

Bag = list[tuple[str, float]]
# A reading enters a query's bag from this strength, if it is within this margin of the word's best.
LEAST_STRENGTH, MARGIN = 0.5, 0.1
# The share that goes to the readings of a known word and of an unknown one, and how much of it a known word loses.
KNOWN_SHARE, UNKNOWN_SHARE, KNOWN_LOSS = 0.4, 0.9, 0.5


@lru_cache(maxsize=200_000)
def hashes(word: str) -> list[int]:
    """The whole word first, then its pieces from left to right. Tags and numbers are only themselves."""
    parts = grams(word) if word[:1].isalpha() else []
    return [crc32(part.encode(errors="replace")) for part in (f" {word}", *parts)]


def bag_matrix(bags: Sequence[Bag], buckets: int) -> sparse.csr_array:
    """Bags by hash buckets, so that `bag_matrix @ table` gives their vectors."""
    ptr, found = arrays.ragged([hashes(word) for bag in bags for word, _ in bag])
    lengths = np.diff(ptr)
    weights = np.array([weight for bag in bags for _, weight in bag]) / np.sqrt(lengths)
    data = (weights.repeat(lengths).astype(np.float32), found % buckets, ptr[arrays.pointers(map(len, bags))])
    return sparse.csr_array(data, shape=(len(bags), buckets))


def query_bag(query: Query, index: Index) -> Bag:
    """The query's own words, their translations, and the properties that its unit allows."""
    bag = [(TAG + name, 1 / len(query.properties)) for name in sorted(query.properties)]
    for piece, field in zip(query.pieces, query.fields, strict=True):
        if field == Field.CATEGORY:
            continue
        senses = [s for s in piece.senses if s.how != How.LEARNT and s.strength > LEAST_STRENGTH]
        exact = bool(senses) and senses[0].how == How.EXACT
        others = [s for s in senses if s.how == How.GLOSSARY][:3] if exact else senses[:3]
        others = [s for s in others if s.strength > others[0].strength - MARGIN]
        share = (KNOWN_SHARE if exact else others[0].strength * UNKNOWN_SHARE) if others else 0
        bag.append((piece.text, FIELD_WEIGHTS[field] * (1 - share * (KNOWN_LOSS if exact else 1))))
        bag += [(index.words[w], FIELD_WEIGHTS[field] * share / len(others)) for s in others for w in s.words]
    return bag


class Subword:
    def __init__(self, folder: Path, index: Index) -> None:
        data, _ = arrays.load(folder)
        self.index, self.table, self.vectors = index, data["table"], data["vectors"]
        self.neighbours = [
            dense.Neighbours(self.vectors[p.start : p.stop], folder / f"{number}.faiss")
            for number, p in enumerate(index.partitions)
        ]

    def sums(self, bags: Sequence[Bag]) -> Array:
        return bag_matrix(bags, len(self.table)) @ self.table

    def text_vectors(self, texts: Array) -> Array:
        index = self.index
        bags = [[(index.words[w], 1.0) for w in index.text_words[slice(*index.word_ptr[t : t + 2])]] for t in texts]
        return arrays.unit_length(self.sums(bags))

    def search(self, queries: Array, partitions: Sequence[int], count: int) -> Array:
        owners, places = dense.nearest([self.neighbours[number] for number in partitions], queries, count)
        return np.array([self.index.partitions[number].start for number in partitions])[owners] + places
