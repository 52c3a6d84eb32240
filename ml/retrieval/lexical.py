"""Finds concepts by words and by code."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.retrieval.index import Index
from ml.retrieval.lexicon import Piece
from ml.retrieval.query import Field, Query
from ml.retrieval.texts import code_hash

POOL = 2000
FIELD_WEIGHTS = {Field.NAME: 1.0, Field.LOCAL_NAME: 0.5, Field.SPECIMEN: 0.6, Field.CATEGORY: 0.25}
# Postings cached per piece, in rows.
CACHE_ROWS = 20_000_000


class Hits(NamedTuple):
    """For each row: the share of the query that it explains, and the share of it that the query explains."""

    rows: Array
    explains: Array
    explained: Array


class Lexical:
    def __init__(self, index: Index) -> None:
        self.index = index
        self._postings = lru_cache(maxsize=None)(self._merge)
        self._cached_rows = 0

    def _merge(self, piece: Piece) -> tuple[Array, Array, Array]:
        """Each row that has any of a piece's readings, with the best of them."""
        index, parts = self.index, []
        for sense in piece.senses:
            if sense.strength < piece.strength - 0.45:
                break
            at, counts = arrays.gather(index.posting_ptr, word_ids := np.array(sense.words))
            share = index.idf[word_ids] / index.idf[word_ids].sum()
            part = (index.posting_rows[at], share.repeat(counts) * sense.strength, index.posting_shares[at])
            part = _combine(np.add, *part) if len(counts) > 1 else part
            parts.append((*part[:2], part[2] * sense.strength))
        joined = [np.concatenate(column) for column in zip(*parts, strict=True)]
        rows, match, shares = _combine(np.maximum, *joined) if len(parts) > 1 else joined
        self._cached_rows += len(rows)
        return rows, match, shares

    def search(self, query: Query, allowed: Array | None) -> Hits:
        """The best few thousand rows. `allowed` weighs each row from 0 (never) to 1."""
        if self._cached_rows > CACHE_ROWS:
            self._postings.cache_clear()
            self._cached_rows = 0
        explains, explained = np.zeros((2, len(self.index)), np.float32)
        total, seen = 1e-6, set()
        for piece, field, weight in zip(query.pieces, query.fields, query.weights, strict=True):
            if piece.senses and piece.text not in seen:
                seen.add(piece.text)
                rows, match, shares = self._postings(piece)
                weight *= FIELD_WEIGHTS[field]
                total += weight
                np.add.at(explains, rows, match * np.float32(weight))
                np.add.at(explained, rows, shares if field < Field.CATEGORY else shares * np.float32(0.5))
        score = explains * np.float32(1.5 / total) + np.minimum(explained, 1)
        if allowed is not None:
            score *= allowed
        rows = np.flatnonzero(score > 0.3 * score.max())
        if len(rows) > POOL:
            rows = rows[np.argpartition(score[rows], -POOL)[-POOL:]]
        return Hits(rows, explains[rows] / total, np.minimum(explained[rows], 1))

    def by_code(self, code: str) -> Array:
        """Rows that have this code, or that a non-standard concept with this code maps to.

        A short number is far more often a local serial number than a concept's code, so it finds nothing.
        """
        if len(code) < 3 or code.isalpha() or (code.isdigit() and len(code) < 8):
            return np.zeros(0, np.int64)
        wanted = code_hash(code)
        start, stop = self.index.code_hashes.searchsorted([wanted, wanted + 1])
        return self.index.code_rows[start:stop][:10]


def _combine(how: np.ufunc, rows: Array, match: Array, shares: Array) -> tuple[Array, Array, Array]:
    order = np.argsort(rows, kind="stable")
    rows = rows[order]
    first = np.flatnonzero(np.diff(rows, prepend=-1))
    return rows[first], how.reduceat(match[order], first), how.reduceat(shares[order], first)
