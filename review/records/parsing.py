"""From the rows of a table to records. Each format says which column is which; `answers` reads the cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mapper.codelists import cells, columns, reading
from mapper.codelists.columns import Columns, fold
from mapper.codelists.files import Choices
from mapper.codelists.keys import Keying
from mapper.codelists.problems import Problems
from mapper.codelists.rows import EXTRA
from mapper.codelists.tables import Table
from mapper.errors import UserError
from review.records import marker
from review.records.answers import Cells
from review.records.types import Record


@dataclass(frozen=True)
class ImportOptions(Choices):
    """The answers to the preview's questions, which are also the command's options."""

    # One of `review.imports.wizard.KINDS`. Empty means that it is guessed.
    holds: str = ""
    # The digest of the changes that the preview showed. With it, an import makes those changes or none.
    previewed: str = ""
    # The file's targets are not decisions.
    suggestions: bool = False
    # Authors who are machines. None guesses from their names.
    machines: Sequence[str] | None = None
    # Machines' rows stay out of the ETL, even where the file approves them.
    hold_machines: bool = False
    # The file wins every conflict.
    overwrite: bool = False
    # Jobs that version 0.2.0 queued have this digest of the conflicts in place of `previewed`.
    conflicts_seen: str = ""
    # The file's answers may bypass a list's second or blind review.
    skip_review: bool = False
    # The conflicts that the file wins, by their tokens.
    take: Sequence[str] = ()


@dataclass
class ParsedFile:
    """A file's rows, one record each, and what else it tells."""

    kind: str
    table: Table
    columns: Columns
    problems: Problems = field(default_factory=Problems)
    records: list[Record] = field(default_factory=list)
    keying: Keying | None = None
    source_vocabularies: list[str] = field(default_factory=list)
    source_vocabulary: str = ""
    # Its names are those that a reviewer saw, not free descriptions.
    exact_names: bool = False
    # Only adjacent rows belong to one answer.
    in_runs: bool = False
    # The user may say which column is which.
    free_columns: bool = False
    # The format has no place for a value or a unit, so their absence says nothing.
    events_only: bool = False
    # False for a format that only ever lists codes.
    has_answers: bool = True
    # Leveret wrote it, so it may be wider than an upload and have longer cells.
    is_our_export: bool = False


class NeedsColumns(UserError):
    """The file is a table, but the user has to say which column is which."""

    def __init__(self, what: str, found: ParsedFile) -> None:
        headers = columns.listing(found.table.headers)
        super().__init__(f"No column was recognised as {what}. Say which it is: {headers}.")
        self.found = found


def guess(headers: Sequence[str], spellings: Mapping[str, str]) -> Columns:
    """The first header for each field, from its spellings, best first."""
    free = {fold(header): header for header in reversed(headers)}
    found = {}
    for name, words in spellings.items():
        if match := next((word for word in map(fold, words.split()) if word in free), None):
            found[name] = free.pop(match)
    return found


def rows(found: ParsedFile, prefix: str = "") -> Iterator[tuple[Record, Cells, marker.Marks]]:
    """Each row as a record that has its code but no answer yet. `prefix` comes off the other columns' headers."""
    table = found.table
    found.is_our_export |= "marker" in found.columns
    at = [(name, table.headers.index(header)) for name, header in found.columns.items()]
    names = {header: extra_name(header, prefix) for header in table.headers}
    by_line = dict(zip(table.lines, table.rows, strict=True))
    for row in reading.parse(table, found.columns, found.problems):
        raw = by_line[row.line]
        given = {name: raw[index] for name, index in at}
        row.extra = {names[header]: value for header, value in row.extra.items()}
        record, marks = Record(row.code, row), marker.read(given.get("marker", ""))
        record.source_vocabulary = cells.text(given.get("source_vocabulary", ""))
        if marks:
            marker.restore(record, marks)
            found.keying = found.keying or marker.keying(marks)
        found.records.append(record)
        yield record, given, marks


def extra_name(header: str, prefix: str) -> str:
    return header.removeprefix(prefix).strip().removeprefix(EXTRA) or header


def require(found: ParsedFile, **headers: str) -> None:
    if missing := [header for name, header in headers.items() if name not in found.columns]:
        raise UserError(f"This looks like a {found.kind}, but it lacks the column {columns.listing(missing)}.")
