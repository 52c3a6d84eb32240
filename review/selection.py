"""Figures for any set of a list's codes."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Count, QuerySet, Sum

from mapper.codelists.models import CodeList
from review import progress
from review.models.decisions import FINAL, CodeState, Equivalence, Status
from review.progress import Share

_AUTHOR = "decision__author_name"


@dataclass(frozen=True)
class Summary:
    statuses: list[Share]
    # Of the whole list. Here the records of not-clinical codes count like any others.
    list_codes: int
    list_records: int

    @property
    def codes(self) -> int:
        return sum(share.codes for share in self.statuses)

    @property
    def records(self) -> int:
        return sum(share.records for share in self.statuses)


def list_records(whole: progress.Progress) -> int:
    return sum(share.records for share in whole.statuses)


def summary(code_list: CodeList, states: QuerySet[CodeState]) -> Summary:
    groups = states.order_by().values_list("shown").annotate(Count("pk"), Sum("frequency"))
    found = {status: (codes, int(records)) for status, codes, records in groups}
    whole = progress.of_list(code_list)
    shares = [Share(status.value, status.label, *found[status]) for status in Status if status in found]
    return Summary(shares, whole.codes, list_records(whole))


def breakdowns(states: QuerySet[CodeState]) -> dict[str, list[tuple[str | int, int]]]:
    """Counts by assignee, author, equivalence and number of targets. Only finished answers count: none is secret."""
    states = states.order_by()
    approved, labels = states.filter(shown=Status.APPROVED), dict(Equivalence.choices)
    sizes = Counter(approved.values("pk").annotate(size=Count("decision__targets")).values_list("size", flat=True))
    return {
        "assignees": [(name or "Unassigned", n) for name, n in _counts(states, "assignee__username")],
        "authors": [(name or "Unnamed", n) for name, n in _counts(states.filter(shown__in=FINAL), _AUTHOR)],
        "equivalences": [(labels.get(key, "Not stated"), n) for key, n in _counts(approved, "decision__equivalence")],
        "sizes": [(size, sizes[size]) for size in sorted(sizes)],
    }


def _counts(states: QuerySet[CodeState], field: str) -> list[tuple[str, int]]:
    return list(states.values_list(field).annotate(codes=Count("pk")).order_by("-codes", field))
