"""The one way a code's state changes: a history row is added, and the state moves to a new position."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max

from mapper import bulk
from review.decisions import counters, signals
from review.decisions.targets import TargetSpec
from review.models.decisions import CodeState, Decision, Ledger, Status, Target

# Stands in a Position for the history row that is about to be added.
THIS = 0
_UNTOUCHED = (Status.NOT_REVIEWED, Status.AUTO_ACCEPTED)


class Position(NamedTuple):
    """The part of a CodeState that a transition changes and an undo restores."""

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
class Transition:
    state: CodeState
    row: Decision
    to: Position
    targets: Sequence[TargetSpec] = ()
    raises_version: bool = True
    # For an undo: the row that it takes back.
    undone: Decision | None = None


def store(states: Iterable[CodeState], *fields: str) -> None:
    for statement in bulk.update(CodeState, {s.pk: {field: getattr(s, field) for field in fields} for s in states}):
        statement.execute()


def mark_outdated(states: Sequence[CodeState]) -> None:
    """Have the confidence and conflict worked out again, because these codes may show another mapping."""
    for state in states:
        state.outdated = True
    CodeState.objects.filter(pk__in=[state.pk for state in states]).update(outdated=True)


def announce_settled(code_list_id: int) -> None:
    transaction.on_commit(partial(signals.settled.send_robust, CodeState, code_list_id=code_list_id))


def _insert(transitions: Sequence[Transition]) -> None:
    """Add the history rows and find their ids. The ledger is held, so each code's newest row is the one just added."""
    names = [field.attname for field in Decision._meta.concrete_fields if not field.primary_key]
    bulk.insert(Decision, [{name: getattr(each.row, name) for name in names} for each in transitions]).execute()
    added = Decision.objects.filter(code_id__in=[each.state.pk for each in transitions])
    ids = dict(added.values_list("code_id").annotate(Max("pk")))
    for each in transitions:
        each.row.pk = ids[each.state.pk]
    targets = [target.as_columns() | {"decision_id": each.row.pk} for each in transitions for target in each.targets]
    bulk.insert(Target, targets).execute()


def apply(ledger: Ledger, transitions: Sequence[Transition]) -> None:
    """Store transitions, at most one to a code, for states that were read while holding this ledger."""
    if not transitions:
        return
    befores = [Position.of(each.state) for each in transitions]
    for each, before in zip(transitions, befores, strict=True):
        each.row.code_id, each.row.before = each.state.pk, list(before)
    _insert(transitions)

    states = [each.state for each in transitions]
    with counters.changing(ledger, states):
        for each, before in zip(transitions, befores, strict=True):
            for field, value in each.to._asdict().items():
                setattr(each.state, field, each.row.pk if field.endswith("_id") and value == THIS else value)
            each.state.version += each.raises_version
            counters.count_answer(ledger, each.undone or each.row, -1 if each.undone else 1)
            ledger.revision += Status.APPROVED in (before.status, each.to.status)
    store(states, *Position._fields, "version")
    mark_outdated(states)
    if any(state.settled for state in states) or any(before.settled for before in befores):
        announce_settled(ledger.code_list_id)

    code_ids = [
        each.state.pk
        for each, before in zip(transitions, befores, strict=True)
        if before.status not in _UNTOUCHED or each.to.status not in _UNTOUCHED
    ]
    if code_ids:
        send = partial(signals.decided.send_robust, CodeState, code_list_id=ledger.code_list_id, code_ids=code_ids)
        transaction.on_commit(send)
