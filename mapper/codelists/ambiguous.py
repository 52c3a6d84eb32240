"""Codes that stand for several things, such as one test in two units.

Each meaning becomes a code of its own. Its `split_by` names the columns that tell it from the others, and these join
its key and its export code. The list's other codes are left as they are, because an ETL joins on them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

from mapper.codelists.columns import LABELS
from mapper.codelists.keys import Keying, meaning
from mapper.codelists.rows import CodeRow

# In the order in which they are tried. A column is used only where the earlier ones leave two rows alike.
COLUMNS = ("unit", "specimen", "name", "category")
UNPLACED = "A code fits several of the list's codes, and the file has nothing to tell them apart. It is skipped."

Meanings = dict[tuple[str, ...], list[CodeRow]]


def other_header(column: str) -> str:
    """The column that keeps the other values of rows that an admin chose to merge."""
    return f"Other {LABELS.get(column, column).lower()}"


def stated_value(row: CodeRow, column: str) -> str:
    """The row's value in this column. A name that only repeats the code counts as empty."""
    return "" if column == "name" and row.name == row.code else meaning(column, row.value(column))


def split(
    rows: Sequence[CodeRow],
    keying: Keying,
    stored: Iterable[CodeRow] = (),
    columns: Sequence[str] = COLUMNS,
    same_in_all_panels: Collection[str] = (),
) -> list[CodeRow]:
    """Set `split_by` on the rows of each ambiguous code, so that a meaning that is `stored` keeps the key it has.

    Returns the rows that cannot be placed, because the file lacks a column by which their code is already split.
    """

    @cache
    def in_file(column: str) -> bool:
        return any(stated_value(row, column) for row in rows)

    known, unplaced = _by_code(stored, keying), []
    for code, group in _by_code(rows, keying).items():
        held = known.get(code, [])
        if any(row.split_by for row in group):  # Leveret's own exports say how each code is split.
            for row in group:
                row.split_by = [column for column in row.split_by if column not in keying.columns]
        elif len(group) > 1 or any(old.split_by for old in held):
            candidates = [c for c in columns if c != "category" or group[0].code not in same_in_all_panels]
            unplaced += _split_code(group, held, candidates, in_file)
    return unplaced


def _by_code(rows: Iterable[CodeRow], keying: Keying) -> Meanings:
    groups = defaultdict(list)
    for row in rows:
        groups[(row.code, *map(row.value, keying.columns))].append(row)
    return groups


def _by_meaning(rows: Iterable[CodeRow], columns: Sequence[str]) -> Meanings:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(meaning(column, row.value(column)) for column in columns)].append(row)
    return groups


def _split_code(
    group: list[CodeRow], held: list[CodeRow], candidates: Sequence[str], in_file: Callable[[str], bool]
) -> list[CodeRow]:
    columns = list(dict.fromkeys(column for old in held for column in old.split_by))
    for column in candidates:
        merged_before = any(old.extra.get(other_header(column)) for old in held)
        if not merged_before and any(_differ(alike, column) for alike in _by_meaning(group, columns).values()):
            columns.append(column)
    if not columns:
        return []

    arriving = _by_meaning(group, columns)
    unmatched: Meanings = defaultdict(list)
    for values, olds in _by_meaning(held, columns).items():
        if values in arriving:
            _assign(arriving.pop(values), olds[0].split_by)
        else:
            unmatched[tuple(olds[0].split_by)] += olds
    # A stored code that no row repeats exactly goes to the only meaning that has its key, as a renamed code does.
    for split_by in sorted(unmatched, key=len, reverse=True):
        fitting = _by_meaning((rows[0] for rows in arriving.values()), split_by)
        for values in _by_meaning(unmatched[split_by], split_by):
            if len(fits := fitting.get(values, [])) == 1:
                (found,) = _by_meaning(fits, columns)
                _assign(arriving.pop(found), split_by)
    new = [row for rows in arriving.values() for row in rows]
    if not all(map(in_file, columns)):
        return new
    _assign(new, columns)
    return []


def _differ(rows: list[CodeRow], column: str) -> bool:
    """Whether the rows differ in this column. A blank unit or specimen is a value, but not a blank name or panel."""
    values = {stated_value(row, column) for row in rows}
    return len(values - {""} if column in ("name", "category") else values) > 1


def _assign(rows: list[CodeRow], split_by: Sequence[str]) -> None:
    for row in rows:
        row.split_by = list(split_by)
