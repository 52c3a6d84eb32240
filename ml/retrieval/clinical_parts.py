"""The parts of a procedure's or a diagnosis's name: its method, imaging modality, approach, lesion and site.

A part is written `group:kind`. "Laparoscopic nephrectomy" has approach:laparoscopic, method:excision and site:kidney.
"""

from collections import defaultdict
from typing import NamedTuple

from ml.knowledge import files
from ml.knowledge.phrases import Phrases
from ml.retrieval import classical
from ml.text import MAX_CHARACTERS, SMALL_WORDS, phrase_words

GROUPS = ("method", "modality", "approach", "detail", "lesion", "site")


class Parts(NamedTuple):
    stated: frozenset[str]
    is_plain: bool  # The name says nothing but its parts.


class _Tables(NamedTuple):
    phrases: Phrases
    broader: dict[str, set[str]]


@files.cached
def _tables() -> _Tables:
    pairs, wider = [], defaultdict[str, set[str]](set)
    for phrase, meaning in files.pairs("clinical_parts.tsv"):
        parts: list[str] = []
        for word in meaning.split():
            if ":" in word or not parts:
                parts.append(word)
            else:
                wider[parts[-1]].add(f"{parts[-1].partition(':')[0]}:{word}")
        pairs.append((phrase, " ".join(parts)))
    return _Tables(Phrases(pairs), dict(wider))


@files.cached
def _spelt_out(word: str) -> tuple[str, ...]:
    """A Greek or Latin compound in plain words, unless the table has the word itself as more than a site."""
    known = _tables().phrases.meanings(word)
    parts = classical.split(word) if all(part.startswith("site:") for part in known) else ()
    return tuple(plain for wordings in parts for plain in wordings[0]) or (word,)


def of(name: str) -> Parts:
    words = [plain for word in phrase_words(name[:MAX_CHARACTERS]) for plain in _spelt_out(word)]
    matches = _tables().phrases.find(words)
    read = {at for match in matches for at in range(match.start, match.end)}
    is_plain = all(at in read or word in SMALL_WORDS for at, word in enumerate(words))
    return Parts(frozenset(part for match in matches for part in match.meanings), is_plain)


def broader(parts: frozenset[str]) -> frozenset[str]:
    """What these parts belong to: the knee to the lower limb, and an excision to the operations."""
    return frozenset(wider for part in parts for wider in _tables().broader.get(part, ())) - parts
