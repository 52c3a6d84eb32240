"""What a Usagi file or a table has no column for, so that importing our own export loses nothing.

It rides in one column as a URL query, which has nothing that Usagi or a spreadsheet would alter.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.parse import parse_qs, urlencode

from mapper.codelists import cells, columns, keys, limits
from mapper.codelists.keys import Keying
from mapper.codelists.rows import EXTRA, TEXT_FIELDS
from mapper.errors import UserError
from review.records.types import Record

COLUMN = "leveret"
Marks = dict[str, list[str]]


def write(record: Record, keying: Keying, **more: Sequence[object]) -> str:
    marks: dict[str, Sequence[object]] = {}
    if keying != Keying():
        marks = {"key": keying.columns, "join": [keying.separator], "short": [1] * keying.short_codes}
    if record.code != record.row.code:
        marks["code"] = [record.row.code]
    if record.row.split_by:
        marks["split"] = record.row.split_by
    return urlencode(marks | more, doseq=True) if marks or any(more.values()) else ""


def read(cell: str) -> Marks:
    marks = parse_qs(cell.strip(), keep_blank_values=True) if cell else {}
    if any("\0" in value or len(value) > limits.MAX_TERM_LENGTH for values in marks.values() for value in values):
        raise UserError(f"The column “{COLUMN}” has been changed into something unreadable. Empty it or remove it.")
    return marks


def restore(record: Record, marks: Marks) -> None:
    """Put back the parts of the code that the file's own columns could not hold."""
    if "code" in marks:
        record.row.code = marks["code"][0]
    record.row.split_by = _key_columns(marks.get("split", ()))
    record.row.supplied += [value for value in marks.get("supplied", ()) if value not in record.row.supplied]
    with suppress(KeyError, ValueError):
        record.row.frequency = cells.frequency(marks["frequency"][0])


def keying(marks: Marks) -> Keying | None:
    separator = marks.get("join", [""])[0]
    if separator not in keys.SEPARATORS:
        return None
    return Keying(tuple(_key_columns(marks.get("key", ()))), separator, "short" in marks)


def _key_columns(named: Iterable[str]) -> list[str]:
    return [column for column in named if column in TEXT_FIELDS[1:] or column.startswith(EXTRA)]


def extra_headers(names: Iterable[str], reserved: Iterable[str]) -> list[str]:
    """Headers for the list's other columns. One that could be taken for a column of ours gets a prefix."""
    taken = set(map(columns.fold, (*reserved, COLUMN)))
    return [EXTRA + name if columns.fold(name) in taken or name.startswith(EXTRA) else name for name in names]
