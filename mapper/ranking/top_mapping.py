"""Looks at each first candidate as a whole mapping: its other targets, and what speaks against it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mapper.vocabulary import entries
from ml.api import Ranked, Scope
from ml.knowledge import conflicts, context
from ml.text import words
from ml.types import Entry, Link, Term


class TopMapping(NamedTuple):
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


def top_mappings(terms: Sequence[Term], found: Sequence[Ranked], scope: Scope) -> list[TopMapping]:
    concepts = entries.by_keys({ranked.keys[0] for ranked in found if ranked.keys})
    leading = [concepts.get(ranked.keys[0]) if ranked.keys else None for ranked in found]
    sources = [
        [(entry.key, code) for code in _source_codes(term, ranked, entry)] if entry else []
        for term, ranked, entry in zip(terms, found, leading, strict=True)
    ]
    by_source = entries.mappings_of_sources({pair for pairs in sources for pair in pairs})
    offers = [
        _offer(ranked, [tuple(by_source[pair]) for pair in pairs if pair in by_source])
        for ranked, pairs in zip(found, sources, strict=True)
    ]
    concepts |= entries.by_keys({link.key for mapping, _ in offers for link in mapping} - concepts.keys())
    return [
        TopMapping(
            mapping, _conflicts(term, mapping, concepts, scope), doubts + ["context"] * context.qualifies(term, entry)
        )
        if entry
        else TopMapping((), [], [])
        for term, entry, (mapping, doubts) in zip(terms, leading, offers, strict=True)
    ]


def _offer(ranked: Ranked, by_source: Sequence[tuple[Link, ...]]) -> tuple[tuple[Link, ...], list[str]]:
    """The mapping, with the first candidate in front, and the doubts about it."""
    if not ranked.keys:
        return (), []
    mapping = ranked.reused or max(by_source, key=len, default=(Link(ranked.keys[0]),))
    doubts = set(ranked.doubts)
    if len(mapping) > 1:
        doubts.discard("more_targets")
    elif ranked.together:
        mapping = ranked.together
    if not ranked.reused and len(set(map(frozenset, by_source))) > 1:
        doubts.add("more_targets")
    return tuple(sorted(mapping, key=lambda link: link.key != ranked.keys[0])), sorted(doubts)


def _conflicts(term: Term, mapping: Sequence[Link], concepts: Mapping[int, Entry], scope: Scope) -> list[str]:
    failed = (
        conflict.id
        for key, role in mapping
        if key in concepts
        for conflict in conflicts.check(term, concepts[key], scope.domains, role)
    )
    return list(dict.fromkeys(failed))
