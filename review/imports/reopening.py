"""A decision is about a code's name, unit and specimen. It is reopened when they change, and returns when they do."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import F, QuerySet

from mapper.codelists.changes import DECISIVE
from mapper.codelists.keys import meaning
from mapper.codelists.models import CodeList, PendingChange
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.models import Batch, CodeState, Status

_NOTHING_TO_REOPEN = (Status.NOT_REVIEWED, Status.FLAGGED, Status.REOPENED, Status.ARCHIVED)


def answered(code_ids: Iterable[int]) -> QuerySet[CodeState]:
    """Those of these codes that have an answer to reopen."""
    return CodeState.objects.filter(pk__in=code_ids).exclude(status__in=_NOTHING_TO_REOPEN)


def returning(changed: Mapping[int, Mapping[str, Any]]) -> list[CodeState]:
    """The reopened codes that, with these new values, say again what their decision was about."""
    reworded = [pk for pk, values in changed.items() if not values.keys().isdisjoint(DECISIVE)]
    reopened = CodeState.objects.filter(pk__in=reworded, status=Status.REOPENED, last__batch__kind=Batch.Kind.UPLOAD)
    found = []
    for state in reopened.select_related("code", "last__batch", "decision"):
        was, now = _decided_about(state), vars(state.code) | dict(changed[state.pk])
        if was and all(meaning(column, now[column]) == meaning(column, text) for column, text in was.items()):
            found.append(state)
    return found


def _decided_about(state: CodeState) -> dict[str, str]:
    """The texts that the decision was about. A reopening by version 0.2.0 lacks them, so the decision's are used."""
    if state.last and state.last.seen.get("was"):
        return dict(state.last.seen["was"])
    seen = state.decision.seen if state.decision and state.decision != state.last else {}
    return {column: seen[column] for column in DECISIVE if column in seen}


def follow(code_list: CodeList, changes: list[PendingChange]) -> None:
    """Reopen decisions and give them back, for changes that have just been written."""
    back = returning({change.code_id: change.values for change in changes})
    _reopen(code_list, {change.code_id: change for change in changes if change.reopen})
    _take_back_last_rows(back)


def withdraw_auto_accepts(code_ids: Iterable[int], since: Batch) -> None:
    """Take back what the machine accepted for these codes after the batch. Nobody needs to confirm that again."""
    accepted = CodeState.objects.filter(pk__in=code_ids, last=F("decision"), last__batch__kind=Batch.Kind.AUTO_ACCEPT)
    _take_back_last_rows(accepted.filter(last__decided_at__gte=since.created_at).select_related("last__batch"))


def _take_back_last_rows(states: Iterable[CodeState]) -> None:
    by_batch = defaultdict(list)
    for state in states:
        if state.last and state.last.batch:
            by_batch[state.last.batch].append(state.pk)
    for batch, code_ids in by_batch.items():
        services.answers_undo(batch, among=code_ids)


def _reopen(code_list: CodeList, changes: dict[int, PendingChange]) -> None:
    """Reopen the codes. They keep their old targets and comment, so that a reviewer can confirm them."""
    rows = []
    for state in answered(list(changes)).prefetch_related("decision__targets"):
        old, change = Answer.of(state.decision) if state.decision else Answer(Status.NOT_REVIEWED), changes[state.pk]
        answer = Answer(Status.REOPENED, old.targets, comment=f"{change.reopen} {old.comment}".strip())
        rows.append(Recorded(state.pk, answer, machine=True, settled=False, seen={"was": change.was}))
    if rows:
        batch = Batch.objects.filter(code_list=code_list, kind=Batch.Kind.UPLOAD).latest("pk")
        services.record_many(batch=batch, rows=rows, counted=False)
