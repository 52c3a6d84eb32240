"""From the rows of a table to records. Each format says which column is which; the cells are read here."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from mapper.codelists import cells, columns, reading
from mapper.codelists.columns import Columns, fold
from mapper.codelists.keys import Keying
from mapper.codelists.problems import Problems
from mapper.codelists.rows import EXTRA
from mapper.codelists.tables import Table
from mapper.errors import UserError
from mapper.millis import to_millis
from ml.types import MAPS_TO
from review.decisions.builders import MACHINE_NAME
from review.decisions.targets import TargetSpec
from review.models import Equivalence, Status, TargetRole
from review.records import marker
from review.records.types import Record

# The cells of one row, by field.
Cells = Mapping[str, str]

UNKNOWN_STATUS = "A status is not one that Leveret knows, so the row's target is only a suggestion."
UNKNOWN_ROLE = f"A target's role is not one of {', '.join(TargetRole.values)}."
UNKNOWN_EQUIVALENCE = "An equivalence is not one that Leveret knows, and is left empty."
ROUNDED_TIME = "A spreadsheet has rounded a time, so its date is approximate."
BAD_TIME = "A time is neither epoch milliseconds nor a date such as 2024-12-31, so the time of the import is used."

_UNDECIDED = "unchecked auto_mapped auto_mapped_to_1 unreviewed pending draft suggested rejected open"
STATUSES: dict[str, str] = (
    {fold(str(word)): status.value for status in Status for word in (status.value, status.label)}
    | {fold(word): Status.NOT_REVIEWED.value for word in (*_UNDECIDED.split(), Status.PROPOSED, Status.DISPUTED)}
    | {fold(str(status.label)): Status.NOT_REVIEWED.value for status in (Status.PROPOSED, Status.DISPUTED)}
    | {"ignored": Status.NOT_CLINICAL.value, "accepted": Status.APPROVED.value}
)
ROLES: dict[str, str] = {fold(str(word)): role.value for role in TargetRole for word in (role.value, role.label)}
EQUIVALENCES: dict[str, str] = {fold(value): value for value in Equivalence.values} | {"unreviewed": ""}
_NUMBER = re.compile(r"-?[0-9]{1,20}([.,][0-9]+)?(e[+-]?[0-9]{1,2})?", re.IGNORECASE)
_LAST_TIME = to_millis(datetime(2200, 1, 1, tzinfo=UTC))
_word = lru_cache(1000)(fold)


@dataclass(frozen=True)
class ImportOptions:
    """The answers to the preview's questions, which are also the command's options."""

    sheet: str = ""
    encoding: str = ""
    header_line: int | None = None
    # Headers by field, for a plain table whose columns are not guessed right.
    columns: dict[str, str] = field(default_factory=dict)
    # For a new list: the columns that join the code in its key, and how exports write it.
    key: Sequence[str] | None = None
    separator: str = ""
    short_codes: bool | None = None
    # Which one to take from a SOURCE_TO_CONCEPT_MAP that holds several.
    source_vocabulary: str = ""
    # The file's targets are not decisions.
    suggestions: bool = False
    # Authors who are machines. None guesses from their names.
    machines: Sequence[str] | None = None
    # Machines' rows stay out of the ETL, even where the file approves them.
    hold_machines: bool = False
    # The file wins every conflict. With `conflicts_seen`, only if they are still those that the preview showed.
    overwrite: bool = False
    conflicts_seen: str = ""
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

    def questions(self) -> dict[str, Any]:
        """The choices that the file offers, for the preview."""
        return {
            "sheets": self.table.sheets,
            "sheet": self.table.sheet,
            "source_vocabularies": self.source_vocabularies[:200],
            "headers": self.table.headers if self.free_columns else [],
            "columns": self.columns,
        }


class NeedsColumns(UserError):
    """The file is a table, but the user has to say which column is which."""

    def __init__(self, what: str, found: ParsedFile) -> None:
        headers = columns.listing(found.table.headers)
        super().__init__(f"No column was recognised as {what}. Say which it is: {headers}.")
        self.questions = found.questions()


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
    at = [(name, table.headers.index(header)) for name, header in found.columns.items()]
    names = {header: extra_name(header, prefix) for header in table.headers}
    by_line = dict(zip(table.lines, table.rows, strict=True))
    for row in reading.parse(table, found.columns, found.problems):
        raw = by_line[row.line]
        given = {name: raw[index] for name, index in at}
        row.extra = {names[header]: value for header, value in row.extra.items()}
        record, marks = Record(row.code, row), marker.read(given.get("marker", ""))
        if marks:
            marker.restore(record, marks)
            found.keying = found.keying or marker.keying(marks)
        found.records.append(record)
        yield record, given, marks


def extra_name(header: str, prefix: str) -> str:
    return header.removeprefix(prefix).strip().removeprefix(EXTRA) or header


def answer(record: Record, given: Cells, problems: Problems) -> None:
    """Read a row's answer. Where the file has no statuses, a target is an approval and concept 0 a no-match."""
    line = record.row.line
    record.targets = _targets(record, given, problems)
    if "status" in given:
        word = _word(given["status"])
        if word and word not in STATUSES:
            problems.add(UNKNOWN_STATUS, line, given["status"])
        record.status = STATUSES.get(word, Status.NOT_REVIEWED.value)
    elif record.targets or is_zero(given.get("target", "")):
        record.status = Status.APPROVED.value
    if not record.targets and record.status in (Status.APPROVED, Status.AUTO_ACCEPTED):
        record.status = Status.NO_MATCH.value
    if word := _word(given.get("equivalence", "")):
        if word not in EQUIVALENCES:
            problems.add(UNKNOWN_EQUIVALENCE, line, given["equivalence"])
        record.equivalence = EQUIVALENCES.get(word, "")
    record.author, record.comment = given.get("author", "").strip(), given.get("comment", "").strip()
    record.machine = record.author.startswith(MACHINE_NAME) or record.status == Status.AUTO_ACCEPTED
    record.author = record.author.removeprefix(MACHINE_NAME).strip() or record.author
    record.decided_at = _time(given.get("time", ""), line, problems)
    record.reviewer = given.get("reviewer", "").strip()
    record.score = min(max(number(given.get("score", "")) or 0.0, 0.0), 1.0)
    record.settled = True


def signed(record: Record) -> str:
    """The author as exports write it: a machine's name always starts with Usagi's own word for one."""
    if record.machine and not record.author.startswith(MACHINE_NAME):
        return f"{MACHINE_NAME} {record.author}".strip()
    return record.author


def number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell := cell.strip()) else None


def is_zero(cell: str) -> bool:
    return number(cell) == 0


def _targets(record: Record, given: Cells, problems: Problems) -> tuple[TargetSpec, ...]:
    reference, code = given.get("target", ""), given.get("target_code", "").strip()
    vocabulary = given.get("target_vocabulary", "").strip()
    if is_zero(reference):
        return ()
    if reference.isdecimal() or "E+" in reference:  # A rounded id must not be split at its decimal comma.
        targets = [TargetSpec.named(reference)]
    else:
        targets = [TargetSpec.named(value) for value in cells.concepts(reference)]
    if len(targets) == 1 and targets[0].concept_id and code:
        targets = [targets[0]._replace(vocabulary=vocabulary or TargetSpec.named(code).vocabulary, code=code)]
    elif not targets:
        codes = [code] if code and vocabulary else cells.concepts(code)
        named = [(value, TargetSpec.named(value)) for value in codes]
        targets = [
            t if t.vocabulary and not vocabulary else TargetSpec(vocabulary=vocabulary, code=c) for c, t in named
        ]
    word = _word(given.get("role", ""))
    if targets and word and word not in ROLES:
        problems.add(UNKNOWN_ROLE, record.row.line, given["role"], error=True)
    return tuple(
        TargetSpec(
            ROLES.get(word, MAPS_TO),
            target.concept_id,
            target.vocabulary,
            target.code,
            given.get("target_name", "").strip(),
            given.get("target_domain", "").strip(),
            given.get("created_by", "").strip(),
            _time(given.get("created_at", ""), record.row.line, problems),
        )
        for target in targets
    )


def _time(cell: str, line: int, problems: Problems) -> int:
    if not (cell := cell.strip()):
        return 0
    millis = number(cell)
    if millis is None:
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell)
            millis = to_millis(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    elif 0 < millis < 10**11:  # Seconds, or a spreadsheet's day number.
        millis = None
    elif "e" in cell.lower():
        problems.add(ROUNDED_TIME, line, cell)
    if millis is None or not 0 <= millis < _LAST_TIME:
        problems.add(BAD_TIME, line, cell)
        return 0
    return int(millis)


def require(found: ParsedFile, **headers: str) -> None:
    if missing := [header for name, header in headers.items() if name not in found.columns]:
        raise UserError(f"This looks like a {found.kind}, but it lacks the column {columns.listing(missing)}.")
