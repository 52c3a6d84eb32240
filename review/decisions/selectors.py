"""Reading a list's states, and keeping their copies of the code and its candidates up to date."""

from collections.abc import Iterable

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from mapper import gate
from mapper.accounts.models import User
from mapper.bulk import chunks
from mapper.codelists.models import CodeList, Role
from mapper.ranking.models import Candidates
from review.decisions import counters, visibility
from review.decisions.transitions import store
from review.models.decisions import Batch, CodeState, Status


def states_of(code_list: CodeList) -> QuerySet[CodeState]:
    """The list's codes, without those that an import is still writing."""
    return CodeState.objects.filter(code_list=code_list, code_id__lte=code_list.visible_through)


def get_state(code_list: CodeList, code_id: int) -> CodeState:
    """One code of a list that came through the gate, or a 404."""
    if not 0 < code_id <= code_list.visible_through:
        raise Http404("This list has no such code.")
    return get_object_or_404(CodeState.objects.select_related("code", "assignee"), code_list=code_list, pk=code_id)


def list_for(user: User, code_list_id: int, role: Role) -> CodeList:
    """The list, if the user has the role on it. It is read afresh, so that its policy is the one in force."""
    code_list = gate.lists_for(user, role).filter(pk=code_list_id).first()
    if code_list is None:
        raise PermissionDenied(f"This needs the {role.label} role on the list.")
    return code_list


def read_states(code_list: CodeList, ids: Iterable[int]) -> list[CodeState]:
    """These codes of the list, with their answers loaded."""
    # By primary key alone: with the list in the query, SQLite would walk one of the list's indexes.
    states = [state for state in CodeState.objects.filter(pk__in=ids) if state.code_list_id == code_list.pk]
    visibility.load_answers(states)
    return states


def half_applied(code_list: CodeList) -> QuerySet[Batch]:
    """The bulk actions and undos that have begun and not finished. An export must not read the list meanwhile."""
    being_undone = Q(undo_started_at__isnull=False, undone_at=None)
    batches = Batch.objects.filter(being_undone | Q(pending__isnull=False), code_list=code_list)
    return batches.exclude(kind=Batch.Kind.ASSIGN)


def states_sync(code_ids: Iterable[int]) -> None:
    """Copy confidence and conflicts from the codes' candidates. Call it after ranking."""
    for chunk in chunks(code_ids):
        ranked = Candidates.objects.filter(pk__in=chunk).values_list("code__code_list", "confidence", "conflicts", "pk")
        by_list: dict[int, list[CodeState]] = {}
        for code_list_id, confidence, conflicts, pk in ranked:
            state = CodeState(code_id=pk, confidence=confidence, has_conflict=bool(conflicts))
            by_list.setdefault(code_list_id, []).append(state)
        for code_list_id, states in by_list.items():
            with counters.locked(code_list_id, in_turn=True):
                store(states, "confidence", "has_conflict")
                _outdate_answered(states)


def states_refresh(code_list: CodeList, code_ids: Iterable[int]) -> None:
    """Copy frequency and text from codes that an upload has changed."""
    for chunk in chunks(code_ids):
        with counters.locked(code_list.pk, in_turn=True) as ledger:
            states = list(CodeState.objects.filter(pk__in=chunk).select_related("code"))
            with counters.changing(ledger, states):
                for state in states:
                    for field, value in CodeState.copies(state.code).items():
                        setattr(state, field, value)
                ledger.revision += any(state.status == Status.APPROVED for state in states)
            store(states, *CodeState.COPIED)
            _outdate_answered(states)


def _outdate_answered(states: list[CodeState]) -> None:
    """An answered code's confidence and conflict are those of its own targets, which `assessment` works out."""
    answered = CodeState.objects.filter(pk__in=[state.pk for state in states]).exclude(status=Status.NOT_REVIEWED)
    answered.update(outdated=True)
