"""The answers of the bulk action that gives each code the decision of an identical term on another list."""

from collections.abc import Mapping

from mapper.codelists.models import CodeList
from mapper.vocabulary.models import LOCAL_IDS
from review.decisions import answers, visibility
from review.decisions.answers import Answer
from review.models.decisions import Decision, Status

FOREIGN_CONCEPT = "mapped to another project's local concept"


def answer_from(decision: Decision) -> Answer:
    """The comment stays behind, since this list may have members who cannot open the other."""
    given = Answer.of(decision)
    return Answer(
        Status.APPROVED if given.status == Status.AUTO_ACCEPTED else given.status, given.targets, given.equivalence
    )


def of(code_list: CodeList, decision_ids: Mapping[int, int]) -> dict[int, Answer | str]:
    """For each code, the answer of the decision that it is paired with, or in a few words why it gets none."""
    rows = Decision.objects.filter(pk__in=decision_ids.values())
    projects = dict(rows.values_list("pk", "code__code_list__project"))
    copies: dict[int, Answer | str] = {}
    for row in visibility.with_targets(rows):
        answer = answer_from(row)
        has_local = any(target.concept_id and target.concept_id in LOCAL_IDS for target in answer.targets)
        copies[row.pk] = FOREIGN_CONCEPT if has_local and projects[row.pk] != code_list.project_id else answer
    copies = answers.checked_each(code_list, copies)
    return {pk: copies.get(decision_id, "deleted from the other list") for pk, decision_id in decision_ids.items()}
