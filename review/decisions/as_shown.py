"""The answers of the two bulk actions that build on what each code shows: approve as shown, and add a target."""

from dataclasses import replace

from mapper.accounts.models import User
from mapper.codelists.models import CodeList
from mapper.ranking.models import Candidates
from mapper.vocabulary import lookup
from review.decisions import answers, policy, visibility
from review.decisions.answers import NOTHING_VALID, Answer
from review.decisions.targets import TargetSpec
from review.models.decisions import FINAL, CodeState, Decision, Status

COLLEAGUES_FLAG = "flagged by a colleague"


def of(code_list: CodeList, user: User, states: list[CodeState], adding: TargetSpec | None) -> dict[int, Answer | str]:
    """For each code, its answer, or in a few words why it gets none."""
    firsts = dict(Candidates.objects.filter(pk__in=[state.pk for state in states]).values_list("pk", "mapping"))
    concepts = lookup.by_keys({key for mapping in firsts.values() for key, _ in mapping})
    found = {}
    for state in states:
        mapping = firsts.get(state.pk, [])
        known = all(key in concepts for key, _ in mapping)
        first = tuple(TargetSpec.of(concepts[key], role) for key, role in mapping) if known else ()
        found[state.pk] = _answer(state, user, visibility.current_answer(code_list, state, user), first, adding)
    return answers.checked_each(code_list, found)


def _answer(
    state: CodeState, user: User, current: Decision | None, first: tuple[TargetSpec, ...], adding: TargetSpec | None
) -> Answer | str:
    """The comment and equivalence are left out here, since every edit keeps them."""
    targets = Answer.of(current).targets if current else ()
    if state.status == Status.ARCHIVED:
        return policy.Archived.reason
    if state.status == Status.DISPUTED:
        return "awaiting reconciliation"
    if state.status == Status.FLAGGED:
        flag = current if current == state.decision else None
        if flag and adding:  # The code stays flagged, and does not take its first candidate.
            return Answer(Status.FLAGGED, (*targets, adding))
        if flag is None or flag.author_id != user.pk:
            return COLLEAGUES_FLAG
    if state.status in FINAL and adding is None:
        return "already decided"
    if current and current.status in FINAL and not targets and state.status != Status.REOPENED:
        return "marked no match or not clinical" if adding else Answer(current.status)
    approval = Answer(Status.APPROVED, targets or first)
    if not approval.targets:
        return NOTHING_VALID
    if adding and current and current.proposal and adding.identity in approval.mapping:
        return "already with this target"
    return replace(approval, targets=(*approval.targets, adding)) if adding else approval
