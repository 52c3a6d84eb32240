"""An answer as plain data, and the rules that make one acceptable."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mapper.codelists.models import CodeList
from mapper.errors import UserError
from mapper.vocabulary.models import Concept
from review.decisions.targets import LiveTargets, TargetSpec
from review.models.decisions import FINAL, Decision, Equivalence, Status, TargetRole

MAX_COMMENT = 5_000
MAX_TARGETS = 50
ANSWERABLE = (*FINAL, Status.FLAGGED, Status.NOT_REVIEWED)
NOTHING_VALID = "with nothing valid to approve"


@dataclass(frozen=True)
class Answer:
    status: str
    targets: tuple[TargetSpec, ...] = ()
    equivalence: str = ""
    comment: str = ""
    # Which of "comment" and "equivalence" the person left empty on purpose. An edit keeps the old value of the others.
    erased: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, decision: Decision) -> "Answer":
        targets = tuple(TargetSpec.copy_of(target) for target in decision.targets.all())
        return cls(decision.status, targets, decision.equivalence, decision.comment)

    @property
    def mapping(self) -> frozenset[tuple[str, str, str]]:
        return frozenset(target.identity for target in self.targets)

    def agrees_with(self, other: "Answer") -> bool:
        """The same status and whole set of targets, and no contradiction where both state an equivalence."""
        stated = {self.equivalence, other.equivalence} - {""}
        return self.status == other.status and self.mapping == other.mapping and len(stated) < 2

    def repeats(self, other: "Answer") -> bool:
        same_words = self.comment.split() == other.comment.split()
        return self.agrees_with(other) and self.equivalence == other.equivalence and same_words


def erased_in(sent: Mapping[str, Any]) -> tuple[str, ...]:
    """`Answer.erased` for a form or an API request: a field that is sent empty is erased, and one left out is kept."""
    return tuple(name for name in ("comment", "equivalence") if name in sent and not sent[name].strip())


def credited(comment: str, comment_by: str) -> str:
    """A comment as it is shown and exported beside an answer: with its writer's name, if that is somebody else."""
    return f"{comment_by}: {comment}" if comment_by else comment


def clean_comment(text: str) -> str:
    if len(text) > MAX_COMMENT:
        raise UserError(f"A comment may have up to {MAX_COMMENT:,} characters; this one has {len(text):,}.")
    if "\0" in text:
        raise UserError("A comment cannot contain a NUL character.")
    return text.strip()


def clean_request_id(value: str) -> str:
    if len(value) > 64 or not value.isprintable():
        raise UserError("A request id is printable text of up to 64 characters.")
    return value


def checked_for(code_list: CodeList, answer: Answer) -> Answer:
    return checked(answer, LiveTargets(answer.targets, code_list.project_id))


def checked_each(code_list: CodeList, given: Mapping[int, Answer | str]) -> dict[int, Answer | str]:
    """`checked` for the answers of a bulk action. A text in place of an answer says why that code gets none."""
    found, offered = dict(given), {pk: answer for pk, answer in given.items() if isinstance(answer, Answer)}
    live = LiveTargets((target for answer in offered.values() for target in answer.targets), code_list.project_id)
    for pk, answer in offered.items():
        try:
            found[pk] = checked(answer, live)
        except UserError:
            found[pk] = NOTHING_VALID
    return found


def checked(answer: Answer, live: LiveTargets) -> Answer:
    """A person's answer as it will be stored. `live` may hold the targets of many answers."""
    if answer.status not in ANSWERABLE:
        raise UserError(f"An answer must be one of: {', '.join(ANSWERABLE)}.")
    if answer.equivalence not in ("", *Equivalence.values):
        raise UserError(f"The equivalence must be one of: {', '.join(Equivalence.values)}.")
    answer = replace(answer, comment=clean_comment(answer.comment))
    if answer.status == Status.NO_MATCH:
        return replace(answer, targets=(), equivalence=Equivalence.UNMATCHED.value)
    if answer.status not in (Status.APPROVED, Status.FLAGGED):
        return replace(answer, targets=(), equivalence="")

    if len(answer.targets) > MAX_TARGETS:
        raise UserError(f"A code may have up to {MAX_TARGETS} targets.")
    if any(target.role not in TargetRole.values for target in answer.targets):
        raise UserError(f"A target's role must be one of: {', '.join(TargetRole.values)}.")
    if answer.status == Status.FLAGGED:
        describes_targets = answer.targets and answer.equivalence != Equivalence.UNMATCHED
        equivalence = answer.equivalence if describes_targets else ""
        return replace(answer, targets=_distinct(answer.targets), equivalence=equivalence)
    if not any(target.role == TargetRole.MAPS_TO for target in answer.targets):
        raise UserError("An approval needs a concept with the role Event. If none fits, mark the code as no match.")
    if answer.equivalence == Equivalence.UNMATCHED:
        raise UserError("An approved code cannot be unmatched. Mark it as no match instead.")
    targets = _distinct(_approvable(target, live.require(target)) for target in answer.targets)
    return replace(answer, targets=targets)


def _approvable(target: TargetSpec, concept: Concept) -> TargetSpec:
    if not concept.is_target:
        raise UserError(f"“{concept.name}” is not a valid standard concept, so it cannot be approved.")
    return TargetSpec.of(concept, target.role)


def _distinct(targets: Iterable[TargetSpec]) -> tuple[TargetSpec, ...]:
    return tuple({target.identity: target for target in targets}.values())
