"""Proposes "History of event" with the disease as its value, which is how OMOP records a past or family history."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from mapper.vocabulary import entries
from ml.api import Ranked, Scope
from ml.knowledge import context
from ml.types import MAPS_TO_VALUE, Entry, Link, Term

# The disease is looked for among this many candidates.
DEPTH = 10
# A concept that states both the history and the disease stays first from this confidence.
CONVINCING = 0.5


def propose(terms: Sequence[Term], found: Sequence[Ranked], scope: Scope, version: str) -> list[Ranked]:
    """`found` with the history concept in front, for the terms that need one. `version` identifies the release."""
    proposed = list(found)
    for at, (term, ranked) in enumerate(zip(terms, found, strict=True)):
        # A person's decision on the same name, passed on whole, is better than any rule.
        if (kind := context.history_of(term)) and ranked.keys and not ranked.reused:
            allowed = (
                c for c in _carriers(kind, version) if not scope.vocabularies or c.vocabulary in scope.vocabularies
            )
            if carrier := next(allowed, None):
                proposed[at] = _with_carrier(term, ranked, carrier, entries.by_keys(ranked.keys[:DEPTH]))
    return proposed


@lru_cache(maxsize=8)
def _carriers(kind: str, version: str) -> list[Entry]:
    names = context.CARRIERS[kind]
    return sorted(entries.by_names("Observation", names), key=lambda entry: names.index(entry.name))


def _with_carrier(term: Term, ranked: Ranked, carrier: Entry, concepts: Mapping[int, Entry]) -> Ranked:
    leading = [concepts[key] for key in ranked.keys if key in concepts]
    value = next(
        (e for e in leading if context.history_of(term) in context.lost(term, e) and not context.of(e.name)), None
    )
    if value is None:
        return ranked
    first = leading[0]
    # A history concept that was found by the name of a source, such as an ICD code, brings its own value.
    lacks_value = first == carrier and ranked.matched == carrier.name
    if not context.lost(term, first) and not lacks_value and ranked.confidences[0] >= CONVINCING:
        return ranked
    rest = [at for at, key in enumerate(ranked.keys) if key != carrier.key][: len(ranked.keys) - 1]
    return ranked._replace(
        keys=[carrier.key, *(ranked.keys[at] for at in rest)],
        scores=[ranked.scores[0], *(ranked.scores[at] for at in rest)],
        confidences=[min(ranked.confidences[0], CONVINCING), *(min(ranked.confidences[at], CONVINCING) for at in rest)],
        matched=carrier.name,
        reused=(Link(carrier.key), Link(value.key, MAPS_TO_VALUE)),
        doubts=(),
    )
