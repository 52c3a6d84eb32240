"""Why a candidate is on the screen. Light enough for a page: it needs no index and no model."""

from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz import fuzz, process

from mapper.codelists.models import SourceCode
from mapper.vocabulary import entries
from ml.knowledge import conflicts, files
from ml.knowledge.conflicts import Conflict
from ml.knowledge.words import glossary
from ml.text import MAX_CHARACTERS, SMALL_WORDS, sound, words
from ml.types import Entry

SAME_WORD = 82


class Explanation(NamedTuple):
    matched: str  # the synonym or non-standard name that fits better than the concept's own name, if any
    missing: list[str]  # the code's words that the concept lacks
    extra: list[str]  # the words of the concept's name that the code lacks
    conflicts: list[Conflict]


@files.cached
def _meanings() -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for source, english in glossary():
        found.setdefault(" ".join(words(source)), set()).update(words(english))
    return found


def _has(word: str, sounds: list[str]) -> bool:
    return process.extractOne(sound(word), sounds, scorer=fuzz.ratio, score_cutoff=SAME_WORD) is not None


def _spelt_out(word: str, name: list[str]) -> list[str]:
    """The words of a name that a short word stands for: `rbc` as their initials, or `dup` as the start of one."""
    if not (3 <= len(word) <= 5 and word.isalpha()):
        return []
    at = "".join(part[0] for part in name).find(word)
    return name[at : at + len(word)] if at >= 0 else [part for part in name if part.startswith(word)]


def _explain(code: SourceCode, entry: Entry, domains: list[str]) -> Explanation:
    own = [word for word in dict.fromkeys(words(code.name[:MAX_CHARACTERS])) if word not in SMALL_WORDS]
    names = [entry.name, *entry.synonyms, *(name for _, name in entry.sources[:200])]
    fits = [fuzz.token_sort_ratio(" ".join(own), " ".join(words(name))) for name in names]
    best = max(range(len(names)), key=fits.__getitem__)
    matched = names[best] if fits[best] >= max(70, fits[0] + 10) else ""
    theirs = [sound(word) for word in words(" ".join([entry.name, matched, entry.related_names]))]
    said = words(f"{code.name} {code.specimen} {code.local_name}"[: 2 * MAX_CHARACTERS])
    ours = [sound(word) for word in {*said, *(meaning for word in said for meaning in _meanings().get(word, ()))}]
    named = [word for word in words(entry.name) if word not in SMALL_WORDS]
    short = {word: _spelt_out(word, named) for word in own}
    return Explanation(
        matched,
        [w for w in own if not short[w] and not any(_has(form, theirs) for form in (w, *_meanings().get(w, ())))],
        [w for w in dict.fromkeys(named) if not _has(w, ours) and not any(w in full for full in short.values())],
        conflicts.check(code.term(), entry, tuple(domains)),
    )


def explain(code: SourceCode, keys: Iterable[int]) -> dict[int, Explanation]:
    """A key that is not a valid standard concept's is absent."""
    domains = code.code_list.target_domains
    return {key: _explain(code, entry, domains) for key, entry in entries.by_keys(keys).items()}
