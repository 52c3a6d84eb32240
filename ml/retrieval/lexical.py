"""Finds concepts by words."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ml.arrays import NO_ROWS, Array
from ml.retrieval.index import Index
from ml.retrieval.lexicon import Piece
from ml.retrieval.query import Field, Query

POOL = 2000
FIELD_WEIGHTS = {Field.NAME: 1.0, Field.LOCAL_NAME: 0.5, Field.SPECIMEN: 0.6, Field.CATEGORY: 0.25}
# Postings cached by word and by piece, in rows.
CACHE_ROWS = 30_000_000
# A word finds at most this many concepts in each partition where the list looks, and in each of the others.
DEEP, LIGHT = 60_000, 1000
# A reading is not searched for if it is this much weaker than its word's best. Chosen on the lab sets.
WEAKER_BY = 0.45

Allowed = tuple[float, ...]
# The panel explains a concept's word this much. A row is scored by this weight on the share of the query that it
# explains, and is dropped below this share of the best score.
BY_CATEGORY, EXPLAINS, OF_BEST = 0.5, 1.5, 0.3


class Hits(NamedTuple):
    """For each row: the share of the query that it explains, and the share of it that the query explains."""

    rows: Array
    explains: Array
    explained: Array


class Lexical:
    """`allowed` weighs each partition: 1 where the list looks, 0 where it never does, and less elsewhere."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._edges = np.array([0, *(partition.stop for partition in index.partitions)], index.posting_rows.dtype)
        self._postings, self._places = lru_cache(maxsize=None)(self._merge), lru_cache(maxsize=None)(self._prune)
        self._cached_rows = 0
        # For each row, the two shares of `Hits`. They are all zeros between searches.
        self._explains, self._explained = np.zeros((2, len(index)), np.float32)

    def _prune(self, word: int, allowed: Allowed) -> Array:
        """The places of a word's postings. Where a partition has too many, those whose names it says most about."""
        index = self.index
        first, last = index.posting_ptr[word : word + 2].tolist()
        edges = first + index.posting_rows[first:last].searchsorted(self._edges)
        kept = [NO_ROWS]
        for partition in np.flatnonzero(np.diff(edges) * allowed).tolist():
            start, stop = edges[partition : partition + 2]
            limit = DEEP if allowed[partition] == 1 else LIGHT
            if stop - start > limit:
                kept.append(start + np.sort(np.argpartition(-index.posting_shares[start:stop], limit)[:limit]))
            else:
                kept.append(np.arange(start, stop))
        self._cached_rows += sum(map(len, kept))
        return np.concatenate(kept)

    def _merge(self, piece: Piece, allowed: Allowed) -> tuple[Array, Array, Array]:
        """Each row that has any of a piece's readings, with the best of them."""
        index, parts = self.index, []
        for sense in piece.senses:
            if sense.strength < piece.strength - WEAKER_BY:
                break
            places = [self._places(word, allowed) for word in sense.words]
            at, idf = np.concatenate(places), index.idf[list(sense.words)]
            match = (idf / idf.sum() * sense.strength).repeat(list(map(len, places)))
            part = (index.posting_rows[at], match, index.posting_shares[at] * sense.strength)
            parts.append(_combine(np.add, *part) if len(places) > 1 else part)
        joined = [np.concatenate(column) for column in zip(*parts, strict=True)]
        rows, match, shares = _combine(np.maximum, *joined) if len(parts) > 1 else joined
        self._cached_rows += len(rows)
        return rows.astype(np.intp), match, shares

    def search(self, query: Query, allowed: Allowed) -> Hits:
        """The best few thousand rows. The work follows the postings of the query's words, not the vocabulary's size."""
        if self._cached_rows > CACHE_ROWS:
            self._postings.cache_clear()
            self._places.cache_clear()
            self._cached_rows = 0
        total, postings = 1e-6, {}
        for piece, field, weight in zip(query.pieces, query.fields, query.weights, strict=True):
            if piece.senses and piece.text not in postings:
                rows, match, shares = self._postings(piece, allowed)
                total += weight * FIELD_WEIGHTS[field]
                np.add.at(self._explains, rows, match.astype(np.float32) * np.float32(weight * FIELD_WEIGHTS[field]))
                np.add.at(self._explained, rows, shares * np.float32(1 if field < Field.CATEGORY else BY_CATEGORY))
                postings[piece.text] = rows
        found = [(NO_ROWS, self._explains[:0], self._explained[:0])]
        for rows in postings.values():  # A row that comes again has been set to 0, and so is dropped below.
            found.append((rows, self._explains[rows], self._explained[rows]))
            self._explains[rows] = self._explained[rows] = 0
        rows, explains, explained = map(np.concatenate, zip(*found, strict=True))
        explains, explained = explains / np.float32(total), np.minimum(explained, 1)
        score = EXPLAINS * explains + explained
        best = np.flatnonzero(score > OF_BEST * score.max(initial=0))
        if len(best) > POOL:
            score = score[best] * np.array(allowed, np.float32)[self.index.partition_of(rows[best])]
            best = best[np.argpartition(score, -POOL)[-POOL:]]
        return Hits(rows[best], explains[best], explained[best])


def _combine(how: np.ufunc, rows: Array, match: Array, shares: Array) -> tuple[Array, Array, Array]:
    order = np.argsort(rows, kind="stable")
    rows = rows[order]
    first = np.flatnonzero(np.diff(rows, prepend=-1))
    return rows[first], how.reduceat(match[order], first), how.reduceat(shares[order], first)
