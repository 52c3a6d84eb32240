"""What the corpus says without any training, so that a decision helps at once and an undone one stops."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Prefix
from scipy import sparse

from ml import arrays
from ml.arrays import Array
from ml.ensemble import translation
from ml.indexes import Indexes
from ml.knowledge import units
from ml.retrieval import dense
from ml.retrieval.query import Query, clipped
from ml.retrieval.subword import bag_matrix
from ml.text import fold, signature, words
from ml.types import Example, Term

BUCKETS, NEIGHBOURS, SHARPNESS, BESIDE = 2**20, 40, 6, 4
# The most that two names can be alike when they differ in a sign, or in the order or number of their words.
NEARLY = 0.99
_JOINED = np.array([[0, 1, 2**10, 2**20, 2**36, 2**42], [0, 1, 0, 2**20, 0, 0]]).T
Features = dict[str, Array | float]


class Near(NamedTuple):
    """Corpus entries like one query."""

    entries: Array
    similarity: Array


def context(term: Term) -> tuple[str, str, str]:
    return units.canonical(term.unit), fold(term.specimen), fold(term.category)


def spelling_matrix(terms: Sequence[Term]) -> sparse.csr_array:
    """Terms by the hashed words and pieces of words in their names."""
    found = [words(term.name) + words(term.local_name) for term in terms]
    numbers: dict[str, int] = {}
    ptr, columns = arrays.ragged([[numbers.setdefault(w, len(numbers)) for w in dict.fromkeys(f)] for f in found])
    by_word = sparse.csr_array((np.ones(len(columns), np.float32), columns, ptr), shape=(len(terms), len(numbers)))
    return by_word @ bag_matrix([[(word, max(3, len(word)) ** 0.25)] for word in numbers], BUCKETS)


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


class Memory:
    """An entry is one example with one of its concepts."""

    def __init__(self, indexes: Indexes, examples: Sequence[Example]) -> None:
        self.indexes, index = indexes, indexes.index
        rows = index.rows(key for example in examples for key in example.concepts)
        repeated = [example for example in examples for _ in example.concepts]
        self.examples = [example for example, row in zip(repeated, rows, strict=True) if row >= 0]
        self.rows = rows[rows >= 0]
        self.axes, self.groups = self._axes(self.rows), np.array([example.group for example in self.examples])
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
        self._by_code = lru_cache(maxsize=100)(self._sort_by_code)
        self._counts = lru_cache(maxsize=5000)(self._count)

    def __len__(self) -> int:
        return len(self.rows)

    def _axes(self, rows: Array) -> Array:
        """The six axes, then the five besides the component as one value, then property and system as one."""
        axes = self.indexes.index.axes[rows]
        return np.column_stack([axes, axes @ _JOINED])

    def _sort_by_code(self, group: int) -> tuple[list[str], Array, float]:
        """A list's codes in order, their entries, and how alike the concepts of adjacent codes are."""
        entries = sorted(np.flatnonzero(self.groups == group).tolist(), key=lambda at: self.examples[at].term.code)
        vectors = self.indexes.subword.vectors[self.rows[entries[:3000]]]
        alike = float((vectors[1:] * vectors[:-1]).sum()) / (len(vectors) + 10)
        return [self.examples[at].term.code for at in entries], np.array(entries, np.int64), alike

    def filed_beside(self, term: Term, group: int) -> Near:
        """The list's decided codes just before and after this one. Lists tend to file like with like."""
        codes, entries, _ = self._by_code(group)
        at = bisect_left(codes, term.code)
        places = range(max(0, at - BESIDE), min(len(codes), at + BESIDE))
        shared = [Prefix.normalized_similarity(term.code, codes[p]) / (0.5 + abs(p + 0.5 - at)) ** 0.3 for p in places]
        return Near(entries[places.start : places.stop], np.array(shared))

    def filing_votes(self, near: Near, rows: Array, vectors: Array, group: int) -> Features:
        if not len(near.entries):
            return {}
        targets, weights = self.rows[near.entries], near.similarity**3 / ((near.similarity**3).sum() + 0.1)
        cosines, order = vectors @ self.indexes.subword.vectors[targets].T, self._by_code(group)[2]
        features: Features = {
            "filed_in_order": order,
            "filed": ((rows[:, None] == targets) * near.similarity).max(axis=1),
            "filed_centre": cosines @ weights * order,
            "filed_closest": (cosines * near.similarity).max(axis=1) * order,
        }
        if (axes := self._axes(rows)).any():
            votes = weights @ (axes[:, None] == self.axes[near.entries]) * order
            features.update((f"filed_axis_{axis}", column) for axis, column in enumerate(votes.T))
        return features

    def spelt_like(self, terms: Sequence[Term], group: int) -> list[Near]:
        similarities = self.spellings.similarities(terms)
        # Among equal names, the list's own come first.
        _, entries = dense.top_columns(similarities + np.float32(0.03) * (self.groups == group), NEIGHBOURS)
        return [Near(at, row[at]) for at, row in zip(entries, similarities, strict=True)]

    def meant_like(self, vectors: Array) -> list[Near]:
        scores, found = dense.top_columns(vectors @ self.meanings.T, NEIGHBOURS)
        return [Near(self.embedded[at], np.maximum(row, 0)) for at, row in zip(found, scores, strict=True)]

    def in_context(self, query: Query, near: Near) -> tuple[Array, Array]:
        """Which of unit, specimen and panel each neighbour shares, and its similarity discounted for the rest."""
        same = self.contexts[near.entries] == [self.context_ids.get(value, -1) for value in context(query.term)]
        return same, near.similarity * (0.7 + same @ np.array([0.12, 0.12, 0.06]))

    def _count(self, group: int | None, column: int, value: int) -> tuple[list[tuple[Array, Array]], int]:
        """How often each concept and axis value is used by a list, or by all, within one unit, specimen or panel."""
        chosen = self.groups == group if group is not None else np.ones(len(self), bool)
        if column >= 0:
            chosen = chosen & (self.contexts[:, column] == value)
        columns = (self.rows[chosen], *self.axes[chosen].T)
        return [np.unique(values, return_counts=True) for values in columns], int(chosen.sum())

    def habits(self, query: Query, rows: Array, group: int) -> Features:
        """How the corpus, and this list above all, tends to choose."""
        axes = self._axes(rows).T
        unit, specimen, panel = (self.context_ids.get(value, -1) for value in context(query.term))
        own, size = self._counts(group, -1, 0)
        uses = arrays.look_up(self.used, self.uses, rows)
        features: Features = {
            "corpus_size": np.log1p(len(self)),
            "list_size": np.log1p(size),
            "list_reuses": (size - len(own[0][0])) / (size + 20),
            "uses": np.log1p(uses),
            "lists_using": np.log1p(arrays.look_up(self.used, self.lists, rows)),
            "list_uses": np.log1p(arrays.look_up(*own[0], rows)),
        }
        if not axes.any():
            return features
        component_uses = arrays.look_up(*self._counts(None, -1, 0)[0][1], axes[0]) * (axes[0] > 0)
        features |= {"component_uses": np.log1p(component_uses), "share_of_component": uses / (component_uses + 1)}
        features["list_component_uses"] = np.log1p(arrays.look_up(*own[1], axes[0]) * (axes[0] > 0))
        alike, framed = (arrays.look_up(*own[axis + 1], axes[axis]) for axis in (6, 7))
        features |= {"list_method_habit": alike / (framed + 1), "list_frame_seen": framed / (framed + 3)}
        for name, key, wanted in (
            ("list", (group, -1, 0), (1, 3, 5, 6)),
            ("any_unit", (None, 0, unit), (1,)),
            ("unit", (group, 0, unit), (1, 4, 6)),
            ("specimen", (group, 1, specimen), (3, 6)),
            ("panel", (group, 2, panel), (0, 1, 2, 3, 4, 5, 6)),
        ):
            counts, total = self._counts(*key)
            features[f"{name}_seen"] = total / (total + 2)
            for axis in wanted if total else ():
                features[f"{name}_habit_{axis}"] = np.sqrt(arrays.look_up(*counts[axis + 1], axes[axis]) / (total + 1))
        return features

    def votes(self, query: Query, near: Near, rows: Array, vectors: Array, group: int) -> Features:
        """What the neighbours by spelling were mapped to: the same concept, the same axes, or something close."""
        same, close = self.in_context(query, near)
        own, targets = self.groups[near.entries] == group, self.rows[near.entries]
        weights = (close * (1 + 0.1 * own)) ** SHARPNESS
        weights /= weights.sum() + 0.002
        hit = rows[:, None] == targets
        twins = near.similarity * same.all(axis=1) * own
        for at in np.flatnonzero(twins > NEARLY):
            if signature(self.examples[near.entries[at]].term.name) != signature(query.term.name):
                twins[at] = NEARLY
        ways = np.array([near.similarity, close, close * own, close * ~own, twins])
        best = np.zeros((len(rows), len(ways)))
        candidate, neighbour = hit.nonzero()
        np.maximum.at(best, candidate, ways.T[neighbour])
        features: Features = dict(
            zip(("near", "near_context", "near_own", "near_other", "near_twin"), best.T, strict=True)
        )
        features |= {
            "nearest": close.max(),
            "nearest_own": ways[2].max(),
            "near_vote": hit @ weights,
            "near_centre": vectors @ (weights @ self.indexes.subword.vectors[targets]).astype(np.float32),
        }
        if (axes := self._axes(rows)).any():
            agree, own_weights = (axes[:, None] == self.axes[near.entries]).astype(np.float32), close**3 * own
            for name, shares in (("near", weights), ("own", own_weights / (own_weights.sum() + 0.02))):
                votes = shares.astype(np.float32) @ agree
                features.update((f"{name}_axis_{axis}", column) for axis, column in enumerate(votes.T))
            features["near_component"] = (agree[..., 0] * near.similarity).max(axis=1)
        return features

    def share_with_several(self, near: Near | None) -> float:
        """How many of these neighbours were given more than one target, the nearest counting most."""
        if near is None:
            return 0.0
        weights = near.similarity**4
        return float(weights @ [len(self.examples[at].targets) > 1 for at in near.entries] / (weights.sum() + 0.1))

    def meaning_votes(self, near: Near, rows: Array, group: int) -> Features:
        hit = (rows[:, None] == self.rows[near.entries]) * near.similarity
        weights = near.similarity ** (2 * SHARPNESS)
        return {
            "meant": hit.max(axis=1),
            "meant_own": (hit * (self.groups[near.entries] == group)).max(axis=1),
            "meant_vote": hit @ weights / (weights.sum() + 0.01),
            "meant_nearest": near.similarity.max(),
        }
