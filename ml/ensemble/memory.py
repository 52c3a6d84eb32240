"""The current decisions, ready to search. Nothing is trained, so a decision helps at once and an undone one stops."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Prefix
from scipy import sparse

from ml import arrays
from ml.arrays import NO_ROWS, Array
from ml.ensemble import translation
from ml.indexes import Indexes
from ml.knowledge import units
from ml.retrieval import dense
from ml.retrieval.query import clipped
from ml.retrieval.subword import bag_matrix
from ml.text import fold, words
from ml.types import Example, Term

BUCKETS = 2**20
# How many decided terms vote, how many of them add their concept, and how many codes count on each side of a code.
NEIGHBOURS, DEPTH, BESIDE = 40, 20, 4
# These were chosen on the benchmark's lab and condition sets. A vote is a similarity raised to a power.
SPELLING_POWER, MEANING_POWER, FILING_POWER = 6, 12, 3
# The share of a similarity that is lost with another unit, specimen and panel, and the bonus for the same list.
CONTEXT_SHARES, OWN_BONUS = np.array([0.12, 0.12, 0.06]), 0.1
# The weight of the vote for none of the neighbours, beside each kind of vote.
FILING_ABSTAINS, SPELLING_ABSTAINS, MEANING_ABSTAINS, SEVERAL_ABSTAINS = 0.1, 0.002, 0.01, 0.1
# The powers for a word's length, for the distance between two codes in a list, and for the vote on several targets.
LENGTH_POWER, DISTANCE_POWER, SEVERAL_POWER = 0.25, 0.3, 4
# What the list's own decisions gain in the search for neighbours, and the least similarity that gives a candidate.
OWN_FIRST, LEAST_SIMILARITY = 0.03, 0.1


class Near(NamedTuple):
    """Entries like one term. Their votes sum to nearly 1 if any is close, and to less otherwise."""

    entries: Array
    similarity: Array
    votes: Array


class Namesakes(NamedTuple):
    """Entries that are spelt like one term."""

    entries: Array
    similarity: Array
    votes: Array
    own: Array  # the entry is of the term's list
    same_context: Array  # [entries, 3]: it has the term's unit, specimen, panel
    close: Array  # the similarity, discounted for another context


def votes(weights: Array, abstention: float) -> Array:
    return weights / (weights.sum() + abstention)


def context(term: Term) -> tuple[str, str, str]:
    return units.canonical(term.unit), fold(term.specimen), fold(term.category)


def spelling_matrix(terms: Sequence[Term]) -> sparse.csr_array:
    """Terms by the hashed words and pieces of words in their names."""
    found = [words(term.name) + words(term.local_name) for term in terms]
    numbers: dict[str, int] = {}
    ptr, columns = arrays.ragged([[numbers.setdefault(w, len(numbers)) for w in dict.fromkeys(f)] for f in found])
    by_word = sparse.csr_array((np.ones(len(columns), np.float32), columns, ptr), shape=(len(terms), len(numbers)))
    return by_word @ bag_matrix([[(word, max(3, len(word)) ** LENGTH_POWER)] for word in numbers], BUCKETS)


class Spellings:
    """TF-IDF cosine between names."""

    def __init__(self, terms: Sequence[Term]) -> None:
        matrix = spelling_matrix(terms)
        self.idf = np.log(
            1 + (len(terms) + 20) / (np.bincount(matrix.indices, minlength=BUCKETS) + 1), dtype=np.float32
        )
        self.columns = self._weigh(matrix).T.tocsr()

    def _weigh(self, matrix: sparse.csr_array) -> sparse.csr_array:
        matrix.data *= self.idf[matrix.indices]
        line = arrays.owners(np.diff(matrix.indptr))
        matrix.data /= np.sqrt(np.bincount(line, matrix.data**2))[line].astype(np.float32)
        return matrix

    def similarities(self, terms: Sequence[Term]) -> Array:
        return (self._weigh(spelling_matrix(terms)) @ self.columns).toarray()


def most_alike(terms: Sequence[Term], others: Sequence[Term], count: int, least: float) -> list[int]:
    """The positions of the `others` that are spelt most like any of `terms`."""
    best = Spellings(others).similarities(terms).max(axis=0)
    return [at for at in arrays.largest(best, count).tolist() if best[at] > least]


class Memory:
    """An entry is one decision with one of its concepts."""

    def __init__(self, indexes: Indexes, examples: Sequence[Example]) -> None:
        self.indexes, index = indexes, indexes.index
        rows = index.rows(key for example in examples for key in example.concepts)
        repeated = [example for example in examples for _ in example.concepts]
        self.examples = [example for example, row in zip(repeated, rows, strict=True) if row >= 0]
        self.rows = rows[rows >= 0]
        self.groups = np.array([example.group for example in self.examples])
        terms = [clipped(example.term) for example in self.examples]
        self.context_ids: dict[str, int] = {}
        contexts = [[self.context_ids.setdefault(v, len(self.context_ids)) for v in context(term)] for term in terms]
        self.contexts = np.array(contexts).reshape(-1, 3)
        self.spellings = Spellings(terms)
        names = [words(term.name)[:24] for term in terms]
        self.senses, self.yields = translation.learn(index, names, self.rows) if terms else ({}, {})
        self.used, self.uses = np.unique(self.rows, return_counts=True)
        pairs = Counter(row for row, _ in set(zip(self.rows.tolist(), self.groups.tolist(), strict=True)))
        self.lists = np.array([pairs[row] for row in self.used.tolist()])
        self.embedded = np.flatnonzero(indexes.sentences.covers(self.rows)) if indexes.sentences else rows[:0]
        if indexes.sentences and len(self.embedded):
            self.meanings = indexes.sentences.model.remembered([terms[entry].name for entry in self.embedded])
        self.by_code, self.used_by = lru_cache(100)(self._by_code), lru_cache(100)(self._used_by)

    def __len__(self) -> int:
        return len(self.rows)

    def _used_by(self, group: int) -> tuple[Array, Array]:
        """A list's concepts as sorted rows, and how often it chose each."""
        return np.unique(self.rows[self.groups == group], return_counts=True)

    def _by_code(self, group: int) -> tuple[list[str], Array, float]:
        """A list's codes in order, their entries, and how alike the concepts of adjacent codes are."""
        entries = sorted(np.flatnonzero(self.groups == group).tolist(), key=lambda at: self.examples[at].term.code)
        vectors = self.indexes.subword.vectors[self.rows[entries[:3000]]]
        alike = float((vectors[1:] * vectors[:-1]).sum()) / (len(vectors) + 10)
        return [self.examples[at].term.code for at in entries], np.array(entries, np.int64), alike

    def context_of(self, term: Term) -> list[int]:
        return [self.context_ids.get(value, -1) for value in context(term)]

    def filed_beside(self, term: Term, group: int) -> Near:
        """The list's decided codes just before and after this one. They vote as far as it files like with like."""
        codes, entries, alike = self.by_code(group)
        at = bisect_left(codes, term.code)
        places = range(max(0, at - BESIDE), min(len(codes), at + BESIDE))
        shared = np.array([Prefix.normalized_similarity(term.code, codes[place]) for place in places])
        shared /= (0.5 + abs(np.array(places) + 0.5 - at)) ** DISTANCE_POWER
        return Near(entries[places.start : places.stop], shared, votes(shared**FILING_POWER, FILING_ABSTAINS) * alike)

    def spelt_like(self, terms: Sequence[Term], group: int) -> Iterator[Namesakes | None]:
        if not len(self):
            yield from [None] * len(terms)
            return
        similarities = self.spellings.similarities(terms)
        # Among equal names, the list's own come first.
        _, found = dense.top_columns(similarities + np.float32(OWN_FIRST) * (self.groups == group), NEIGHBOURS)
        for term, entries, row in zip(terms, found, similarities, strict=True):
            own, same = self.groups[entries] == group, self.contexts[entries] == self.context_of(term)
            close = row[entries] * (1 - ~same @ CONTEXT_SHARES)
            weights = (close * (1 + OWN_BONUS * own)) ** SPELLING_POWER
            yield Namesakes(entries, row[entries], votes(weights, SPELLING_ABSTAINS), own, same, close)

    def meant_like(self, vectors: Array) -> Sequence[Near | None]:
        if not len(self.embedded):
            return [None] * len(vectors)
        scores, found = dense.top_columns(vectors @ self.meanings.T, NEIGHBOURS)
        pairs = zip(self.embedded[found], np.maximum(scores, 0), strict=True)
        return [Near(entries, row, votes(row**MEANING_POWER, MEANING_ABSTAINS)) for entries, row in pairs]

    def nearest_rows(self, near: Near | Namesakes | None) -> Array:
        if near is None:
            return NO_ROWS
        top = arrays.largest(near.similarity, DEPTH)
        return self.rows[near.entries[top[near.similarity[top] > LEAST_SIMILARITY]]]

    def share_with_several(self, near: Near | Namesakes | None) -> float:
        """How many of these neighbours were given more than one target, the nearest counting most."""
        if near is None:
            return 0.0
        return float(
            votes(near.similarity**SEVERAL_POWER, SEVERAL_ABSTAINS)
            @ [len(self.examples[at].targets) > 1 for at in near.entries]
        )
