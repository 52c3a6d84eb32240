"""Gathers each query's candidates from every retriever, and describes each (query, candidate) pair."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.baselines.tokens import tokens
from ml.domains.labs import Laboratory
from ml.ensemble.features.alignment import Aligner
from ml.ensemble.memory import Features, Memory, Near
from ml.ensemble.model import Model
from ml.ensemble.tuned import AXES, local_matrix
from ml.indexes import Indexes
from ml.knowledge import units
from ml.retrieval.index import FACT, FACTS, Scope
from ml.retrieval.lexical import Allowed, Lexical
from ml.retrieval.lexicon import How, Piece
from ml.retrieval.query import Field, Origin, Query, QueryReader
from ml.retrieval.subword import query_bag
from ml.text import MAX_CHARACTERS, words
from ml.toki.encoders import SENTENCE, SUBWORD, best_vectors
from ml.types import Term

BATCH = 100
# How many candidates each retriever adds, and how many TOKI rescores.
DEPTHS = {"lexical": 110, "subword": 30, "sentence": 70, "memory": 20, "maxent": 5, "whoosh": 5, "toki": 16}
OFF_DOMAIN = 0.8
MAX_SUPPLIED = 200
NO_ROWS = np.zeros(0, np.int64)
_NO_WORDS: dict[str, Any] = {"pieces": [Piece("")], "fields": [Field.NAME], "weights": [1.0], "origins": [Origin("")]}
_CLASSIFICATION_CODE = re.compile(r"[A-Z]\d\d(?:\.?\d{1,4})?")


class ListProfile(NamedTuple):
    """The list that the terms belong to."""

    group: int = 0
    # The share of its codes that have a unit. Where most do, a code without one is seldom a quantity.
    unit_share: float = 0.0
    scope: Scope = Scope()
    # The share of its other names that have each of its words. A word that most have says little about any one.
    word_shares: Mapping[str, float] = MappingProxyType({})

    @classmethod
    def of(cls, group: int, terms: Sequence[Term], scope: Scope = Scope()) -> "ListProfile":  # noqa: B008
        counts = Counter(word for term in terms for word in set(words(term.name[:MAX_CHARACTERS])))
        shares = {word: (count - 1) / (len(terms) + 100) for word, count in counts.items()}
        return cls(group, sum(bool(term.unit) for term in terms) / max(1, len(terms)), scope, shares)


class Hint(NamedTuple):
    """Concept keys that came with a code."""

    only: Sequence[int] = ()  # the candidates are narrowed to these
    also: Sequence[int] = ()  # these are among the candidates


class CandidateSet(NamedTuple):
    query: Query
    rows: Array
    features: Features
    names: Array  # each row's best-matching text
    near: Near | None


class _Codes(NamedTuple):
    """Rows found by code, under the names of their features."""

    code: Array
    name_is_code: Array
    code_stem: Array  # of an ICD-like code, which national editions lengthen


class _Signals(NamedTuple):
    """What is computed for a batch at once, cut out for one query."""

    found: list[Array]
    base: Array
    tuned: Array | None
    axes: list[Array]
    sentence: Array | None  # as typed, in English, and the two together
    spelt: Near | None
    meant: Near | None
    filed: Near
    corpus: dict[str, tuple[Array, Array]]  # Maxent's and Whoosh's sorted rows and scores


class CandidateFinder:
    def __init__(self, indexes: Indexes, model: Model, memory: Memory) -> None:
        self.indexes, self.index, self.model, self.memory = indexes, indexes.index, model, memory
        self.reader = QueryReader(indexes.lexicon, lambda word: memory.senses.get(word, ()))
        self.lexical, self.aligner, self.laboratory = (
            Lexical(self.index),
            Aligner(self.index, memory.yields),
            Laboratory(self.index),
        )
        self.heads = indexes.heads | model.heads
        self.corpus_methods = {}
        for name, method in (("maxent", model.maxent), ("whoosh", model.tfidf)):
            rows = self.index.rows(method.outcomes)
            # A concept that no current decision uses any more stops counting before the next training.
            order = np.argsort(rows)[np.isin(np.sort(rows), memory.used)]
            if len(order):
                self.corpus_methods[name] = (method, rows[order], order)

    def find(
        self, terms: Sequence[Term], profile: ListProfile, depths: dict[str, int], hints: Sequence[Hint] = ()
    ) -> Iterator[CandidateSet]:
        partitions, scope = self.index.partitions, profile.scope
        allowed = np.array([1 if scope.prefers(p) else OFF_DOMAIN * scope.allows(p) for p in partitions], np.float32)
        reach = tuple(allowed.tolist())
        for start in range(0, len(terms), BATCH):
            queries = [self.reader.read(term) for term in terms[start : start + BATCH]]
            signals = self._signals(queries, np.flatnonzero(allowed == 1).tolist(), profile.group, depths)
            for at, (query, signal) in enumerate(zip(queries, signals, strict=True), start):
                codes = self._codes(query.term)
                rows = self._retrieve(query, signal, codes, reach, depths) if query.pieces else np.concatenate(codes)
                rows = rows[allowed[self.index.partition_of(rows)] > 0]
                rows = np.unique(self._hinted(rows, hints[at], signal.base) if hints and any(hints[at]) else rows)
                if not len(rows):
                    yield CandidateSet(query, rows, {}, rows, None)
                    continue
                features, names = self._describe(query, signal, rows, profile, depths["toki"])
                features["off_domain"] = allowed[self.index.partition_of(rows)] < 1
                for name, found in codes._asdict().items():
                    features[name] = (rows[:, None] == found).any(axis=1)
                yield CandidateSet(query, rows, features, names, signal.spelt)

    def _hinted(self, rows: Array, hint: Hint, u: Array) -> Array:
        only, also = (found[found >= 0] for found in map(self.index.rows, hint))
        if len(only):
            nearest = only[arrays.largest(self.indexes.subword.vectors[only] @ u, MAX_SUPPLIED)]
            rows = np.concatenate([np.intersect1d(rows, only), nearest])
        return np.concatenate([rows, also])

    def _signals(self, queries: list[Query], main: list[int], group: int, depths: dict[str, int]) -> list[_Signals]:
        indexes, memory, terms = self.indexes, self.memory, [query.term for query in queries]
        bags = [query_bag(query, self.index) for query in queries]
        base = arrays.unit_length(indexes.subword.sums(bags))
        axes: list[Array] = []
        tuned, sentence, meant = None, None, None
        if self.model.tuned:
            tuned, axes = self.model.tuned.apply(base, local_matrix(queries, bags, [group] * len(bags)))
        found = [indexes.subword.search(u, main, depths["subword"]) for u in (base, tuned) if u is not None and main]
        if indexes.sentences and (embedded := [number for number in main if number in indexes.sentences.parts]):
            model = indexes.sentences.model
            pairs = np.array([[model.vector(text.lower()) for text in model.wordings(query)] for query in queries])
            sentence = np.concatenate([pairs, arrays.unit_length(pairs.sum(axis=1, keepdims=True))], axis=1)
            together = np.ascontiguousarray(sentence[:, 2])
            found.append(indexes.sentences.search(together, embedded, depths["sentence"]))
            meant = memory.meant_like(together) if len(memory.embedded) else None
        spelt = memory.spelt_like(terms, group) if len(memory) else None
        token_lists = [corpus_tokens(term) for term in terms] if self.corpus_methods else []
        corpus = {n: (rows, m.scores(token_lists)[:, order]) for n, (m, rows, order) in self.corpus_methods.items()}
        return [
            _Signals(
                [rows[at] for rows in found],
                base[at],
                None if tuned is None else tuned[at],
                [axis[at] for axis in axes],
                None if sentence is None else sentence[at],
                spelt[at] if spelt else None,
                meant[at] if meant else None,
                memory.filed_beside(terms[at], group),
                {name: (rows, scores[at]) for name, (rows, scores) in corpus.items()},
            )
            for at in range(len(queries))
        ]

    def _codes(self, term: Term) -> _Codes:
        name = term.name.strip()[:40]
        as_unit = self.lexical.by_code(units.canonical(name)) if units.properties(name) else NO_ROWS
        exact, named = self.lexical.by_code(term.code.strip()), np.concatenate([self.lexical.by_code(name), as_unit])
        stems = [NO_ROWS]
        for code in _CLASSIFICATION_CODE.findall(term.code.upper())[:3] if term.code[1:2].isdigit() else ():
            found = (self.lexical.by_code(code[:length]) for length in range(len(code), 2, -1))
            stems.append(next((rows for rows in found if len(rows)), NO_ROWS))
        return _Codes(exact, named, np.concatenate(stems))

    def _retrieve(
        self, query: Query, signal: _Signals, codes: _Codes, allowed: Allowed, depths: dict[str, int]
    ) -> Array:
        index, memory = self.index, self.memory
        rows, explains, explained = self.lexical.search(query, allowed)
        rough = 1.5 * explains + 0.8 * explained + 0.6 * index.facts[rows, FACT["common"]]
        rough += 0.2 * self.laboratory.fit(query, rows) + 0.2 * (arrays.look_up(memory.used, memory.uses, rows) > 0)
        best = arrays.largest(rough, 4 * depths["lexical"])
        rows, u = rows[best], signal.base if signal.tuned is None else signal.tuned
        rows = rows[arrays.largest(rough[best] + 1.2 * self.indexes.subword.vectors[rows] @ u, depths["lexical"])]
        found = [rows, index.parents_of(rows[:10])[0], *signal.found, *codes, memory.rows[signal.filed.entries]]
        for near in filter(None, (signal.spelt, signal.meant)):
            top = arrays.largest(near.similarity, depths["memory"])
            found.append(memory.rows[near.entries[top[near.similarity[top] > 0.1]]])
        for name, (rows, scores) in signal.corpus.items():
            some = np.flatnonzero(scores > scores.min()) if len(scores) > depths[name] else np.flatnonzero(scores)
            found.append(rows[some[arrays.largest(scores[some], depths[name])]])
        return np.concatenate(found)

    def _describe(
        self, query: Query, signal: _Signals, rows: Array, profile: ListProfile, toki_depth: int
    ) -> tuple[Features, Array]:
        index, memory, vectors = self.index, self.memory, self.indexes.subword.vectors[rows]
        features, names = self.aligner.align(
            query if query.pieces else query._replace(**_NO_WORDS), rows, profile.word_shares
        )
        features.update(zip(FACTS, index.facts[rows].T, strict=True))
        features |= _query_features(query, profile) | self.laboratory.features(query, rows)
        features["subword"] = similarity = vectors @ signal.base
        if signal.spelt:
            features |= memory.filing_votes(signal.filed, rows, vectors, profile.group)
            features |= memory.habits(query, rows, profile.group)
            features |= memory.votes(query, signal.spelt, rows, vectors, profile.group)
        for name, (known, scores) in signal.corpus.items():
            features[name] = found = arrays.look_up(known, scores, rows)
            features[f"{name}_log"] = np.log1p(found * 100 if name == "maxent" else found)
        if self.model.tuned and signal.tuned is not None:
            features |= {"is_tuned": 1.0, "tuned": vectors @ signal.tuned}
            for number, axis in enumerate(AXES if index.axes[rows, 0].any() else ()):
                found = arrays.look_up(
                    self.model.tuned.axis_classes(number), signal.axes[number], index.axes[rows, axis], -10
                )
                features[f"axis_{axis}_log"] = np.maximum(found + 10, 0) * (index.axes[rows, 0] > 0)
                features[f"axis_{axis}_chance"] = np.exp(found) * (index.axes[rows, 0] > 0)
        toki, by_subword = np.zeros(len(rows), np.float32), np.arange(len(rows))
        if self.indexes.sentences and signal.sentence is not None:
            covered = self.indexes.sentences.covers(rows)
            by_subword = by_subword[~covered]
            if covered.any():
                features |= self._sentence_features(signal.sentence, rows, covered, toki, toki_depth)
            if signal.meant:
                features |= memory.meaning_votes(signal.meant, rows, profile.group)
        top = by_subword[arrays.largest(similarity[by_subword], toki_depth)]
        toki[top] = self._toki(SUBWORD, signal.base, vectors[top])
        features["toki"] = toki
        return features | self._company(features, rows, vectors), names

    def _toki(self, encoder: str, u: Array, v: Array) -> Array:
        """The head's logit, shifted and scaled so that 0 can stand for a candidate that it did not rescore."""
        if encoder not in self.heads or not len(v):
            return np.zeros(len(v), np.float32)
        return np.maximum(self.heads[encoder].logits(u, v) / 20 + 1, 1e-3)

    def _sentence_features(self, u: Array, rows: Array, covered: Array, toki: Array, toki_depth: int) -> Features:
        assert self.indexes.sentences
        vectors, counts = self.indexes.sentences.vectors(rows[covered])
        cosines, first = vectors @ u.T, arrays.pointers(counts)[:-1]
        best = best_vectors(cosines[:, 2], counts)
        top = arrays.largest(cosines[best, 2], toki_depth)
        toki[np.flatnonzero(covered)[top]] = self._toki(SENTENCE, u[2], vectors[best[top]])
        values = np.zeros((5, len(rows)), np.float32)
        values[:3, covered] = np.maximum.reduceat(cosines, first).T
        values[3:, covered] = cosines[first, 2], np.add.reduceat(cosines[:, 2], first) / counts
        names = ("sentence_typed", "sentence_english", "sentence", "sentence_name", "sentence_mean")
        return {"has_sentence": covered, **dict(zip(names, values, strict=True))}

    def _company(self, features: Features, rows: Array, vectors: Array) -> Features:
        """How a candidate stands among the likely ones: at their centre, as their parent, or as their child."""
        rough = features["best_match"] + features["explains_name"] + features["subword"]
        likely = np.exp(arrays.log_softmax(5 * np.asarray(rough + 2 * features.get("sentence", 0), np.float32)))
        parents, counts = self.index.parents_of(rows)
        at = arrays.look_up(rows, np.arange(len(rows)), parents, -1)
        child, parent = arrays.owners(counts)[at >= 0], at[at >= 0]
        return {
            "centre": vectors @ (likely @ vectors),
            "likely_children": np.sqrt(np.bincount(parent, likely[child], len(rows))),
            "likely_parents": np.sqrt(np.bincount(child, likely[parent], len(rows))),
        }


def corpus_tokens(term: Term) -> list[str]:
    """What Maxent and Whoosh read: the name, as published, and the specimen where it has a column of its own."""
    return tokens(f"{term.name[:400]} {term.specimen[:100]}")[:24]


def _query_features(query: Query, profile: ListProfile) -> Features:
    name = [piece for piece, field in zip(query.pieces, query.fields, strict=True) if field == Field.NAME]
    size, text = max(1, len(name)), query.term.name
    return {
        "pieces": np.log(size),
        "letters": np.log1p(len(text)),
        "pieces_exact": sum(bool(p.senses) and p.senses[0].how == How.EXACT for p in name) / size,
        "pieces_known": sum(p.strength for p in name) / size,
        "has_unit": bool(query.term.unit or query.unit),
        "knows_unit": bool(query.properties),
        "lacks_unit": profile.unit_share * (not query.term.unit),
        "has_specimen": bool(query.specimens),
        "has_category": Field.CATEGORY in query.fields,
        "has_local_name": Field.LOCAL_NAME in query.fields,
        "is_own_panel": bool(text) and text == query.term.category,
    }
