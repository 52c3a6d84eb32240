"""Reads a local term into pieces, each with its possible meanings."""

import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ml.knowledge import results, specimens, timing, units
from ml.retrieval.lexicon import How, Lexicon, Piece, Sense
from ml.text import MAX_CHARACTERS, SMALL_WORDS, words
from ml.types import Term

MAX_PIECES = 24
# Classifications add these words to say that nothing more is known.
FILLERS = SMALL_WORDS | {"other", "unspecified", "specified", "nos", "nec", "elsewhere", "classified", "test", "level"}
_STRENGTH = re.compile(r"(\d+(?:[.,]\d+)?) ?(mcg|[uµμ]g|mg|g|microgram|gram)s?\b(?: ?/ ?(\d+(?:[.,]\d+)?) ?ml)?", re.I)
_MILLIGRAMS = {"mg": 1, "g": 1000, "gram": 1000}


class Field(IntEnum):
    NAME = 0
    LOCAL_NAME = 1
    SPECIMEN = 2
    CATEGORY = 3


class Query(NamedTuple):
    term: Term
    pieces: list[Piece]
    fields: list[Field]
    weights: list[float]
    english: str  # the name, with unknown words and abbreviations replaced by their best reading
    unit: str
    properties: frozenset[str]
    specimens: frozenset[str]
    timing: str
    scale: str


def clipped(term: Term) -> Term:
    return Term(*(field[:MAX_CHARACTERS] for field in term))


def in_milligrams(name: str) -> dict[str, str]:
    """RxNorm writes strengths in mg and mg/mL: each amount's last number, with what RxNorm would write."""
    amounts = {}
    for amount, unit, volume in _STRENGTH.findall(name):
        value = float(amount.replace(",", ".")) * _MILLIGRAMS.get(unit.lower(), 0.001)
        amounts[amount.split(",")[-1]] = f"{value / (float(volume.replace(',', '.') or 1) or 1):g}"
    return amounts


class Reader:
    def __init__(self, lexicon: Lexicon, learnt: Callable[[str], Sequence[Sense]] = lambda word: ()) -> None:
        self.lexicon, self.learnt, self.idf = lexicon, learnt, lexicon.index.idf
        self._text = lru_cache(maxsize=20_000)(self._read_text)

    def read(self, term: Term) -> Query:
        term = clipped(term)
        local = term.local_name if words(term.local_name) != words(term.name) else ""
        by_field = [self._text(text) for text in (term.name, local, term.specimen, term.category)]
        found = [(*item, Field(field)) for field, (items, _) in enumerate(by_field) for item in items]
        unit = term.unit or units.in_name(term.name)
        return Query(
            term,
            pieces=[piece for piece, _, _ in found],
            fields=[field for _, _, field in found],
            weights=[weight for _, weight, _ in found],
            english=by_field[Field.NAME][1],
            unit=units.canonical(unit),
            properties=units.properties(unit),
            specimens=specimens.of_term(term),
            timing=timing.of_term(term),
            scale=results.scale(term.examples),
        )

    def _read_text(self, text: str) -> tuple[list[tuple[Piece, float]], str]:
        found, amounts = words(text)[:MAX_PIECES], in_milligrams(text)
        extra, english = self._phrases(found)
        pieces = []
        for at, word in enumerate(found):
            more = [*extra[at], *self.learnt(word)]
            if word in amounts:
                more += [sense._replace(strength=0.95) for sense in self.lexicon.plain(amounts[word])[:1]]
            parts = self.lexicon.read(word)
            english.setdefault(at, " ".join(map(self._in_english, parts)) if self._readable(parts) else word)
            pieces += [(part.plus(more) if more else part, word in FILLERS) for part in parts]
        weighed = {piece.text: (piece, 0.1 if filler else self._weight(piece)) for piece, filler in pieces}
        return list(weighed.values())[:MAX_PIECES], " ".join(filter(None, map(english.get, range(len(found)))))

    def _phrases(self, found: list[str]) -> tuple[list[list[Sense]], dict[int, str]]:
        """The readings that neighbouring words share: a glossary phrase, or one word that was typed apart."""
        extra: list[list[Sense]] = [[] for _ in found]
        english: dict[int, str] = {}
        for length in (4, 3, 2):
            for start in range(len(found) - length + 1):
                span, places = found[start : start + length], range(start, start + length)
                senses = self.lexicon.phrases.get(" ".join(span), [])
                if senses and not english.keys() & set(places):
                    english |= dict.fromkeys(places, "") | {start: self.lexicon.index.phrase(senses[0].words)}
                senses = senses + [s._replace(strength=0.9 * s.strength) for s in self.lexicon.plain("".join(span))]
                for place in places:
                    extra[place] += senses
        return extra, english

    @staticmethod
    def _readable(parts: Sequence[Piece]) -> bool:
        return sum(part.strength for part in parts) >= (0.7 if len(parts) == 1 else 0.66) * len(parts)

    def _in_english(self, piece: Piece) -> str:
        if not piece.senses or piece.text.isdigit():
            return piece.text
        best = piece.senses[0]
        if best.how == How.EXACT and piece.text not in FILLERS and len(piece.text) > 1:
            best = next((sense for sense in piece.senses if sense.how == How.GLOSSARY and sense.strength > 0.85), best)
        phrase = self.lexicon.index.phrase(best.words)
        return phrase if phrase[0].isalnum() else piece.text

    def _weight(self, piece: Piece) -> float:
        """How much it matters that a concept explains this piece."""
        if not piece.senses:
            return 0.5
        top = [sense for sense in piece.senses if sense.strength >= piece.strength - 0.12]
        rarity = min(float(max(self.idf[word] for word in sense.words)) for sense in top)
        return max(rarity, 0.1) * (0.6 if len(piece.text) == 1 and piece.text.isascii() else 1)
