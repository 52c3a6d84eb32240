"""The cells of an Excel sheet as the text that a person sees in them."""

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from mapper.codelists import limits
from mapper.errors import UserError

XLSX_START = b"PK\x03\x04"
XLS_START = b"\xd0\xcf\x11\xe0"

# Each visible sheet's rows, read on demand, from the first row of the sheet.
Sheets = dict[str, Iterator[list[str]]]

_DAMAGED = "This is not a whole Excel workbook: it is cut short, damaged or protected by a password. Save it again."
# openpyxl has no error of its own for a broken file.
FAULTS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)
_MAX_ELEMENT_BYTES = 4 * limits.MAX_ROW_LENGTH
_ROW_OR_TEXT = re.compile(rb"<(\w+:)?(row|si)[ >]")
_NEVER_READ = re.compile(r"xl/(media|embeddings|pivotCache|externalLinks|drawings|model|calcChain|comments|vbaProject)")
_ZERO_PADDED = re.compile(r"0+(\.0+)?")
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")


def expanded_size(path: Path) -> int:
    """How many bytes a reader has to go through. Unpacking never goes past the sizes that an archive declares."""
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except FAULTS:
        return path.stat().st_size


@contextmanager
def open_xlsx(path: Path) -> Iterator[Sheets]:
    """openpyxl streams, and knows the number formats that show a code's leading zeros; calamine does neither."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            _check_parts(archive)
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book,
        ):
            yield {sheet.title: _xlsx_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except FAULTS as error:
        raise UserError(_DAMAGED) from error


def _check_parts(archive: zipfile.ZipFile) -> None:
    """openpyxl holds each row, each text and the styles whole, in many times the memory that their XML takes."""
    if sum(part.file_size for part in archive.infolist()) > limits.MAX_EXPANDED_BYTES:
        raise UserError(f"The workbook unpacks to more than the limit of {limits.MAX_EXPANDED_BYTES // 10**6} MB.")
    if not any(name.startswith("xl/") for name in archive.namelist()):
        raise UserError("This is a zip archive, not an Excel workbook. Give the table as a .csv or .xlsx file.")
    for part in archive.infolist():
        if part.file_size > _MAX_ELEMENT_BYTES and not _NEVER_READ.match(part.filename):
            with archive.open(part) as xml:
                while block := xml.read(_MAX_ELEMENT_BYTES):
                    if len(block) == _MAX_ELEMENT_BYTES and not _ROW_OR_TEXT.search(block):
                        size = _MAX_ELEMENT_BYTES // 10**6
                        raise UserError(f"The workbook has a row, a cell or formatting past the limit of {size} MB.")


def _xlsx_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Many programs write a wrong size, which would hide rows.
    for row in sheet.iter_rows():
        yield [_text(cell.value, cell.number_format if cell.data_type == "n" else "") for cell in row]


@contextmanager
def open_xls(path: Path) -> Iterator[Sheets]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def rows(name: str) -> Iterator[list[str]]:
        for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False):
            yield [_text(value, "") for value in row]

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield {s.name: rows(s.name) for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible}
    except CalamineError as error:
        raise UserError(_DAMAGED) from error


def _text(value: object, number_format: str | None) -> str:
    match value:
        case None:
            return ""
        case str():
            return _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), value) if "_x" in value else value
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(Decimal(str(value)).normalize(), number_format or "")
        case datetime.datetime():
            return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def _number(value: Decimal, number_format: str) -> str:
    """Zeros that the format adds belong to a code (`007`, `250.00`). Digits that it hides are never rounded away."""
    text = f"{value:f}"
    if value.is_finite() and value >= 0 and _ZERO_PADDED.fullmatch(number_format):
        whole, _, fraction = text.partition(".")
        zeros, _, decimals = number_format.partition(".")
        return f"{whole.zfill(len(zeros))}.{fraction.ljust(len(decimals), '0')}".removesuffix(".")
    return text
