"""An answer that edits the one on screen keeps whatever it does not change."""

from collections.abc import Iterable
from dataclasses import replace

from mapper.accounts.models import User
from mapper.vocabulary import lookup
from review.decisions.answers import MAX_COMMENT, Answer, credited
from review.decisions.targets import LiveTargets, TargetSpec
from review.models.decisions import Decision, Status, TargetRole


def completed(answer: Answer, current: Decision | None, *, retired: bool = False) -> Answer:
    """The answer, with what it leaves out taken from the current one. `retired` says that a target is no longer valid.

    An answer that has nothing in common with the current one replaces it, because the old comment and equivalence
    were about another concept.
    """
    if current is None:
        return answer
    old = Answer.of(current)
    if answer.status == Status.FLAGGED and not answer.targets:
        answer = replace(answer, targets=old.targets)
    if answer.targets and old.targets:
        is_edit = bool(_events(answer) & _events(old)) or (retired and _has_successor(answer, old))
    else:
        is_edit = answer.status in (old.status, Status.FLAGGED) and answer.status != Status.NOT_REVIEWED
    if not is_edit:
        return answer
    kept = {
        name: getattr(old, name)
        for name in (("comment", "equivalence") if old.targets else ("comment",))
        if not getattr(answer, name) and name not in answer.erased
    }
    return replace(answer, targets=_with_origins(answer.targets, old.targets), **kept)


def with_comment_of(answer: Answer, colleague: Decision) -> Answer:
    """The answer, with the comment of the colleague's answer that it confirms as well as its own."""
    if not colleague.comment or same_text(answer.comment, colleague.comment) or not answer.comment:
        return replace(answer, comment=colleague.comment or answer.comment)
    both = f"{answer.comment}\n{credited(colleague.comment, writer_of(colleague))}"
    return replace(answer, comment=both) if len(both) <= MAX_COMMENT else answer


def comment_by(comment: str, user: User, sources: Iterable[Decision | None]) -> str:
    """The name of the colleague from whose answer this comment was carried over, if it was."""
    writers = [writer_of(row) for row in sources if row and comment and same_text(comment, row.comment)]
    return "" if not writers or user.get_username() in writers else writers[0]


def writer_of(row: Decision) -> str:
    return row.comment_by or row.author_name


def same_text(one: str, other: str) -> bool:
    """A browser may change the line ends of a comment that it sends back."""
    return one.split() == other.split()


def _events(answer: Answer) -> set[tuple[str, str, str]]:
    return {target.identity for target in answer.targets if target.role == TargetRole.MAPS_TO}


def _has_successor(answer: Answer, old: Answer) -> bool:
    live = LiveTargets((*answer.targets, *old.targets))
    retired, chosen = (
        {concept.key for concept in map(live.concept, each.targets) if concept} for each in (old, answer)
    )
    return any(heir.concept.key in chosen for heirs in lookup.successors(retired).values() for heir in heirs)


def _with_origins(targets: tuple[TargetSpec, ...], old: tuple[TargetSpec, ...]) -> tuple[TargetSpec, ...]:
    """A target that stays keeps the record of who added it."""
    earlier = {target.identity: target for target in old}
    pairs = ((target, earlier.get(target.identity, target)) for target in targets)
    return tuple(target._replace(created_by=first.created_by, created_at=first.created_at) for target, first in pairs)
