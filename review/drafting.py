"""Turning answers into history rows and steps, for `review.decisions` to store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from mapper.accounts.models import User
from mapper.codelists.models import CodeList, SourceCode
from mapper.errors import UserError
from mapper.ranking.models import Candidates
from mapper.vocabulary import lookup
from review import answers, policy, visibility
from review.answers import Answer, TargetSpec
from review.models.decisions import FINAL, Batch, CodeState, Decision, Status
from review.steps import THIS, Position, Step

MACHINE_NAME = "<auto>"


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


def answer_step(code_list: CodeList, state: CodeState, user: User, answer: Answer, row: Decision) -> Step:
    answer, to, compared, row.agreed = policy.outcome(code_list.policy, state, user, answer)
    row.status, row.equivalence, row.comment = answer.status, answer.equivalence, answer.comment
    row.proposal = THIS in (to.proposal_id, to.rival_id)
    row.compared_with = compared.author_id if compared else None
    return Step(state, row, to, answer.targets)


def approvals_as_shown(code_list: CodeList, user: User, states: list[CodeState]) -> dict[int, Answer]:
    firsts = dict(Candidates.objects.filter(pk__in=[state.pk for state in states]).values_list("pk", "mapping"))
    concepts = lookup.by_keys({key for mapping in firsts.values() for key, _ in mapping})
    offered = {}
    for shown in visibility.show(code_list, user, states):
        mapping = firsts.get(shown.code.pk, [])
        current = Answer.of(shown.answer) if shown.answer else None
        if shown.status in (Status.DISPUTED, *FINAL):
            continue
        if current and current.status in FINAL:
            offered[shown.code.pk] = current
        elif current and current.targets:
            offered[shown.code.pk] = Answer(Status.APPROVED, current.targets, current.equivalence, current.comment)
        elif all(key in concepts for key, _ in mapping):
            offered[shown.code.pk] = Answer(Status.APPROVED, tuple(TargetSpec.of(concepts[k], r) for k, r in mapping))
    live = answers.live_concepts({target for answer in offered.values() for target in answer.targets})
    approvals = {}
    for pk, answer in offered.items():
        try:
            approvals[pk] = answers.checked(answer, live)
        except UserError:
            continue
    return approvals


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
