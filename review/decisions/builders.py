"""Turning answers into history rows and steps, for `review.decisions.services` to store."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from django.utils import timezone

from mapper.accounts.models import User
from mapper.codelists.models import CodeList, SourceCode
from mapper.errors import UserError
from mapper.ranking.models import Candidates
from mapper.vocabulary import lookup
from review.decisions import answers, policy, visibility
from review.decisions.answers import Answer
from review.decisions.targets import LiveTargets, TargetSpec
from review.decisions.transitions import THIS, Position, Transition
from review.models.decisions import FINAL, Batch, CodeState, Decision, Status, TargetRole

MACHINE_NAME = "<auto>"
# The statuses that `as_shown` passes over, without a target to add and with one.
NOT_APPROVED_AS_SHOWN = (Status.DISPUTED, *FINAL)
NOT_EXTENDED = (Status.DISPUTED, Status.NO_MATCH, Status.NOT_CLINICAL)


@dataclass(frozen=True)
class Recorded:
    """An answer that does not go through the list's policy: imported, the machine's, or a reopening."""

    code_id: int
    answer: Answer
    author_name: str = ""
    decided_at: datetime | None = None
    machine: bool = False
    # By default, a person's final answer is settled. Pass False where a target is not valid.
    settled: bool | None = None
    # The row is skipped unless the code still has this version. None writes over anything.
    version: int | None = None
    # Added to the copy of what was on screen.
    seen: dict[str, Any] = field(default_factory=dict)


def release_label() -> str:
    release = lookup.live_release()
    return release.label if release else ""


def on_screen(ids: Sequence[int]) -> dict[int, dict[str, Any]]:
    ranked = (f"candidates__{name}" for name in ("firsts", "confidence", "mapping", "conflicts", "doubts"))
    columns = SourceCode.objects.filter(pk__in=ids).values_list("pk", "name", "unit", "specimen", *ranked)
    return {
        pk: {
            "name": name,
            "unit": unit,
            "specimen": specimen,
            "firsts": firsts or {},
            "confidence": confidence,
            "mapping": mapping or [],
            "blocked": bool(conflicts or doubts),
        }
        for pk, name, unit, specimen, firsts, confidence, mapping, conflicts, doubts in columns
    }


def person_row(user: User, seen: dict[str, Any], release: str, **fields: Any) -> Decision:
    return Decision(author_id=user.pk, author_name=user.get_username(), seen=seen, vocabulary_release=release, **fields)


def answer_step(code_list: CodeList, state: CodeState, user: User, answer: Answer, row: Decision) -> Transition:
    answer, to, compared, row.agreed = policy.outcome(code_list.policy, state, user, answer)
    row.status, row.equivalence, row.comment = answer.status, answer.equivalence, answer.comment
    row.proposal = THIS in (to.proposal_id, to.rival_id)
    row.compared_with = compared.author_id if compared else None
    return Transition(state, row, to, answer.targets)


def as_shown(
    code_list: CodeList, user: User, states: list[CodeState], adding: TargetSpec | None = None
) -> dict[int, Answer]:
    """The answer that each code shows this person, with one more target if `adding`. Only valid answers are there."""
    firsts = dict(Candidates.objects.filter(pk__in=[state.pk for state in states]).values_list("pk", "mapping"))
    concepts = lookup.by_keys({key for mapping in firsts.values() for key, _ in mapping})
    offered = {}
    for shown in visibility.show(code_list, user, states):
        mapping = firsts.get(shown.code.pk, [])
        current = Answer.of(shown.answer) if shown.answer else None
        if shown.status in (NOT_EXTENDED if adding else NOT_APPROVED_AS_SHOWN):
            continue
        if adding and shown.status == Status.FLAGGED and current is None:
            continue  # A colleague's flag, hidden by blind review.
        if current and current.status in FINAL:
            answer = current
        elif current and current.targets:
            answer = replace(current, status=Status.APPROVED)
        elif mapping and all(key in concepts for key, _ in mapping):
            answer = Answer(Status.APPROVED, tuple(TargetSpec.of(concepts[key], role) for key, role in mapping))
        else:
            continue
        if adding is None:
            offered[shown.code.pk] = answer
        elif current and current.status == Status.FLAGGED:
            # A flag stays a flag, and never claims a candidate.
            offered[shown.code.pk] = _extended(current, adding)
        elif answer.status == Status.APPROVED and (answer is not current or adding.identity not in answer.mapping):
            offered[shown.code.pk] = _extended(answer, adding)
    live = LiveTargets(target for answer in offered.values() for target in answer.targets)
    approvals = {}
    for pk, answer in offered.items():
        try:
            approvals[pk] = answers.checked(answer, live)
        except UserError:
            continue
    return approvals


def _extended(answer: Answer, target: TargetSpec) -> Answer:
    """An equivalence was stated for the events as they were, so another event ends it."""
    equivalence = "" if target.role == TargetRole.MAPS_TO else answer.equivalence
    return replace(answer, targets=(*answer.targets, target), equivalence=equivalence)


def recorded_row(batch: Batch, recorded: Recorded, seen: dict[str, Any], release: str) -> Decision:
    answer = recorded.answer
    return Decision(
        status=answer.status,
        equivalence=answer.equivalence,
        comment=answer.comment,
        machine=recorded.machine,
        author_name=recorded.author_name or (MACHINE_NAME if recorded.machine else ""),
        decided_at=recorded.decided_at or timezone.now(),
        vocabulary_release=release,
        batch_id=batch.pk,
        seen=seen | recorded.seen,
    )


def recorded_position(recorded: Recorded) -> Position:
    status = recorded.answer.status
    settled = status in FINAL and not recorded.machine if recorded.settled is None else recorded.settled
    return Position(status, THIS, settled=settled)
