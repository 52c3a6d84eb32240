"""An index for each column by which somebody sorts a long list. A job builds it, so imports pay for no other."""

from collections.abc import Collection

from django.db import connection
from django.db.models import Case, F, FloatField, Func, QuerySet, TextField, Value, When
from django.db.models.functions import Cast, Left, Lower, Replace
from django.db.models.lookups import Exact, Regex

from mapper.codelists import stored_cells
from mapper.codelists.models import CodeList, SortKey, SourceCode
from mapper.jobs import runner
from review.decisions import counters
from review.models.decisions import CodeState

LENGTH = 100
# A view of up to this many codes is sorted without keys. It is also the number of keys written in one transaction.
FEW = 2000
# Empty cells sort before every number, and other text after them.
_EMPTY, _TEXT = -1e300, 1e300
# In "1,250.5" the comma separates thousands. In any other number, such as "0,25", it is the decimal mark.
_GROUPED = r"^[-+]?[1-9][0-9]{0,2}(,[0-9]{3}){1,10}([.][0-9]{1,30})?$"
_PLAIN = r"^[-+]?([0-9]{1,30}|[0-9]{0,30}[.,][0-9]{1,30})([eE][-+]?[0-9]{1,2})?$"


def annotated(states: QuerySet[CodeState], code_list: CodeList, column: str) -> QuerySet[CodeState]:
    """Adds `sort_number`, `sort_text` and `sort_id`, from the stored keys or else computed from the cells."""
    if states.order_by()[FEW:].exists():
        if _is_complete(code_list, column):
            label = _label(code_list, column)
            keyed = states.filter(code__sort_keys__code_list=code_list, code__sort_keys__column=label)
            return keyed.annotate(
                sort_number=F("code__sort_keys__number"),
                sort_text=F("code__sort_keys__text"),
                sort_id=F("code__sort_keys__code"),
            )
        params = {"title": "Index a column for sorting", "column": column}
        runner.start("sort_keys", params, code_list=code_list, unique=f"{code_list.pk} {_label(code_list, column)}")
    cell = stored_cells.cell(code_list, column, "code__")
    return states.annotate(sort_number=_number(cell), sort_text=_text(cell), sort_id=F("pk"))


def build(code_list: CodeList, column: str) -> None:
    """Give a key to every code that has none. Keys are added in the order of ids, so those are the newest codes."""
    added = FEW
    while added == FEW:
        with counters.locked(code_list.pk, in_turn=True):
            last = _keys(code_list, column).order_by("-code_id").values_list("code_id", flat=True).first() or 0
            added = _add(code_list, column, code_list.codes().filter(pk__gt=last).order_by("pk")[:FEW])
    # Without fresh statistics, PostgreSQL's planner believes that this column has no keys.
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE {SortKey._meta.db_table}")


def refresh(code_list: CodeList, code_ids: Collection[int]) -> None:
    """Follow a change to these codes' cells. Call it while holding the list's ledger."""
    keys = SortKey.objects.filter(code_id__in=code_ids)
    by_label: dict[str, list[int]] = {}
    for label, code_id in keys.values_list("column", "code_id"):
        by_label.setdefault(label, []).append(code_id)
    keys.delete()
    for label, ids in by_label.items():
        column = code_list.extra_columns[int(label)] if label.isdecimal() else label
        _add(code_list, column, SourceCode.objects.filter(pk__in=ids))


def _label(code_list: CodeList, column: str) -> str:
    """An uploaded column goes by its position, which never changes. Its header may be too long to index."""
    return str(code_list.extra_columns.index(column)) if column in code_list.extra_columns else column


def _keys(code_list: CodeList, column: str) -> QuerySet[SortKey]:
    return SortKey.objects.filter(code_list=code_list, column=_label(code_list, column))


def _is_complete(code_list: CodeList, column: str) -> bool:
    return _keys(code_list, column).filter(code_id=code_list.visible_through).exists()


def _text(cell: F | Func) -> Func:
    return Lower(Left(cell, LENGTH), output_field=TextField())


def _number(cell: F | Func) -> Case:
    def read(comma: str) -> Cast:
        return Cast(Replace(cell, Value(","), Value(comma), output_field=TextField()), FloatField())

    return Case(
        When(Exact(cell, ""), then=Value(_EMPTY)),
        When(Regex(cell, _GROUPED), then=read("")),
        When(Regex(cell, _PLAIN), then=read(".")),
        default=Value(_TEXT),
    )


def _add(code_list: CodeList, column: str, codes: QuerySet[SourceCode]) -> int:
    cell = stored_cells.cell(code_list, column)
    rows = codes.values_list(F("code_list"), F("pk"), Value(_label(code_list, column)), _number(cell), _text(cell))
    select, params = rows.query.sql_with_params()
    into = f'{SortKey._meta.db_table} (code_list_id, code_id, "column", number, text)'
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {into} {select}", params)
        return cursor.rowcount
