"""What a list's review policy makes of one person's answer."""

from dataclasses import replace
from typing import NamedTuple

from mapper.accounts.models import User
from mapper.codelists.models import Policy
from mapper.errors import UserError
from review.decisions.answers import Answer
from review.decisions.transitions import THIS, Position
from review.models.decisions import FINAL, CodeState, Decision, Status


class NeedsThirdPerson(UserError):
    def __init__(self) -> None:
        super().__init__("You gave one of the two answers, so a third person must reconcile this code.")


class Archived(UserError):
    def __init__(self) -> None:
        super().__init__("This code is archived. A list admin can bring it back.")


class Outcome(NamedTuple):
    answer: Answer
    to: Position
    # The colleague's answer that this one was compared with.
    compared: Decision | None = None
    agreed: bool = False


def pending(state: CodeState) -> list[Decision]:
    """The answers that have not become a decision, oldest first."""
    return [answer for answer in (state.proposal, state.rival) if answer is not None]


def may_reconcile(state: CodeState, user: User) -> bool:
    return state.rival is not None and all(answer.author_id != user.pk for answer in pending(state))


def outcome(policy: str, state: CodeState, user: User, answer: Answer) -> Outcome:
    if state.status == Status.ARCHIVED:
        raise Archived
    if policy == Policy.DUAL and state.rival is not None and not may_reconcile(state, user):
        raise NeedsThirdPerson
    if answer.status == Status.FLAGGED:
        # A flag asks for another look, and keeps the answers that are waiting.
        return Outcome(answer, Position(answer.status, THIS, state.proposal_id, state.rival_id))
    if answer.status not in FINAL:
        return Outcome(answer, Position(answer.status))

    decided = Position(answer.status, THIS, settled=True)
    if policy == Policy.SINGLE or may_reconcile(state, user):
        return Outcome(answer, decided)
    proposed = Position(Status.PROPOSED, proposal_id=THIS, check_sample=state.check_sample)
    first = next((other for other in pending(state) if other.author_id != user.pk), None)
    if first is None:
        return Outcome(answer, proposed)
    if answer.agrees_with(Answer.of(first)):
        joint = replace(
            answer, equivalence=answer.equivalence or first.equivalence, comment=answer.comment or first.comment
        )
        return Outcome(joint, decided, first, agreed=True)
    if policy == Policy.SECOND:
        return Outcome(answer, proposed, first)
    return Outcome(answer, Position(Status.DISPUTED, None, first.pk, THIS, check_sample=state.check_sample), first)
