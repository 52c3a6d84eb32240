"""Proposes several targets together for a name that joins two diagnoses or procedures that no one concept covers."""

import re
from collections.abc import Callable, Sequence

from ml.ensemble.scoring import Ranked
from ml.knowledge import context, statements
from ml.retrieval import clinical_parts
from ml.text import MAX_CHARACTERS, words
from ml.types import Link, Term

DOMAINS = ("Condition", "Procedure")
MOST_PARTS = 3
# These were chosen on the benchmark's condition and procedure sets. A name is split when its first candidate explains
# less than this share of it, and every part's own first candidate must have this confidence.
EXPLAINED, CONVINCING = 0.8, 0.6

_JOINER = re.compile(r"\s*[;+&/]\s*|,? (?:and|with|due to|secondary to|en|met|und|mit|et|avec|y|con|ja|och) ", re.I)
# "Or" offers a choice, and brackets explain, so neither adds a second event.
_UNSPLIT = re.compile(r"\bor\b|[(\[]", re.I)
_PREPOSITION = re.compile(r"(.*\b(?:of|on|in)) (.+)", re.I)


def _groups(text: str) -> set[str]:
    """The groups of a text's parts, if it says nothing else."""
    parts = clinical_parts.of(text)
    return {part.partition(":")[0] for part in parts.stated} if parts.is_plain else {"other"}


def split(name: str) -> list[str]:
    """Each part takes the words that they share: `Fracture of tibia and fibula` has `Fracture of fibula`."""
    parts = [part for part in _JOINER.split(name[:MAX_CHARACTERS]) if words(part)]
    if not 2 <= len(parts) <= MOST_PARTS or _UNSPLIT.search(name):
        return []
    head, tail = _PREPOSITION.fullmatch(parts[0]), _PREPOSITION.fullmatch(parts[-1])
    whole = []
    for part in parts:
        groups = _groups(part)
        if groups == {"site"}:
            whole.append(f"{head[1]} {part}" if head else f"{part} {parts[-1].split()[-1]}")
        elif tail and groups <= {"method", "modality", "lesion"} and part == parts[0]:
            whole.append(f"{part} {tail[1].split()[-1]} {tail[2]}")
        else:
            whole.append(part)
    return whole


def _parts(term: Term, ranked: Ranked) -> list[str]:
    if ranked.domain not in DOMAINS or ranked.reused or ranked.explains >= EXPLAINED:
        return []
    # A negation or a doubt may reach over several parts.
    return [] if context.of_term(term) or statements.of(term.name).denied else split(term.name)


def propose(
    terms: Sequence[Term], found: Sequence[Ranked], rank: Callable[[Sequence[Term]], list[Ranked]]
) -> list[Ranked]:
    """Where the first candidate is the answer to one part of a name, the other parts' answers go with it."""
    by_term = [_parts(term, ranked) for term, ranked in zip(terms, found, strict=True)]
    names = list(dict.fromkeys(part for parts in by_term for part in parts))
    answers = dict(zip(names, rank([Term(name) for name in names]), strict=True))
    return [_together(ranked, [answers[part] for part in parts]) for ranked, parts in zip(found, by_term, strict=True)]


def _together(ranked: Ranked, parts: Sequence[Ranked]) -> Ranked:
    if not all(part.domain == ranked.domain and part.confidences[0] >= CONVINCING for part in parts):
        return ranked
    keys = dict.fromkeys(part.keys[0] for part in parts)
    if len(keys) < 2 or ranked.keys[0] not in keys:
        return ranked
    return ranked._replace(together=tuple(map(Link, keys)), doubts=tuple({*ranked.doubts, "more_targets"}))
