"""What one person may know of the answers on a code. Pages, history, evidence, exports and the API all ask here.

Two things are hidden. On a blind list, other people's answers and comments stay hidden until the code is
done, except from the third person who reconciles it. And an auto-accept that was drawn for checking looks undecided.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import F, Prefetch, Q, QuerySet

from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Policy, SourceCode
from review.decisions import policy
from review.decisions.counters import shown_status
from review.models.decisions import DONE, PENDING, CodeState, Decision, Status, Target


@dataclass(frozen=True)
class Shown:
    """A code as one person sees it. Decisions come with their targets loaded."""

    code: SourceCode
    status: str
    settled: bool
    version: int
    assignee: User | None
    confidence: float | None
    has_conflict: bool
    decision: Decision | None
    # The answers awaiting a second or third person that this person may see.
    proposals: tuple[Decision, ...]
    # Other people's answers and comments are hidden.
    blind: bool
    may_reconcile: bool
    may_undo: bool

    @property
    def status_label(self) -> str:
        return Status(self.status).label

    @property
    def answer(self) -> Decision | None:
        """What to show as the code's current mapping."""
        return self.decision or (self.proposals[-1] if self.proposals else None)


def is_secret(code_list: CodeList, shown: str) -> bool:
    """Whether the answers and comments on a code of this shown status are kept from the list at large."""
    return code_list.policy == Policy.DUAL and shown not in DONE


def in_the_open(code_list: CodeList) -> Q:
    """The states whose decision every member of the list may see."""
    return Q(shown=F("status")) & (Q(shown__in=DONE) if code_list.policy == Policy.DUAL else Q())


def revealed_by(code_list: CodeList, new_policy: str) -> int:
    """On how many codes a change to this policy would show an answer that is hidden now."""
    if code_list.policy != Policy.DUAL or new_policy == Policy.DUAL:
        return 0
    hidden = CodeState.objects.filter(code_list=code_list, shown__in=(*PENDING, Status.FLAGGED))
    return hidden.count()


def is_blind(code_list: CodeList, state: CodeState, user: User) -> bool:
    return is_secret(code_list, shown_status(state)) and not policy.may_reconcile(state, user)


def load_answers(states: list[CodeState]) -> None:
    """Attach each state's decision, proposals and last row, with targets, in two queries."""
    fields = ("decision", "proposal", "rival", "last")
    ids = {getattr(state, f"{field}_id") for state in states for field in fields} - {None}
    rows = with_targets(Decision.objects.filter(pk__in=ids)).in_bulk()
    for state in states:
        for field in fields:
            setattr(state, field, rows.get(getattr(state, f"{field}_id")))


def with_targets(decisions: QuerySet[Decision]) -> QuerySet[Decision]:
    return decisions.prefetch_related(Prefetch("targets", Target.objects.order_by("pk")))


def show(code_list: CodeList, user: User, states: Iterable[CodeState]) -> list[Shown]:
    """A page of states as this person may see them, in a fixed number of queries."""
    page = list(states)
    # Not `prefetch_related_objects`, whose query for a thousand codes is too deeply nested for SQLite.
    codes = SourceCode.objects.in_bulk([state.pk for state in page if not CodeState.code.is_cached(state)])
    people = User.objects.in_bulk({state.assignee_id for state in page} - {None})
    for state in page:
        state.code = codes.get(state.pk) or state.code
        state.assignee = people.get(state.assignee_id)
    load_answers(page)
    return [_shown(code_list, user, state) for state in page]


def _shown(code_list: CodeList, user: User, state: CodeState) -> Shown:
    status, blind = shown_status(state), is_blind(code_list, state, user)

    def visible(row: Decision | None) -> bool:
        return row is not None and status == state.status and (not blind or row.author_id == user.pk)

    return Shown(
        code=state.code,
        status=status,
        settled=state.settled,
        version=state.version,
        assignee=state.assignee,
        confidence=state.confidence,
        has_conflict=state.has_conflict,
        decision=state.decision if visible(state.decision) else None,
        proposals=tuple(row for row in policy.pending(state) if visible(row)),
        blind=blind,
        may_reconcile=policy.may_reconcile(state, user),
        may_undo=state.last is not None and state.last.author_id == user.pk and not state.last.machine,
    )
