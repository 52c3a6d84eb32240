"""The texts under which a concept is indexed."""

import re
from collections.abc import Iterator

from ml import plugins
from ml.knowledge import statements
from ml.retrieval.index import INITIALS, PANEL_TAG, TAG, TextKind
from ml.text import SMALL_WORDS, index_words
from ml.types import Entry

MAX_SYNONYMS, MAX_SOURCES = 60, 30
# Nobody abbreviates a name of more words than this by its initials.
MOST_INITIALS = 6

_SEMANTIC_TAG = re.compile(r" \((?:disorder|finding|procedure|observable entity|situation|qualifier value)\)$")

Text = tuple[TextKind, str, list[str]]


def _raw_texts(entry: Entry) -> Iterator[tuple[TextKind, str]]:
    yield TextKind.NAME, entry.name
    for domain in plugins.domains():
        yield from domain.texts(entry)
    if not entry.axes:
        for synonym in sorted(entry.synonyms, key=len)[:MAX_SYNONYMS]:
            yield TextKind.SYNONYM, _SEMANTIC_TAG.sub("", synonym)
    for name in sorted({name for _, name in entry.sources}, key=lambda name: (len(name), name))[:MAX_SOURCES]:
        if name not in entry.retired or _is_borne_out(name, entry):
            yield TextKind.SOURCE, name


def _is_borne_out(retired: str, entry: Entry) -> bool:
    """Nobody maintains a retired concept's mapping, so its name must share a word with a current one."""
    current = (entry.name, *entry.synonyms, *(name for _, name in entry.sources if name not in entry.retired))
    return any(statements.stems(retired) & statements.stems(name) for name in current)


def initials(found: list[str]) -> str:
    letters = "".join(word[0] for word in found if word not in SMALL_WORDS)
    return INITIALS + letters if 2 <= len(letters) <= MOST_INITIALS and letters.isascii() else ""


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
    tags += [f"{PANEL_TAG}{key}" for key in entry.panels]
    if any(tags):
        texts.append((TextKind.TAGS, "", [tag for tag in dict.fromkeys(tags) if tag]))
    return sorted(texts, key=lambda text: text[0])


def is_core(kind: TextKind, entry: Entry) -> bool:
    return kind in (TextKind.COMPONENT, TextKind.SOURCE) if entry.axes else kind <= TextKind.SOURCE
