"""The texts under which a concept is indexed."""

import re
from collections.abc import Iterator
from hashlib import blake2b

from ml.retrieval.index import INITIALS, TAG, TextKind
from ml.text import SMALL_WORDS, index_words
from ml.types import Axes, Entry

MAX_SYNONYMS, MAX_SOURCES = 60, 30

# Component [Property] in System by Method --challenge
_LOINC_NAME = re.compile(r"(?P<component>.+?)(?: \[[^\]]*\](?P<rest>.*?))?(?: by (?P<method>.+?))?(?: --(?P<tail>.+))?")
_SYSTEM = re.compile(r"(?P<before>.*)(?:^| )(?:in|of|-|from) (?P<system>(?:[A-Z]|\d+ hour).*)")
_DISPLAY_HEAD = re.compile(r"(.+?) (?:\[|\(|q[ln]\b)", re.IGNORECASE)
_SEMANTIC_TAG = re.compile(r" \((?:disorder|finding|procedure|observable entity|situation|qualifier value)\)$")

Text = tuple[TextKind, str, list[str]]


def code_hash(code: str) -> int:
    """Dots and letter case do not tell codes apart: `e11.9` is `E119`."""
    plain = code.strip().upper().replace(".", "")
    return int.from_bytes(blake2b(plain.encode(errors="replace"), digest_size=7).digest())


def _loinc_texts(entry: Entry, axes: Axes) -> Iterator[tuple[TextKind, str]]:
    if parts := _LOINC_NAME.fullmatch(entry.name):
        component, rest = parts["component"], parts["rest"]
        place = _SYSTEM.fullmatch(component if rest is None else rest)
        if place and rest is None:
            component = place["before"]
        elif place:
            component += place["before"]
        yield TextKind.COMPONENT, f"{component} {parts['tail'] or ''}"
        yield TextKind.SYSTEM, place["system"] if place else ""
        yield TextKind.METHOD, parts["method"] or ""
    yield TextKind.COMPONENT, axes.component
    yield TextKind.SYSTEM, axes.system
    yield TextKind.METHOD, axes.method
    keywords = [entry.related_names]
    for synonym in entry.synonyms:
        if ";" in synonym or synonym == entry.related_names:
            keywords.append(synonym)
        elif synonym.count(":") < 4:
            yield TextKind.SYNONYM, synonym
            if "^" not in axes.component and (head := _DISPLAY_HEAD.match(synonym)):
                yield TextKind.COMPONENT, head[1]
    yield TextKind.KEYWORDS, " ".join(keywords)


def _raw_texts(entry: Entry) -> Iterator[tuple[TextKind, str]]:
    yield TextKind.NAME, entry.name
    if entry.domain == "Unit":
        yield TextKind.SYNONYM, entry.code
    if entry.axes:
        yield from _loinc_texts(entry, entry.axes)
    else:
        for synonym in sorted(entry.synonyms, key=len)[:MAX_SYNONYMS]:
            yield TextKind.SYNONYM, _SEMANTIC_TAG.sub("", synonym)
    for name in sorted({name for _, name in entry.sources}, key=lambda name: (len(name), name))[:MAX_SOURCES]:
        yield TextKind.SOURCE, name


def initials(found: list[str]) -> str:
    letters = "".join(word[0] for word in found if word not in SMALL_WORDS)
    return INITIALS + letters if 2 <= len(letters) <= 6 and letters.isascii() else ""


def texts_of(entry: Entry) -> list[Text]:
    """The name first, then the other whole names, then the parts. Texts with the same words count once."""
    texts: list[Text] = []
    seen, tags = set(), []
    for kind, string in _raw_texts(entry):
        found = index_words(string) if string else []
        if found and is_core(kind, entry) and entry.domain != "Drug":
            tags.append(initials(found))
        identity = (max(kind, TextKind.SOURCE), frozenset(found))
        if kind == TextKind.NAME or (found and identity not in seen):
            seen.add(identity)
            texts.append((kind, string if kind <= TextKind.SOURCE else "", found or [TAG]))
    if entry.axes:
        tags.append(TAG + entry.axes.property)
    if any(tags):
        texts.append((TextKind.TAGS, "", [tag for tag in dict.fromkeys(tags) if tag]))
    return sorted(texts, key=lambda text: text[0])


def is_core(kind: TextKind, entry: Entry) -> bool:
    return kind in (TextKind.COMPONENT, TextKind.SOURCE) if entry.axes else kind <= TextKind.SOURCE
