"""Earlier answers that the review screen needs: the comment and equivalence to keep, and what `U` can undo."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Exists, Min, OuterRef
from django.utils import timezone

from mapper.accounts.models import User
from mapper.codelists.models import CodeList, SourceCode
from review.decisions.answers import Answer
from review.decisions.transitions import Position
from review.decisions.visibility import Shown
from review.models import Batch, Decision, Status

# A stray key must not undo last month's work, so `U` reaches back only this far on a page that has just been opened.
UNDO_WITHIN = timedelta(hours=24)
UNDO_DEPTH = 20


class Details(NamedTuple):
    comment: str = ""
    equivalence: str = ""


class OwnAnswer(NamedTuple):
    at: datetime
    code: SourceCode
    # The version to undo. It is 0, which the server refuses, if something else has followed the answer.
    version: int = 0
    # Set if the answer went to several codes of this one's name.
    batch_id: int | None = None


def details(shown: Shown, user: User) -> Details:
    """The comment and equivalence of the answer that a flag, an upload or a retired target has put in question."""
    current = answer = shown.answer
    if current is None or shown.status == Status.NOT_REVIEWED:
        return Details()
    if current.proposal:
        # The second person's comment is their own, but they approve or change the first one's equivalence.
        return Details(current.comment if current.author_id == user.pk else "", current.equivalence)
    while answer and _questions_an_answer(answer):
        answer = Decision.objects.filter(pk=Position(*answer.before).decision_id or 0).first()
    if answer is None or (shown.blind and answer.author_id != user.pk):
        return Details(equivalence=current.equivalence)
    same = Answer.of(answer).mapping == Answer.of(current).mapping
    return Details(answer.comment, current.equivalence or (answer.equivalence if same else ""))


def _questions_an_answer(row: Decision) -> bool:
    return row.status == Status.FLAGGED or (row.machine and row.status in (Status.REOPENED, Status.INVALID_TARGET))


def own_answers(lists: Iterable[CodeList], user: User) -> list[OwnAnswer]:
    """The person's latest answers, single or passed on to codes of one name, that are not undone. Oldest first."""
    since = timezone.now() - UNDO_WITHIN
    undone = Decision.objects.filter(code=OuterRef("code"), undoes=OuterRef("pk"))
    single = Decision.objects.filter(~Exists(undone), author=user, batch=None, undoes=None, decided_at__gte=since)
    answers = [
        OwnAnswer(row.decided_at, row.code, row.code.state.version if row.code.state.last_id == row.pk else 0)
        for row in single.filter(code__code_list__in=lists).select_related("code__state").order_by("-pk")[:UNDO_DEPTH]
    ]
    batches = Batch.objects.filter(
        code_list__in=lists, author=user, same_name=True, undo_started_at=None, created_at__gte=since
    )
    firsts = Decision.objects.filter(batch__in=batches).values("batch").annotate(first=Min("pk")).values("first")
    passed_on = Decision.objects.filter(pk__in=firsts).select_related("code").order_by("-pk")[:UNDO_DEPTH]
    answers += [OwnAnswer(row.decided_at, row.code, batch_id=row.batch_id) for row in passed_on]
    return sorted(answers, key=lambda answer: answer.at)[-UNDO_DEPTH:]
