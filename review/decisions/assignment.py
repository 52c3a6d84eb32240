"""Giving codes to reviewers, and taking that back. Callers check the role first."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from mapper import bulk
from mapper.accounts.models import User
from mapper.bulk import chunks
from mapper.codelists import roles
from mapper.codelists.models import CodeList, Role
from mapper.errors import UserError
from mapper.progress import Progress, silent
from review.decisions import counters, transitions
from review.models.decisions import Assignment, Batch, CodeState


def reviewers_of(code_list: CodeList) -> QuerySet[User]:
    members = roles.members_of(code_list, Role.REVIEWER)
    return User.objects.filter(Q(pk__in=members) | Q(is_superuser=True), is_active=True).order_by("username")


def note(code_list: CodeList, user_ids: Sequence[int]) -> str:
    """What an assignment to these people is called. They must all be reviewers of the list."""
    people = User.objects.in_bulk(user_ids)
    if strangers := set(people.values()) - set(reviewers_of(code_list)):
        raise UserError(f"{strangers.pop()} is not a reviewer of this list.")
    return f"Assigned to {', '.join(str(people[pk]) for pk in user_ids)}" if user_ids else "Unassigned"


def deal(batch: Batch, code_ids: list[int], user_ids: Sequence[int], first_turn: int = 0) -> int:
    """Give the codes to each of the people in turn, or to nobody, while holding the list's lock.

    Returns how many changed hands.
    """
    before = _assignees(code_ids)
    turns = [(turn, pk) for turn, pk in enumerate(code_ids, first_turn) if pk in before]
    after = {pk: user_ids[turn % len(user_ids)] if user_ids else None for turn, pk in turns}
    rows = [{"batch_id": batch.pk, "code_id": pk, "before": before[pk], "after": after[pk]} for pk in after]
    bulk.insert(Assignment, rows).execute()
    _store(after)
    return sum(before[pk] != after[pk] for pk in after)


def undo(batch: Batch, user: User | None = None, progress: Progress = silent) -> int:
    """Return codes to whoever had them, or to nobody if that person no longer reviews. Returns how many went back.

    A code that was assigned again since stays as it is. The later assignment inherits this one's `before`, so undoing
    it too never brings this one back.
    """
    reviewers, undone = set(reviewers_of(batch.code_list).values_list("pk", flat=True)), 0
    for chunk in chunks(list(batch.assignments.values_list("code_id", flat=True))):
        progress(undone, batch.size, "Taking assignments back")
        with counters.locked(batch.code_list_id, in_turn=True):
            rows = list(Assignment.objects.filter(code_id__in=chunk).order_by("-pk"))
            own = {row.code_id: row for row in rows if row.batch_id == batch.pk}
            following = {row.code_id: row for row in rows if row.code_id in own and row.pk > own[row.code_id].pk}
            inherited = {
                row.pk: {"before": own[pk].before} for pk, row in following.items() if row.before == own[pk].after
            }
            for statement in bulk.update(Assignment, inherited):
                statement.execute()
            now = _assignees(chunk)
            standing = [row for pk, row in own.items() if pk not in following and now[pk] == row.after]
            _store({row.code_id: row.before if row.before in reviewers else None for row in standing})
            Assignment.objects.filter(pk__in=[row.pk for row in own.values()]).delete()
            returned = sum(row.before != row.after for row in standing)
            # An import's count is of its answers, so its assignments are not added.
            if batch.kind == Batch.Kind.ASSIGN:
                batch.count_taken_back(returned)
        undone += returned
    return undone


def _assignees(code_ids: list[int]) -> dict[int, int | None]:
    return dict(CodeState.objects.filter(pk__in=code_ids).values_list("pk", "assignee_id"))


def _store(assignees: dict[int, int | None]) -> None:
    transitions.store((CodeState(code_id=pk, assignee_id=user_id) for pk, user_id in assignees.items()), "assignee_id")
