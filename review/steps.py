"""The one way a code's state changes: a history row is added, and the state moves to a new position."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from django.db import connection, transaction
from django.db.models import Count, Model
from django.utils import timezone

from review import ledger as totals
from review.answers import TargetSpec
from review.models.decisions import FINAL, CodeState, Decision, Ledger, Status, Target
from review.signals import decided

T = TypeVar("T")

# Codes to a transaction. Reviewers' saves wait for at most one such chunk.
CHUNK = 500
# Stands in a Position for the history row that is about to be added.
THIS = 0
_UNTOUCHED = (Status.NOT_REVIEWED, Status.AUTO_ACCEPTED)


class Position(NamedTuple):
    """The part of a CodeState that a step changes and an undo restores."""

    status: str = Status.NOT_REVIEWED.value
    decision_id: int | None = None
    proposal_id: int | None = None
    rival_id: int | None = None
    settled: bool = False
    check_sample: bool = False
    last_id: int | None = THIS

    @classmethod
    def of(cls, state: CodeState) -> "Position":
        return cls(*(getattr(state, field) for field in cls._fields))


@dataclass
class Step:
    state: CodeState
    row: Decision
    to: Position
    targets: Sequence[TargetSpec] = ()
    raises_version: bool = True
    # For an undo: the row that it takes back.
    undone: Decision | None = None


def chunks(items: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def update_rows(model: type[Model], fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Set plain columns from (value, ..., pk) rows. `bulk_update` builds a CASE per cell and is far slower."""
    quote = connection.ops.quote_name
    assignments = ", ".join(f"{quote(field)} = %s" for field in fields)
    key = quote(str(model._meta.pk.column))
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE {key} = %s", list(rows))


def take(ledger: Ledger, steps: Sequence[Step]) -> None:
    """Store steps, at most one to a code, for states that were read while holding this ledger."""
    if not steps:
        return
    befores = [Position.of(step.state) for step in steps]
    for step, before in zip(steps, befores, strict=True):
        step.row.code_id, step.row.before = step.state.pk, list(before)
    Decision.objects.bulk_create(step.row for step in steps)
    Target.objects.bulk_create(
        Target(decision_id=step.row.pk, **target._asdict()) for step in steps for target in step.targets
    )

    for step in steps:
        totals.enter(ledger, step.state, -1)
        for field, value in step.to._asdict().items():
            setattr(step.state, field, step.row.pk if field.endswith("_id") and value == THIS else value)
        step.state.version += step.raises_version
        totals.enter(ledger, step.state, 1)
        _count_work(ledger, step.undone or step.row, -1 if step.undone else 1)
    update_rows(
        CodeState, (*Position._fields, "version"), ((*Position.of(s.state), s.state.version, s.state.pk) for s in steps)
    )

    moves = [(before, Position.of(step.state)) for before, step in zip(befores, steps, strict=True)]
    _count_approvals(ledger, [before for before, _ in moves], -1)
    _count_approvals(ledger, [after for _, after in moves], 1)
    ledger.revision += any(Status.APPROVED in (before.status, after.status) for before, after in moves)
    ledger.save()

    code_ids = [
        step.state.pk
        for step, before in zip(steps, befores, strict=True)
        if before.status not in _UNTOUCHED or step.to.status not in _UNTOUCHED
    ]
    if code_ids:
        send = partial(decided.send_robust, CodeState, code_list_id=ledger.code_list_id, code_ids=code_ids)
        transaction.on_commit(send)


def _count_work(ledger: Ledger, row: Decision, sign: int) -> None:
    if row.machine or row.status not in FINAL:
        return
    totals.count(ledger, "days", timezone.localdate(row.decided_at).isoformat(), sign)
    totals.count(ledger, "authors", row.author_name, sign)
    if row.compared_with and row.author_id:
        pair = " ".join(map(str, sorted((row.compared_with, row.author_id))))
        totals.count(ledger, "compared", pair, sign)
        totals.count(ledger, "agreed", pair, sign * row.agreed)


def _count_approvals(ledger: Ledger, positions: Sequence[Position], sign: int) -> None:
    ids = [position.decision_id for position in positions if position.status == Status.APPROVED]
    approvals = Decision.objects.filter(pk__in=ids).annotate(size=Count("targets"))
    for _, equivalence, size in approvals.values_list("pk", "equivalence", "size"):
        totals.count(ledger, "equivalences", equivalence, sign)
        totals.count(ledger, "sizes", str(size), sign)
