"""Progress across lists, from their running totals."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from mapper.codelists.models import CodeList
from review.browse import stats
from review.browse.stats import Amount, Coverage, ListStats


class WorkLeft(NamedTuple):
    """Each code is mapped, no match, awaiting check, left or not clinical. Not-clinical codes' records do not count."""

    codes: int
    records: int
    coverage: Coverage
    left: Amount

    @property
    def codes_done(self) -> int:
        return self.codes - self.left.codes

    @property
    def parts(self) -> tuple[Amount, ...]:
        return (self.left, *self.coverage)


def of_lists(code_lists: Iterable[CodeList]) -> dict[CodeList, WorkLeft]:
    """In one query. The list with the most records left comes first."""
    code_lists = list(code_lists)
    figures = stats.of_lists(code_lists)
    found = [(code_list, _overview(figures[code_list.pk])) for code_list in code_lists]
    return dict(sorted(found, key=lambda pair: (-pair[1].left.records, -pair[1].left.codes)))


def total(figures: Mapping[CodeList, WorkLeft]) -> WorkLeft:
    """A linked list's records are those of its first list, so they count once."""
    ids = {code_list.pk for code_list in figures}
    parts = [_codes_only(each) if code_list.linked_from_id in ids else each for code_list, each in figures.items()]
    left, *coverage = (_sum([each.parts[at] for each in parts]) for at in range(1 + len(Coverage._fields)))
    return WorkLeft(sum(each.codes for each in parts), sum(each.records for each in parts), Coverage(*coverage), left)


def _codes_only(figures: WorkLeft) -> WorkLeft:
    left, *coverage = (Amount(amount.codes, 0) for amount in figures.parts)
    return WorkLeft(figures.codes, 0, Coverage(*coverage), left)


def _overview(figures: ListStats) -> WorkLeft:
    left = Amount(figures.codes - figures.codes_done, figures.records - figures.records_done)
    return WorkLeft(figures.codes, figures.records, figures.coverage, left)


def _sum(amounts: list[Amount]) -> Amount:
    return Amount(sum(amount.codes for amount in amounts), sum(amount.records for amount in amounts))
