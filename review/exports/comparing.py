"""How the settled answers differ between two releases, or between a release and what is about to be frozen."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from review.exports import stored
from review.exports.stored import Settled
from review.models import FrozenRelease, Status

KINDS = ("added", "changed", "dropped")


class Difference(NamedTuple):
    kind: str
    code: str
    name: str
    frequency: int | None
    before: str
    after: str
    list_name: str


def compare(old: FrozenRelease, new: FrozenRelease) -> list[Difference]:
    return since(old, stored.answers(new))


def since(old: FrozenRelease, answers: Iterable[Settled]) -> list[Difference]:
    """How these answers differ from the release's, the most frequent code first."""
    before = {code.id: code for code in stored.answers(old)}
    changes = []
    for code in answers:
        was = before.get(code.id)
        if was is None or was.code != code.code:
            changes.append(_difference("added", code, "", _described(code)))
            continue
        del before[code.id]
        if _meaning(was) != _meaning(code):
            changes.append(_difference("changed", code, _described(was), _described(code)))
        elif labels := _changed_details(was, code):
            changes.append(_difference("changed", code, _described(was, labels), _described(code, labels)))
    changes += (_difference("dropped", was, _described(was), "") for was in before.values())
    return sorted(changes, key=lambda change: (-(change.frequency or 0), change.code, change.list_name))


def totals(changes: Sequence[Difference]) -> list[tuple[str, int, int]]:
    """Each kind of change, with its codes and its records."""
    codes, records = Counter(change.kind for change in changes), Counter[str]()
    for change in changes:
        records[change.kind] += change.frequency or 0
    return [(kind, codes[kind], records[kind]) for kind in KINDS]


def _meaning(code: Settled) -> object:
    return {(t.role, t.concept_id, t.vocabulary, t.code) for t in code.targets} or code.status


def _details(code: Settled) -> dict[str, object]:
    """What an ETL gets beside the targets' codes, by its label on the Compare page."""
    return {
        "equivalence": code.equivalence.lower(),
        "domain": ", ".join(target.domain for target in sorted(code.targets, key=lambda t: t.identity)),
        "name": code.name,
        "source vocabulary": code.source_vocabulary,
        "source concept": code.source_concept_id,
        "valid": code.periods,
    }


def _changed_details(was: Settled, code: Settled) -> list[str]:
    # An older release may have no source concept for any code. Listing them all would bury the real changes.
    if not (was.source_concept_id and code.source_concept_id):
        was = was._replace(source_concept_id=code.source_concept_id)
    before = _details(was)
    return [label for label, value in _details(code).items() if before[label] != value]


def _described(code: Settled, labels: Iterable[str] = ()) -> str:
    answer = "; ".join(map(str, code.targets)) or Status(code.status).label
    return answer + "".join(f" [{label}: {_details(code)[label] or 'none'}]" for label in labels)


def _difference(kind: str, code: Settled, before: str, after: str) -> Difference:
    return Difference(kind, code.code, code.name, code.frequency, before, after, code.list_name)
