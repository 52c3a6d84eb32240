"""Looks at each first candidate as a whole mapping: its other targets, and what speaks against it."""

from collections.abc import Sequence
from typing import NamedTuple

from mapper.vocabulary import entries
from ml.ensemble import conflicts
from ml.ensemble.sheet import Ranked
from ml.retrieval.index import Scope
from ml.text import words
from ml.types import Entry, Link, Term


class First(NamedTuple):
    mapping: tuple[Link, ...]
    conflicts: list[str]
    doubts: list[str]


def _source_codes(term: Term, ranked: Ranked, entry: Entry) -> list[str]:
    """The non-standard concepts that led here: by the code itself, or else by the name that fitted best."""
    plain = "".join(words(term.code.replace(".", "")))
    by_code = [
        code for code, _ in entry.sources if not code.isdigit() and "".join(words(code.replace(".", ""))) == plain
    ]
    return by_code or sorted(code for code, name in entry.sources if name == ranked.matched != entry.name)[:5]


def review_firsts(terms: Sequence[Term], found: Sequence[Ranked], scope: Scope) -> list[First]:
    concepts = entries.by_keys({ranked.keys[0] for ranked in found if ranked.keys})
    leading = [concepts.get(ranked.keys[0]) if ranked.keys else None for ranked in found]
    sources = [
        [(entry.key, code) for code in _source_codes(term, ranked, entry)] if entry else []
        for term, ranked, entry in zip(terms, found, leading, strict=True)
    ]
    by_source = entries.mappings_of_sources({pair for pairs in sources for pair in pairs})
    firsts = []
    for term, ranked, entry, pairs in zip(terms, found, leading, sources, strict=True):
        if entry is None:
            firsts.append(First((), [], []))
            continue
        options = [tuple(by_source[pair]) for pair in pairs if pair in by_source]
        mapping = ranked.reused or max(options, key=len, default=(Link(entry.key),))
        doubts = set(ranked.doubts)
        if len(mapping) > 1:
            doubts.discard("more_targets")
        if not ranked.reused and len(set(map(frozenset, options))) > 1:
            doubts.add("more_targets")
        problems = [conflict.id for conflict in conflicts.check(term, entry, scope.domains)]
        firsts.append(First(tuple(sorted(mapping, key=lambda link: link.key != entry.key)), problems, sorted(doubts)))
    return firsts
