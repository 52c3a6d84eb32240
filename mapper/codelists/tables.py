"""The one reader of CSV, TSV and Excel files. Every cell comes back as text."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from mapper.codelists import columns, limits, workbooks
from mapper.errors import UserError

# A row with its line in the file, or its number in the sheet.
Record = tuple[int, list[str]]

# Single-byte code pages cannot be told apart in a short list, so any other has to be named.
_DETECTED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SEPARATORS = ",;\t|"
_HEAD = 40


class _QuoteError(UserError):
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


def read_table(path: Path, sheet: str | None = None, *, encoding: str = "", header_line: int | None = None) -> Table:
    """Read by content, whatever the file's name. The header is looked for unless its line is given; 0 means none."""
    start = _read(path, 4)
    if start == workbooks.XLSX_START:
        with workbooks.open_xlsx(path) as sheets:
            return _from_sheets(sheets, sheet, header_line)
    if start == workbooks.XLS_START:
        with workbooks.open_xls(path) as sheets:
            table = _from_sheets(sheets, sheet, header_line)
        table.notes.append(
            "In an .xls file, leading zeros that are only a number format are lost. An .xlsx keeps them."
        )
        return table
    text, used = _decode(path, encoding)
    table = from_text(text, header_line)
    if not encoding and not used.lower().startswith("utf") and not text.isascii():
        table.notes.append(f"The file was read as {used}. If letters look wrong, name its encoding.")
    return table


def decode(path: Path, encoding: str = "") -> str:
    """A text file's content, within the limits."""
    return _decode(path, encoding)[0]


def _read(path: Path, size: int = -1) -> bytes:
    try:
        if path.stat().st_size > limits.MAX_BYTES:
            raise UserError(f"The file is larger than the limit of {limits.MAX_BYTES // 10**6} MB.")
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def _decode(path: Path, encoding: str) -> tuple[str, str]:
    import chardet

    data = _read(path)
    if not data:
        raise UserError("The file is empty.")
    if data.count(b"\n") > limits.MAX_ROWS + _HEAD:
        raise UserError(f"The file has more than the limit of {limits.MAX_ROWS:,} rows.")
    used = encoding or chardet.detect(data, max_bytes=len(data), include_encodings=_DETECTED)["encoding"]
    if not used:
        raise UserError("The file is not a CSV, TSV or Excel table: it holds NUL bytes or other binary data.")
    try:
        text = data.decode(used).removeprefix("\ufeff")
    except LookupError as error:
        raise UserError(f"“{used}” is not the name of a text encoding.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"Line {line} is not {used} text. Name the file's encoding, or save it as UTF-8.") from error
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise UserError(f"Line {line} holds a NUL byte, which text cannot contain. Remove it and try again.")
    return text, used


def from_text(text: str, header_line: int | None = None) -> Table:
    sample = text[:100_000]
    heads = {separator: _head(sample, separator) for separator in _SEPARATORS}
    separator = max(heads, key=lambda candidate: _fit(heads[candidate]))
    head = heads[separator]
    header = head[_header_index(head)][1] if head else []
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
    try:
        records = list(_within_limits(_split(text, separator, skipinitialspace=spaced, strict=True)))
    except _QuoteError:
        # Databases write tab-separated files with no quoting, where a quote is only a character.
        records = list(_within_limits(_split(text, "\t", quoting=csv.QUOTE_NONE))) if separator == "\t" else []
        if len({len(cells) for _, cells in records}) != 1:
            raise
    if len(records) > 1 and not text.endswith(("\n", "\r")):
        last_line, last = records[-1]
        if len(last) < min(len(cells) for _, cells in records[-1 - min(_HEAD, len(records) // 2) : -1]):
            raise UserError(f"The file seems cut short: it ends in the middle of line {last_line}.")
    return from_records(records, header_line)


def _head(sample: str, separator: str) -> list[Record]:
    with suppress(UserError):
        return list(islice(_split(sample, separator), _HEAD))
    return []


def _split(text: str, separator: str, **dialect: Any) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, **dialect)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"has a quote that is never closed, or a cell of over {limits.MAX_CELL_LENGTH:,} characters"
        elif "end of data" in str(error):
            cause = "has a quote that is never closed, or the file is cut short there"
        else:
            cause = 'has a stray quote. Put the whole cell in quotes, and write a quote inside it as ""'
        raise _QuoteError(f"Line {line} {cause}.") from error


def _fit(head: list[Record]) -> tuple[int, bool, int, int]:
    """How much these first rows look like a table: known headers, several columns, and rows of the same width."""
    if not head:
        return 0, False, 0, 0
    header = head[_header_index(head)][1]
    alike = sum(len(cells) == len(header) for _, cells in head)
    return len(columns.guess(header)), len(header) > 1, alike, len(header)


def _header_index(head: list[Record]) -> int:
    """The row with the most known column names, or else the first that is as full as a usual row."""
    filled = [[cell for cell in cells if cell.strip()] for _, cells in head]
    usual = Counter(map(len, filled)).most_common(1)[0][0]
    known = [len(columns.guess(cells)) for cells in filled]
    sure = [
        count if count > 1 or count == len(cells) == usual else 0 for count, cells in zip(known, filled, strict=True)
    ]
    if max(sure):
        return sure.index(max(sure))
    return next(index for index, cells in enumerate(filled) if len(cells) >= usual)


def _from_sheets(sheets: workbooks.Sheets, wanted: str | None, header_line: int | None) -> Table:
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
        records = list(_within_limits(chain(heads[name], enumerate(sheets[name], _HEAD + 1))))
        table = from_records(records, header_line, ragged=True)
    except UserError as error:
        raise SheetError(f"Sheet “{name}”: {error}", name, list(sheets)) from error
    table.sheet, table.sheets = name, list(sheets)
    if not wanted and len(sheets) > 1:
        table.notes.append(f"The workbook has {len(sheets)} sheets, and “{name}” was read.")
    return table


def _within_limits(records: Iterable[Record]) -> Iterator[Record]:
    """The rows that hold anything."""
    rows = widest = 0
    for line, cells in records:
        joined = "".join(cells)
        rows += bool(joined.strip())
        if rows > limits.MAX_ROWS + 1 or line > 2 * limits.MAX_ROWS:
            raise UserError(f"The file has more than the limit of {limits.MAX_ROWS:,} rows.")
        if not joined.strip():
            continue
        if len(cells) > limits.MAX_COLUMNS:
            if any(cells[limits.MAX_COLUMNS :]):
                raise UserError(f"Line {line} has more than the limit of {limits.MAX_COLUMNS} columns.")
            del cells[limits.MAX_COLUMNS :]
        widest = max(widest, len(cells))
        if rows * widest > limits.MAX_CELLS:
            raise UserError(f"The file has more than the limit of {limits.MAX_CELLS:,} cells.")
        if len(joined) > limits.MAX_CELL_LENGTH and max(map(len, cells)) > limits.MAX_CELL_LENGTH:
            raise UserError(f"Line {line} has a cell of more than {limits.MAX_CELL_LENGTH:,} characters.")
        if "\0" in joined:
            raise UserError(f"Line {line} holds a NUL byte, which text cannot contain. Remove it and try again.")
        yield line, cells


def from_records(records: list[Record], header_line: int | None = None, *, ragged: bool = False) -> Table:
    """Find the header and square the rows. Only a sheet is `ragged`: in text, a cell too many means shifted cells."""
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
