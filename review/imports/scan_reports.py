"""Reading a WhiteRabbit scan report.

An overview sheet ("Field Overview" since 0.10, "Overview" before) has a row for each field. Each table then has a
sheet, with two columns for each field: its values and their counts. Each pair is sorted by itself, so the cells of a
row have nothing to do with each other.

Any field may hold patient identifiers. No message from here quotes a value.
"""

import re
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from mapper.codelists import cells, limits, tables, workbooks
from mapper.codelists.columns import fold
from mapper.errors import UserError

TRUNCATED = "List truncated..."
NOT_A_SCAN = "This is not a WhiteRabbit scan report: it has no sheet “Field Overview” that lists tables and fields."

_OVERVIEWS = ("fieldoverview", "overview")
_OVERVIEW_IN_XML = re.compile(rb'name="(Field )?Overview\s*"', re.IGNORECASE)
_WORD_COUNT = "wordcount"
_COUNT_HEADERS = ("frequency", _WORD_COUNT)
# WhiteRabbit cuts a sheet's name to Excel's limit, and first puts the table's number before a name that is longer.
_SHEET_NAME_LENGTH = 31
_NUMBERED = re.compile(rf"\d+_(.{{{_SHEET_NAME_LENGTH + 1},}})")
# A header is looked for among so many rows, since people add titles.
_HEAD = 20

Rows = Iterator[list[str]]


@dataclass
class ScannedField:
    table: str
    name: str
    type: str = ""
    # The table's rows, those of them that were scanned, and the distinct values among those. 0 is unknown.
    rows: int = 0
    rows_checked: int = 0
    distinct: int = 0
    # WhiteRabbit takes long values for free text, and counts their words instead.
    is_free_text: bool = False
    is_marked_truncated: bool = False
    # Each value with its count. One value may be empty.
    values: list[tuple[str, int | None]] = field(default_factory=list)

    @property
    def full_name(self) -> str:
        return " ".join(f"{self.table}.{self.name}".split())

    @property
    def codes(self) -> list[tuple[str, int | None]]:
        return [] if self.is_free_text else [(value, count) for value, count in self.values if cells.text(value)]

    @property
    def records(self) -> int:
        return sum(count or 0 for _, count in self.values)

    @property
    def is_truncated(self) -> bool:
        """WhiteRabbit leaves its mark out when it stops at the maximum number of values, so the counts are checked."""
        return self.is_marked_truncated or 0 < len(self.values) < self.distinct or self._unlisted > 0

    @property
    def _unlisted(self) -> int:
        counted = self.values and all(count is not None for _, count in self.values)
        return self.rows_checked - self.records if counted else 0


@dataclass
class ScanReport:
    fields: list[ScannedField]
    # The scan's settings, where the report states them. 0 is unknown.
    min_cell_count: int = 0
    max_values: int = 0

    def truncation(self, scanned: ScannedField) -> str:
        """What the report leaves out of the field, and why."""
        if scanned.is_free_text or not scanned.is_truncated:
            return ""
        listed = len(scanned.values)
        if 0 < self.max_values <= listed:
            cause = f"the scan kept only the {self.max_values:,} most frequent"
        elif self.min_cell_count > 1:
            cause = f"those seen fewer than {self.min_cell_count:,} times are hidden by the minimum cell count"
        else:
            cause = "the rarer ones are hidden by the scan's minimum cell count or its maximum number of values"
        share = f"{listed:,} of {scanned.distinct:,}" if scanned.distinct > listed else "only some of the"
        return f"Truncated: the report has {share} values, as {cause}."


def is_scan_report(path: Path) -> bool:
    """Whether the file is a scan report. A workbook that cannot be opened is not, and its reader will say why."""
    with suppress(UserError):
        if tables.is_workbook(path) and _may_have_overview(path):
            with _opened(path) as sheets:
                return _overview(sheets) is not None
    return False


def read(path: Path) -> ScanReport:
    if not tables.is_workbook(path):
        raise UserError(NOT_A_SCAN)
    with _opened(path) as sheets:
        if (overview := _overview(sheets)) is None:
            raise UserError(NOT_A_SCAN)
        report, budget = ScanReport([]), _Budget()
        by_name = {name.casefold(): budget.rows(rows) for name, rows in sheets.items()}
        for table, described in _described(overview[0], budget.rows(overview[1])).items():
            sheet = table[:_SHEET_NAME_LENGTH].replace("/", "_").casefold()
            report.fields += _with_values(described, by_name.get(sheet, iter(())))
        settings = {fold(row[0]): _number(row[1]) for row in by_name.get("_", ()) if len(row) > 1}
    report.min_cell_count, report.max_values = settings.get("mincellcount", 0), settings.get("maxvalues", 0)
    _make_distinct(report.fields)
    return report


class _Budget:
    """Holds all the sheets together to the limits of one table, except that a table may have many more columns."""

    def __init__(self) -> None:
        self._cells = 0

    def rows(self, sheet: Rows) -> Rows:
        for row in sheet:
            self._cells += len(row) or 1
            if self._cells > limits.MAX_CELLS:
                raise UserError(f"The report has more than the limit of {limits.MAX_CELLS:,} cells.")
            yield row


def _may_have_overview(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("xl/workbook.xml") as sheet_names:
            return bool(_OVERVIEW_IN_XML.search(sheet_names.read(2**20)))
    except workbooks.FAULTS:
        return not _is_xlsx(path)


def _is_xlsx(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == workbooks.XLSX_START


def _opened(path: Path) -> AbstractContextManager[workbooks.Sheets]:
    return workbooks.open_xlsx(path) if _is_xlsx(path) else workbooks.open_xls(path)


def _overview(sheets: workbooks.Sheets) -> tuple[list[str], Rows] | None:
    """The overview's folded headers, and the rows below them."""
    by_name = {fold(name): rows for name, rows in sheets.items()}
    for rows in (by_name[name] for name in _OVERVIEWS if name in by_name):
        for row in islice(rows, _HEAD):
            if {"table", "field"} <= set(headers := list(map(fold, row))):
                return headers, rows
    return None


def _described(headers: list[str], rows: Rows) -> dict[str, list[ScannedField]]:
    """The overview's fields, by the table's name as it is written there."""
    found: dict[str, list[ScannedField]] = {}
    for row in rows:
        given = dict(zip(headers, map(cells.text, row), strict=False))
        if (table := given.get("table")) and given.get("field"):
            numbered = _NUMBERED.fullmatch(table)
            sizes = (_number(given.get(header, "")) for header in ("nrows", "nrowschecked", "nuniquevalues"))
            described = ScannedField(numbered[1] if numbered else table, given["field"], given.get("type", ""))
            described.rows, described.rows_checked, described.distinct = sizes
            found.setdefault(table, []).append(described)
    return found


def _with_values(described: list[ScannedField], rows: Rows) -> list[ScannedField]:
    """The table's fields in the order of its sheet, and then those that the sheet lacks."""
    header = next((row for row in islice(rows, _HEAD) if any(fold(cell) in _COUNT_HEADERS for cell in row[1:])), [])
    waiting, by_column = list(described), dict[int, ScannedField]()
    for column, (name, counts) in enumerate(zip(map(cells.text, header), map(fold, header[1:]), strict=False)):
        # A field may itself be called Frequency, so the counts of the field before are never taken for a field.
        if name and counts in _COUNT_HEADERS and column - 1 not in by_column:
            at = next((at for at, each in enumerate(waiting) if each.name.casefold() == name.casefold()), None)
            by_column[column] = ScannedField(described[0].table, name) if at is None else waiting.pop(at)
            by_column[column].is_free_text = counts == _WORD_COUNT
    for row in rows if by_column else ():
        for column, scanned in by_column.items():
            if column >= len(row):
                break
            value, count = row[column], "".join(row[column + 1 : column + 2]).strip()
            if not count and fold(value) == fold(TRUNCATED):
                scanned.is_marked_truncated = True
            elif count or value.strip():
                scanned.values.append((value, _number(count) or None))
    return [*by_column.values(), *waiting]


def _number(cell: str) -> int:
    """0 if it is unknown or only a bound, such as `<= 1000`."""
    with suppress(ValueError):
        return cells.frequency(cell) or 0
    return 0


def _make_distinct(fields: list[ScannedField]) -> None:
    """A scanned CSV file may have two columns of one name, whose values must not meet in one list."""
    seen: dict[str, int] = {}
    for scanned in fields:
        seen[scanned.full_name] = times = seen.get(scanned.full_name, 0) + 1
        if times > 1:
            scanned.name += f" ({times})"
