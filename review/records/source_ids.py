"""The concept id that stands for a source code in CONCEPT, SOURCE_TO_CONCEPT_MAP and the lookup.

A code gets its id when it is first exported, and keeps it. No id is given twice on a site, so a list can move to
another project with its ids.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from django.db import transaction
from django.db.models import F, Max, QuerySet

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Project, Role
from mapper.errors import UserError
from mapper.vocabulary.models import LOCAL_IDS
from review.models import IdBlock, IdRange, LocalConcept, Target
from review.records import cdm

# Without a range of its own, a project adds this to each code's row number. Sites count their own local concepts
# from two billion, so ours start well above.
OFFSET = 2_100_000_000
DEFAULT_RANGE = range(OFFSET + 1, LOCAL_IDS.stop)
# FinOMOP's Usagi files give each code its id in this column.
FINOMOP_COLUMN = "sourceConceptId"
_COLUMNS = (cdm.SOURCE_CONCEPT, FINOMOP_COLUMN)


def range_of(project_id: int) -> range:
    own = IdRange.objects.filter(pk=project_id).first()
    return range(own.first, own.last + 1) if own else DEFAULT_RANGE


@transaction.atomic
def range_set(project: Project, *, first: int, last: int, renumber: bool = False, user: User | None) -> None:
    """Codes that have an id keep it, unless the admin asks to `renumber`. A command has no user."""
    if user:
        gate.get_project(user, project.pk, Role.ADMIN)
    if not (first <= last and first in LOCAL_IDS and last in LOCAL_IDS):
        raise UserError(
            f"The ids must lie from {LOCAL_IDS[0]:,} to {LOCAL_IDS[-1]:,}, and the first must not be above "
            "the last. OMOP keeps lower ids for Athena."
        )
    _lock()
    IdRange.objects.update_or_create(project=project, defaults={"first": first, "last": last})
    if renumber:
        # A list that lies in the range already is left alone, so that running a set-up script again changes nothing.
        blocks = IdBlock.objects.filter(code_list__project=project)
        outside = blocks.exclude(first_id__gte=first, first_id__lte=last + 1 - F("size"))
        blocks.filter(code_list__in=set(outside.values_list("code_list", flat=True))).update(code_list=None)
        # Numbering at once refuses a range that is too small while the old ids can still be kept.
        assign(list(project.lists.all()))


def given(columns: Mapping[str, str]) -> int:
    """The id that a code's own columns give it, or 0. An ETL already uses such an id, so it outranks ours."""
    mapped, finomop = (_integer(columns.get(name, "")) for name in _COLUMNS)
    return mapped or (finomop if finomop in LOCAL_IDS else 0)


def _integer(cell: str) -> int:
    return int(cell) if cell.isdecimal() and len(cell) <= 10 and int(cell) <= cdm.MAX_INTEGER else 0


class Numbering:
    """The ids that one list's codes have been given."""

    def __init__(self, code_list: CodeList) -> None:
        self._blocks = list(code_list.id_blocks.order_by("first_code").values_list("first_code", "first_id", "size"))

    def id_of(self, code_id: int) -> int:
        """0 for a code that has none yet."""
        if not (after := bisect_right(self._blocks, code_id, key=lambda block: block[0])):
            return 0
        first_code, first_id, size = self._blocks[after - 1]
        return first_id + code_id - first_code if code_id < first_code + size else 0


def taken(project_id: int, ids: Iterable[int]) -> set[int]:
    """Those of these ids that stand for one of the project's source codes."""
    used = _Used(_given_in(project_id), IdBlock.objects.filter(code_list__project=project_id))
    return {number for number in ids if not used.is_free(range(number, number + 1))}


def unnumbered(code_lists: Sequence[CodeList]) -> dict[CodeList, int]:
    """The lists that have codes without an id, each with the last of its codes that has one."""
    blocks = IdBlock.objects.filter(code_list__in=code_lists).values_list("code_list")
    through = dict(blocks.annotate(last=Max(F("first_code") + F("size") - 1)))
    behind = {each: through.get(each.pk, 0) for each in code_lists if each.visible_through > through.get(each.pk, 0)}
    return {each: last for each, last in behind.items() if each.codes().filter(id__gt=last).exists()}


def assign(code_lists: Sequence[CodeList]) -> None:
    """Give an id to each code that has none. The lists are of one project."""
    if not unnumbered(code_lists):
        return
    project_id = code_lists[0].project_id
    # An imported mapping may name a local concept that is yet to be defined.
    named = Target.objects.filter(concept_id__gte=LOCAL_IDS.start, decision__code__code_list__project=project_id)
    reserved = _given_in(project_id) | {number for number in named.values_list("concept_id", flat=True) if number}
    with transaction.atomic():
        _lock()
        reserved.update(LocalConcept.objects.filter(project=project_id).values_list("concept_id", flat=True))
        allowed, used, blocks = range_of(project_id), _Used(reserved, IdBlock.objects.all()), []
        for code_list, last in sorted(unnumbered(code_lists).items(), key=lambda pair: pair[0].pk):
            for codes in _runs(code_list.codes().filter(id__gt=last).order_by("id").values_list("id", flat=True)):
                first_code = codes.start
                for ids in used.take(codes, allowed):
                    blocks.append(IdBlock(code_list=code_list, first_code=first_code, first_id=ids[0], size=len(ids)))
                    first_code += len(ids)
        IdBlock.objects.bulk_create(blocks, batch_size=500)


def _lock() -> None:
    """Ids are unique across the site, so all who hand them out wait for the one row that every site has."""
    Project.objects.select_for_update(no_key=True).get(pk=Project.default().pk)


def _given_in(project_id: int) -> set[int]:
    lists = (each for each in CodeList.objects.filter(project=project_id) if set(_COLUMNS) & set(each.extra_columns))
    return {given(columns) for each in lists for columns in each.codes().values_list("extra", flat=True)} - {0}


def _runs(numbers: Iterable[int]) -> Iterator[range]:
    """Ascending numbers, as ranges of consecutive ones."""
    for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        members = [number for _, number in run]
        yield range(members[0], members[-1] + 1)


class _Used:
    """The ids in use, as sorted ranges that neither overlap nor touch."""

    def __init__(self, reserved: Iterable[int], given_out: QuerySet[IdBlock]) -> None:
        self._ranges: list[range] = []
        blocks = (range(first, first + size) for first, size in given_out.values_list("first_id", "size"))
        for ids in sorted((*blocks, *_runs(sorted(reserved))), key=lambda ids: ids.start):
            self._add(ids)

    def _add(self, ids: range) -> None:
        low = bisect_left(self._ranges, ids.start, key=lambda used: used.stop)
        high = bisect_right(self._ranges, ids.stop, key=lambda used: used.start)
        joined = (ids, *self._ranges[low:high])
        self._ranges[low:high] = [range(min(each.start for each in joined), max(each.stop for each in joined))]

    def _next_from(self, number: int) -> range:
        """The used range that holds this number or comes next. After the last, it is an empty one at the very end."""
        at = bisect_right(self._ranges, number, key=lambda used: used.stop)
        return self._ranges[at] if at < len(self._ranges) else range(LOCAL_IDS.stop, LOCAL_IDS.stop)

    def is_free(self, ids: range) -> bool:
        return not (used := self._next_from(ids.start)) or used.start >= ids.stop

    def take(self, codes: range, allowed: range) -> Iterator[range]:
        """As many ids as there are codes: those of their row numbers if the range is the default, else the lowest."""
        by_row = range(OFFSET + codes.start, OFFSET + codes.stop)
        prefers_rows = allowed == DEFAULT_RANGE and by_row[-1] in allowed and self.is_free(by_row)
        start, missing = by_row.start if prefers_rows else allowed.start, len(codes)
        while missing:
            if start not in allowed:
                raise UserError(
                    f"The project's concept ids for source codes, {allowed[0]:,} to {allowed[-1]:,}, are too few for "
                    "its codes. Its admin can set a wider range on the project's Export page."
                )
            used = self._next_from(start)
            if ids := range(start, min(start + missing, used.start, allowed.stop)):
                self._add(ids)
                missing -= len(ids)
                yield ids
            start = used.stop
