"""Reading a list's states, and keeping their copies of the code and its candidates up to date."""

from collections.abc import Iterable

from django.db.models import QuerySet

from mapper.codelists.models import CodeList, SourceCode
from mapper.ranking.models import Candidates
from review import ledger as totals
from review.models.decisions import CodeState
from review.steps import chunks, update_rows


def states_of(code_list: CodeList) -> QuerySet[CodeState]:
    """The list's codes, without those that an import is still writing."""
    return CodeState.objects.filter(code_list=code_list, code_id__lte=code_list.visible_through)


def states_sync(code_ids: Iterable[int]) -> None:
    """Copy confidence and conflicts from the codes' candidates. Call it after ranking."""
    for chunk in chunks(code_ids):
        ranked = Candidates.objects.filter(pk__in=chunk).values_list("code__code_list", "confidence", "conflicts", "pk")
        by_list: dict[int, list[tuple[float, bool, int]]] = {}
        for code_list_id, confidence, conflicts, pk in ranked:
            by_list.setdefault(code_list_id, []).append((confidence, bool(conflicts), pk))
        for code_list_id, rows in by_list.items():
            with totals.locked(code_list_id):
                update_rows(CodeState, ("confidence", "has_conflict"), rows)


def states_refresh(code_list: CodeList, code_ids: Iterable[int]) -> None:
    """Copy frequency and text from codes that an upload has changed."""
    for chunk in chunks(code_ids):
        with totals.locked(code_list.pk) as ledger:
            codes = SourceCode.objects.filter(pk__in=chunk)
            update_rows(CodeState, CodeState.COPIED, ((*CodeState.copies(code).values(), code.pk) for code in codes))
            ledger.counted_through = None
            ledger.revision += 1
            ledger.save()
