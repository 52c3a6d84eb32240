"""The parts of a preview that every kind of file has. A preview is plain data, stored with its upload."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import IO, Any

from mapper.codelists import cells, columns
from mapper.codelists.columns import Columns
from mapper.codelists.keys import CDM_CODE_LENGTH, Keying
from mapper.codelists.problems import Problems
from mapper.codelists.rows import CodeRow
from mapper.codelists.tables import Table
from mapper.csv_writing import csv_rows, spreadsheet_safe
from mapper.errors import UserError

Preview = dict[str, Any]

FIRST_ROWS = 8
# How many rows are shown for each kind of problem or change.
ROWS_SHOWN = 200


class StalePreview(UserError):
    def __init__(self) -> None:
        super().__init__("The list has changed since the preview, so nothing was imported. Check the new preview.")


def digest(changes: Iterable[object]) -> str:
    """A digest of the changes that a preview showed, so that an import can refuse to make others."""
    hashed = hashlib.sha256()
    for change in changes:
        hashed.update(repr(change).encode())
    return hashed.hexdigest()[:20]


def of_table(table: Table, chosen: Columns, choosable: Mapping[str, str]) -> Preview:
    """`choosable` has a label for each field whose column the user may pick."""
    rows = islice(zip(table.lines, table.rows, strict=True), FIRST_ROWS)
    return {name: getattr(table, name) for name in ("headers", "header_line", "sheet", "sheets", "notes")} | {
        "rows": [[line, [cells.text(cell)[:200] for cell in row]] for line, row in rows],
        "row_count": len(table.rows),
        "columns": chosen,
        "columns_taken": columns.described(chosen),
        "choosable": list(choosable.items()),
    }


def of_keying(keying: Keying, rows: Sequence[CodeRow]) -> Preview:
    return {
        "keying": keying._asdict(),
        "pattern": keying.pattern,
        "example": next((keying.joined(row) for row in rows if not row.split_by), ""),
        "has_long_codes": any(len(keying.joined(row)) > CDM_CODE_LENGTH for row in rows),
        "has_split_codes": any(row.split_by for row in rows),
    }


def of_problems(problems: Problems) -> list[dict[str, Any]]:
    return [
        {"title": p.title, "error": p.error, "line": str(p), "count": len(p.rows), "rows": sorted(p.rows)[:ROWS_SHOWN]}
        for p in problems.all()
    ]


def write_problems(out: IO[bytes], problems: Problems) -> None:
    with csv_rows(out, ("row", "stops_import", "problem", "found"), "utf-8-sig") as write:
        for problem in problems.all():
            for line, detail in sorted(problem.rows):
                write((line or "", int(problem.error), problem.title, spreadsheet_safe(detail)))
