"""What a list's review policy makes of one person's answer."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from django.db.models import Q

from mapper.accounts.models import User
from mapper.codelists.models import Policy
from mapper.errors import UserError
from review.decisions import edits
from review.decisions.answers import Answer
from review.decisions.transitions import THIS, Position
from review.models.decisions import FINAL, CodeState, Decision, Status


class Refused(UserError):
    """The code cannot take this person's answer. A bulk action passes over it, and gives the `reason`."""

    message: str
    reason: str

    def __init__(self) -> None:
        super().__init__(self.message)


class NeedsThirdPerson(Refused):
    message = "You gave one of the two answers, so a third person must reconcile this code."
    reason = "awaiting a third person"


class Archived(Refused):
    message = "This code is archived. A list admin can bring it back."
    reason = "archived"


class NotYoursToClear(Refused):
    message = "This list is mapped blind, so you can clear only your own answer, and you have none on this code."
    reason = "with only other people's blind answers"


class Ruling(NamedTuple):
    answer: Answer
    to: Position
    # The colleague's answer that this one was compared with.
    compared: Decision | None = None
    agreed: bool = False


def pending(state: CodeState) -> list[Decision]:
    """The answers that have not become a decision, oldest first."""
    return [answer for answer in (state.proposal, state.rival) if answer is not None]


def is_third_person(state: CodeState, user: User) -> bool:
    """The code has two different answers, and this person gave neither."""
    return state.rival is not None and all(answer.author_id != user.pk for answer in pending(state))


def undone_disputes(policy: str, states: Iterable[CodeState]) -> dict[int, set[int]]:
    """For each code with a waiting blind answer: the people who have disagreed on it, before an undo took that back."""
    ids = [state.pk for state in states if state.proposal_id and policy == Policy.DUAL]
    history = Decision.objects.filter(code_id__in=ids)
    undone = Q(pk__in=history.values("undoes")) | Q(batch__undo_started_at__isnull=False)
    second_answers = history.filter(undone, proposal=True, compared_with__isnull=False)
    people: dict[int, set[int]] = {}
    for pk, *pair in second_answers.values_list("code_id", "author_id", "compared_with"):
        people.setdefault(pk, set()).update(filter(None, pair))
    return people


def outcome(
    policy: str, state: CodeState, user: User, answer: Answer, current: Decision | None, disputants: Collection[int]
) -> Ruling | None:
    """Where the answer leads, or None if it would change nothing.

    `current` is the answer that this person sees on the code, and `disputants` come from `undone_disputes`.
    """
    if state.status == Status.ARCHIVED:
        raise Archived
    if policy == Policy.DUAL and state.rival is not None and not is_third_person(state, user):
        raise NeedsThirdPerson
    if answer.status == Status.FLAGGED:
        return _flag(state, answer, current)
    if answer.status not in FINAL:
        return _clear(policy, state, user, answer)

    decided = Position(answer.status, THIS, settled=True)
    if current and _confirms(policy, state, answer, current):
        # A new comment needs no second person, so the mapping stays in the exports.
        return None if edits.same_text(answer.comment, current.comment) else Ruling(answer, decided)
    if is_third_person(state, user):
        chosen = next((side for side in pending(state) if answer.agrees_with(Answer.of(side))), None)
        return Ruling(edits.with_comment_of(answer, chosen) if chosen else answer, decided)
    if policy == Policy.SINGLE:
        return Ruling(answer, decided)
    return _two_people(policy, state, user, answer, disputants)


def _confirms(policy: str, state: CodeState, answer: Answer, current: Decision) -> bool:
    """The code is settled on this very mapping. Under single review, a person may take over the machine's."""
    if not state.settled or (current.machine and policy == Policy.SINGLE):
        return False
    status = Status.APPROVED if state.status == Status.AUTO_ACCEPTED else state.status
    same_equivalence = answer.equivalence == current.equivalence or status != Status.APPROVED
    return answer.status == status and answer.mapping == Answer.of(current).mapping and same_equivalence


def _two_people(policy: str, state: CodeState, user: User, answer: Answer, disputants: Collection[int]) -> Ruling:
    proposed = Position(Status.PROPOSED, proposal_id=THIS, check_sample=state.check_sample)
    first = next((other for other in pending(state) if other.author_id != user.pk), None)
    if first is None:
        return Ruling(answer, proposed)
    disputed = Position(Status.DISPUTED, None, first.pk, THIS, check_sample=state.check_sample)
    if not answer.agrees_with(Answer.of(first)):
        return Ruling(answer, proposed if policy == Policy.SECOND else disputed, first)
    if disputants:
        # A dispute tells the mappers what the other answer is not, and shows both to everybody else. A later match is
        # therefore not blind: it still needs a third person, and a pair who disagreed are still counted as disagreeing.
        return Ruling(answer, disputed, first if {user.pk, first.author_id} <= {*disputants} else None)
    joint = edits.with_comment_of(replace(answer, equivalence=answer.equivalence or first.equivalence), first)
    return Ruling(joint, Position(answer.status, THIS, settled=True), first, agreed=True)


def _flag(state: CodeState, answer: Answer, current: Decision | None) -> Ruling | None:
    """A flag asks for another look. It keeps the answers that are waiting, and a dispute stays one."""
    if flag := _standing_flag(state):
        adds_nothing = answer.repeats(Answer.of(flag)) if flag == current else not (answer.comment or answer.targets)
        if adds_nothing:
            return None
    status = Status.DISPUTED if state.rival_id else Status.FLAGGED
    return Ruling(answer, Position(status, THIS, state.proposal_id, state.rival_id))


def _clear(policy: str, state: CodeState, user: User, answer: Answer) -> Ruling | None:
    """On a blind list, other people's waiting answers and flags stay."""
    if state.shown_status == Status.NOT_REVIEWED:
        return None
    flag = _standing_flag(state)
    waiting = [row for row in (flag, *pending(state)) if row] if policy == Policy.DUAL else []
    kept = [row for row in waiting if row.author_id not in (None, user.pk)]
    if not kept:
        return Ruling(answer, Position(Status.NOT_REVIEWED))
    if kept == waiting:
        raise NotYoursToClear
    if flag in kept:
        return Ruling(answer, Position(Status.FLAGGED, state.decision_id))
    status = Status.DISPUTED if state.rival_id else Status.PROPOSED
    return Ruling(answer, Position(status, None, state.proposal_id, state.rival_id))


def _standing_flag(state: CodeState) -> Decision | None:
    """The flag that stands on the code, if any. Under these two statuses, a decision can only be a flag."""
    return state.decision if state.status in (Status.FLAGGED, Status.DISPUTED) else None
