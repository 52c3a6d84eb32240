"""Combining a list's answers with those of its linked lists of questions, answers and units.

Nothing is copied for an export: `combine` reads the linked lists as they stand. Whoever can open a list can also open
its linked lists (see `mapper.codelists.roles`), so everybody gets the same result.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from mapper.codelists import cells
from mapper.codelists.models import CodeList, Stage
from mapper.codelists.rows import CodeRow
from mapper.millis import to_millis
from ml.types import MAPS_TO, MAPS_TO_VALUE
from review.decisions import derived, visibility
from review.decisions.answers import Answer
from review.decisions.targets import LiveTargets, TargetSpec
from review.models import Batch, CodeState, Decision, Status
from review.models.decisions import DONE
from review.records.types import MAPPED, Record

_DOMAINS_WITH_VALUES = ("Measurement", "Observation")


@dataclass(frozen=True)
class LinkedAnswer:
    """What a linked list says of one code's cell."""

    code_list: CodeList
    value: str
    # The value's code in the linked list.
    code_id: int | None = None
    # None until the value's answer is settled. Its targets have the roles that they take in the first list.
    answer: Answer | None = None
    decided_at: int = 0
    # The code takes this answer.
    used: bool = False

    @property
    def role(self) -> str:
        return self.code_list.linked_role

    @property
    def status_label(self) -> str:
        return Status(self.answer.status if self.answer else Status.NOT_REVIEWED).label

    @property
    def targets(self) -> tuple[TargetSpec, ...]:
        return self.answer.targets if self.answer else ()


def lists_of(code_list: CodeList) -> QuerySet[CodeList]:
    """The list's linked lists, with that of its questions first."""
    return code_list.linked_lists.exclude(stage=Stage.DELETED).order_by("linked_role")


def value_of(row: CodeRow, column: str) -> str:
    """A cell as the linked list has it. Letter case is kept, because mU is not MU."""
    return " ".join(cells.text(row.value(column)).split())


def combine(code_list: CodeList, page: Mapping[int, Record]) -> dict[int, list[LinkedAnswer]]:
    """Give these records their targets from the linked lists, and return each one's parts."""
    parts: dict[int, list[LinkedAnswer]] = defaultdict(list)
    links = list(lists_of(code_list))
    for linked in links:
        values = {pk: value for pk, record in page.items() if (value := value_of(record.row, linked.linked_column))}
        found = _parts(linked, set(values.values()))
        for pk, value in values.items():
            parts[pk].append(found[value])
    has_questions = any(linked.linked_role == MAPS_TO for linked in links)
    open_codes = derived.open_codes(page, Batch.Kind.QUESTION) if has_questions else {}
    for pk, record in page.items() if links else ():
        if pk in open_codes and open_codes[pk].own_decision:
            # The stored copy of the question's answer may be a moment behind.
            _set_answer(record, Answer(Status.NOT_REVIEWED), "", 0)
        for at, part in enumerate(own := parts[pk]):
            used = (
                pk in open_codes and _take_question(record, part, own) if part.role == MAPS_TO else _take(record, part)
            )
            own[at] = replace(part, used=used)
    return parts


def _take_question(record: Record, question: LinkedAnswer, parts: Sequence[LinkedAnswer]) -> bool:
    answers = (part for part in parts if part.role == MAPS_TO_VALUE)
    if question.answer is None or (question.targets and not all(_can_carry(question, part) for part in answers)):
        return False
    _set_answer(record, question.answer, question.code_list.name, question.decided_at)
    return True


def _can_carry(question: LinkedAnswer, answer: LinkedAnswer) -> bool:
    """Whether the answer would reach the CDM with the question, since "Smoker" without its "No" says the opposite.

    It would not if it has no concept, if the question has a value of its own, or if the event's table has no value.
    """
    return bool(answer.targets) and all(
        target.domain in _DOMAINS_WITH_VALUES if target.role == MAPS_TO else target.role != MAPS_TO_VALUE
        for target in question.targets
    )


def _set_answer(record: Record, answer: Answer, author: str, decided_at: int) -> None:
    record.status, record.targets, record.equivalence = str(answer.status), answer.targets, answer.equivalence
    record.author, record.decided_at, record.comment = author, decided_at, ""
    record.machine = record.settled = answer.status in DONE
    record.batch_kind = Batch.Kind.QUESTION.value


def _take(record: Record, part: LinkedAnswer) -> bool:
    """A value or a unit joins a mapped code, unless it has one from a person, or a value from anywhere.

    In "History of event" the value is the disease, which a "Yes" must not replace.
    """
    others = tuple(target for target in record.targets if target.role != part.role)
    keeps_its_own = others != record.targets and (not record.machine or part.role == MAPS_TO_VALUE)
    if record.status not in MAPPED or not part.targets or keeps_its_own:
        return False
    record.targets, record.linked_roles = (*others, *part.targets), (*record.linked_roles, part.role)
    return True


def _parts(linked: CodeList, values: Collection[str]) -> dict[str, LinkedAnswer]:
    keys = {linked.keying.key(CodeRow(value, value)): value for value in values}
    codes = {pk: keys[key] for pk, key in linked.codes().filter(key__in=keys).values_list("pk", "key")}
    found = {value: LinkedAnswer(linked, value) for value in values}
    found |= {value: LinkedAnswer(linked, value, pk) for pk, value in codes.items()}
    states = CodeState.objects.filter(visibility.in_the_open(linked), pk__in=codes, settled=True, status__in=DONE)
    decisions = visibility.with_targets(Decision.objects.filter(pk__in=states.values("decision")))
    answers = {decision: Answer.of(decision) for decision in decisions}
    live = LiveTargets((target for answer in answers.values() for target in answer.targets), linked.project_id)
    for decision, answer in answers.items():
        if live.valid(answer.targets) is not None:
            when, role = to_millis(decision.decided_at), linked.linked_role
            targets = (
                live.refreshed(t)._replace(created_by=t.created_by or decision.author_name, created_at=when)
                for t in answer.targets
            )
            # In its own list a unit or an answer is the code's event. A question brings all its targets as they are.
            kept = tuple(targets if role == MAPS_TO else (t._replace(role=role) for t in targets if t.role == MAPS_TO))
            value = codes[decision.code_id]
            found[value] = LinkedAnswer(
                linked, value, decision.code_id, Answer(answer.status, kept, answer.equivalence), when
            )
    return found
