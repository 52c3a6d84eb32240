"""The one reader of CSV, TSV and Excel files. Every cell comes back as text."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

from mapper.codelists import columns, limits, workbooks
from mapper.codelists.text_files import TextFile
from mapper.errors import UserError

# A row with its line in the file, or its number in the sheet.
NumberedRow = tuple[int, list[str]]

# Rewrites the lines of a format that is not quite CSV, one for one.
Mender = Callable[[Iterable[str]], Iterator[str]]

# The csv module's own limit would refuse a long discussion in our exports. `_split` limits the whole row instead.
csv.field_size_limit(2**31 - 1)

_SEPARATORS = ",;\t|"
_HEAD = 40


class QuoteError(UserError):
    """The text is not well-formed CSV."""


class SheetError(UserError):
    """A fault in one sheet of a workbook, where another sheet may do."""

    def __init__(self, message: str, sheet: str, sheets: list[str]) -> None:
        super().__init__(message)
        self.sheet, self.sheets = sheet, sheets


@dataclass
class Table:
    """Headers are trimmed and distinct. Every row has one untrimmed cell per header, and none is empty."""

    headers: list[str]
    rows: list[list[str]]
    lines: list[int]
    header_line: int = 1
    sheet: str = ""
    sheets: list[str] = field(default_factory=list)
    # What the reader assumed, for the user to check.
    notes: list[str] = field(default_factory=list)


def read_table(
    path: Path, sheet: str | None = None, *, encoding: str = "", header_line: int | None = None, roomy: bool = False
) -> Table:
    """Read by content, whatever the file's name. The header is looked for unless its line is given; 0 means none.

    `roomy` allows for the added columns and long discussions of our own exports. See `check_limits`.
    """
    start = _start(path)
    if start == workbooks.XLSX_START:
        with workbooks.open_xlsx(path) as sheets:
            return _from_sheets(sheets, sheet, header_line, roomy)
    if start == workbooks.XLS_START:
        with workbooks.open_xls(path) as sheets:
            table = _from_sheets(sheets, sheet, header_line, roomy)
        table.notes.append(
            "In an .xls file, leading zeros that are only a number format are lost. An .xlsx keeps them."
        )
        return table
    return from_text(TextFile(path, encoding), header_line, roomy=roomy)


def is_workbook(path: Path) -> bool:
    return _start(path) in (workbooks.XLSX_START, workbooks.XLS_START)


def check_limits(table: Table) -> None:
    """Hold a table that was read as `roomy` to the usual limits, once it is known not to be one of our exports."""
    records = chain([(table.header_line, table.headers)], zip(table.lines, table.rows, strict=True))
    deque(within_limits(records), maxlen=0)


def _start(path: Path) -> bytes:
    try:
        if path.stat().st_size > limits.MAX_BYTES:
            raise UserError(f"The file is larger than the limit of {limits.MAX_BYTES // 10**6} MB.")
        with path.open("rb") as file:
            return file.read(4)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def from_text(file: TextFile, header_line: int | None = None, *, mend: Mender = iter, roomy: bool = False) -> Table:
    sample = list(mend(file.head()))
    heads = {separator: _head(sample, separator) for separator in _SEPARATORS}
    separator = max(heads, key=lambda candidate: _fit(heads[candidate]))
    head = heads[separator]
    header = head[_header_index(head)][1] if head else []
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)

    def split(**dialect: Any) -> list[NumberedRow]:
        return list(within_limits(_split(mend(file.lines()), separator, **dialect), roomy))

    try:
        records = split(skipinitialspace=spaced, strict=True)
    except QuoteError:
        # Databases write tab-separated files with no quoting, where a quote is only a character.
        records = split(quoting=csv.QUOTE_NONE) if separator == "\t" else []
        if len({len(cells) for _, cells in records}) != 1:
            raise
    if len(records) > 1 and not file.ends_whole:
        last_line, last = records[-1]
        if len(last) < min(len(cells) for _, cells in records[-1 - min(_HEAD, len(records) // 2) : -1]):
            raise UserError(f"The file seems cut short: it ends in the middle of line {last_line}.")
    table = from_records(records, header_line)
    table.notes += file.notes
    return table


def _head(sample: list[str], separator: str) -> list[NumberedRow]:
    with suppress(UserError):
        return list(islice(_split(sample, separator), _HEAD))
    return []


def _split(lines: Iterable[str], separator: str, **dialect: Any) -> Iterator[NumberedRow]:
    line, length = 1, 0

    def measured() -> Iterator[str]:
        """Pass the lines on, and refuse a row that is too long. Inside quotes, one row can span any number of lines."""
        nonlocal length
        for text in lines:
            if (length := length + len(text)) > limits.MAX_ROW_LENGTH:
                cause = f"a row longer than the limit of {limits.MAX_ROW_LENGTH:,} characters"
                raise QuoteError(f"Line {line} has a quote that is never closed, or {cause}.")
            yield text

    reader = csv.reader(measured(), delimiter=separator, **dialect)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line, length = reader.line_num + 1, 0
    except csv.Error as error:
        if "end of data" in str(error):
            cause = "has a quote that is never closed, or the file is cut short there"
        else:
            cause = 'has a stray quote. Put the whole cell in quotes, and write a quote inside it as ""'
        raise QuoteError(f"Line {line} {cause}.") from error


def _fit(head: list[NumberedRow]) -> tuple[int, bool, int, int]:
    """How much these first rows look like a table: known headers, several columns, and rows of the same width."""
    if not head:
        return 0, False, 0, 0
    header = head[_header_index(head)][1]
    alike = sum(len(cells) == len(header) for _, cells in head)
    return len(columns.guess(header)), len(header) > 1, alike, len(header)


def _header_index(head: list[NumberedRow]) -> int:
    """The row with the most known column names, or else the first that is as full as a usual row."""
    filled = [[cell for cell in cells if cell.strip()] for _, cells in head]
    # Above a short table, lines such as `# Exported: …` could outnumber its rows.
    below_remarks = list(dropwhile(lambda cells: "".join(cells).startswith("#"), filled)) or filled
    usual = Counter(map(len, below_remarks)).most_common(1)[0][0]
    known = [len(columns.guess(cells)) for cells in filled]
    sure = [
        count if count > 1 or count == len(cells) == usual else 0 for count, cells in zip(known, filled, strict=True)
    ]
    if max(sure):
        return sure.index(max(sure))
    return next(index for index, cells in enumerate(filled) if len(cells) >= usual)


def _from_sheets(sheets: workbooks.Sheets, wanted: str | None, header_line: int | None, roomy: bool) -> Table:
    """Unless one is wanted, the first sheet that has rows under known headers."""
    if not sheets:
        raise UserError("The workbook has no visible sheet.")
    if wanted and wanted not in sheets:
        message = f"The workbook has no sheet called “{wanted}”. Its sheets are: {columns.listing(sheets)}."
        raise SheetError(message, "", list(sheets))
    heads = {name: list(islice(enumerate(sheets[name], 1), _HEAD)) for name in ([wanted] if wanted else sheets)}
    filled = {name: [(line, cells) for line, cells in head if any(cells)] for name, head in heads.items()}
    name = max(filled, key=lambda name: (len(filled[name]) > 1, min(_fit(filled[name])[0], 2)))
    try:
        records = list(within_limits(chain(heads[name], enumerate(sheets[name], _HEAD + 1)), roomy))
        table = from_records(records, header_line, ragged=True)
    except UserError as error:
        raise SheetError(f"Sheet “{name}”: {error}", name, list(sheets)) from error
    table.sheet, table.sheets = name, list(sheets)
    if not wanted and len(sheets) > 1:
        table.notes.append(f"The workbook has {len(sheets)} sheets, and “{name}” was read.")
    return table


def within_limits(records: Iterable[NumberedRow], roomy: bool = False) -> Iterator[NumberedRow]:
    """Yield the rows that are not empty, and refuse a table that is past the limits."""
    rows = widest = 0
    most_columns = limits.MAX_COLUMNS + limits.EXPORT_COLUMNS * roomy
    for line, cells in records:
        joined = "".join(cells)
        rows += bool(joined.strip())
        if rows > limits.MAX_ROWS + 1 or line > 2 * limits.MAX_ROWS:
            raise UserError(f"The file has more than the limit of {limits.MAX_ROWS:,} rows.")
        if not joined.strip():
            continue
        if len(cells) > most_columns:
            if any(cells[most_columns:]):
                raise UserError(f"Line {line} has more than the limit of {limits.MAX_COLUMNS} columns.")
            del cells[most_columns:]
        widest = max(widest, len(cells))
        if rows * widest > limits.MAX_CELLS:
            raise UserError(f"The file has more than the limit of {limits.MAX_CELLS:,} cells.")
        if not roomy and len(joined) > limits.MAX_CELL_LENGTH and max(map(len, cells)) > limits.MAX_CELL_LENGTH:
            raise UserError(f"Line {line} has a cell of more than {limits.MAX_CELL_LENGTH:,} characters.")
        if "\0" in joined:
            raise UserError(f"Line {line} holds a NUL byte, which text cannot contain. Remove it and try again.")
        yield line, cells


def from_records(records: list[NumberedRow], header_line: int | None = None, *, ragged: bool = False) -> Table:
    """Find the header and give all rows its width. Only a sheet may be `ragged`: in text, an extra cell is a fault."""
    if not records:
        raise UserError("It is empty." if ragged else "The file is empty.")
    if header_line is None:
        header_line = records[_header_index(records[:_HEAD])][0]
    header = next((cells for line, cells in records if line == header_line), [])
    if header_line and not header:
        raise UserError(f"Line {header_line} is empty, so it cannot be the header.")
    lines = [line for line, _ in records if line > header_line]
    rows = [cells for line, cells in records if line > header_line]
    if not rows:
        raise UserError(f"The file has no rows below its header (line {header_line}).")
    width = len(header) if header and not ragged else max(len(header), *map(len, rows))
    for line, cells in zip(lines, rows, strict=True):
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise UserError(
                    f"Line {line} has {len(cells)} cells, but the header has {width}. "
                    "Put quotes around a value that holds the separator."
                )
            cells[:] = cells[:width] + [""] * (width - len(cells))
    names = [" ".join(name.split()) for name in header] + [""] * (width - len(header))
    kept = [index for index, name in enumerate(names) if name or any(cells[index].strip() for cells in rows)]
    if len(kept) < width:
        rows = [[cells[index] for index in kept] for cells in rows]
    table = Table(_distinct([names[index] or f"Column {index + 1}" for index in kept]), rows, lines, header_line)
    if header and records[0][0] < header_line:
        table.notes.append(f"Line {header_line} was taken as the header, and what is above it was skipped.")
    return table


def _distinct(names: list[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        found.append(next(c for c in chain([name], (f"{name} ({n})" for n in range(2, 999))) if c not in found))
    return found
