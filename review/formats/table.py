"""A plain table with one row per code and target, as CSV or Excel."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import IO

from mapper.codelists import columns, limits
from mapper.codelists.columns import Columns, fold
from mapper.codelists.rows import EXTRA
from mapper.codelists.tables import Table
from mapper.csv_writing import csv_rows, spreadsheet_safe, unguarded
from mapper.errors import UserError
from mapper.millis import from_millis
from review.decisions.targets import TargetSpec
from review.models import Status
from review.records import answers, marker, parsing, words
from review.records.answers import Cells
from review.records.parsing import ImportOptions, NeedsColumns, ParsedFile
from review.records.types import CONTEXT, ExportSummary, Heading, Record
from review.records.writing import ExportFormat

# Our own columns, by field.
HEADERS = {
    "code": "source_code",
    "name": "source_name",
    "specimen": "specimen",
    "unit": "unit",
    "category": "category",
    "local_name": "source_name_local",
    "examples": "example_results",
    "frequency": "frequency",
    "status": "mapping_status",
    "settled": "settled",
    "machine": "auto_accepted",
    "role": "target_role",
    "target": "target_concept_id",
    "target_vocabulary": "target_vocabulary",
    "target_code": "target_code",
    "target_name": "target_name",
    "target_domain": "target_domain",
    "target_valid": "target_valid",
    "equivalence": "equivalence",
    "comment": "comment",
    "author": "decided_by",
    "time": "decided_at",
    "reviewer": "assigned_to",
    "discussion": "discussion",
}
# The headers that other programs use for these fields, in addition to those of a code list.
SPELLINGS = {
    "target": """target_concept_id concept_id omop_concept_id omop_id standard_concept_id target_id target
        target_concept_ids""",
    "target_code": "target_code target_concept_code loinc loinc_code loinc_num loinc_number concept_code",
    "target_vocabulary": "target_vocabulary target_vocabulary_id vocabulary_id",
    "target_name": "target_name target_concept_name concept_name loinc_name long_common_name",
    "target_domain": "target_domain target_domain_id domain_id",
    "source_vocabulary": "source_vocabulary_id source_vocabulary",
    "status": """mapping_status review_status approval_status map_status match_status validation_status qa_status
        mapping_state review_state status decision""",
    "approval": "approved is_approved accepted verified validated confirmed reviewed checked correct ok",
    "objection": """rejected is_rejected wrong incorrect needs_review to_review to_check to_verify unsure uncertain
        flagged ignore exclude excluded do_not_use""",
    "role": "target_role mapping_type role",
    "relationship": "relationship_id relationship relationship_type predicate_id predicate",
    "equivalence": "equivalence",
    "comment": "comment comments",
    "author": "decided_by status_set_by approved_by reviewed_by mapped_by author reviewer",
    "time": "decided_at status_set_on approved_on reviewed_on",
    "machine": "auto_accepted",
    "settled": "settled",
}
CHOOSABLE = {name: label for name, label in columns.LABELS.items() if name != "target"} | {
    "target": "Target concept id",
    "target_code": "Target code, such as LOINC",
    "role": "Target role",
    "status": "Status",
    "author": "Author",
    "comment": "Comment",
}
# A project's table starts with these. Its lists' other columns share one cell, or 200 lists would make it far too wide.
LIST_HEADERS, OTHER_COLUMNS = ("list", "source_vocabulary_id"), "other_columns"
EXCEL_ROWS = 1_048_576
# A status of the source's own, such as `test_status`, says whether the code is in use and is not meant here.
_STATUS_HEADER = re.compile(
    r"(status|statut|estado).*|state|verdict|review|qa|check|(map|review|approv|check|final|qc).*status"
)
# A column with more different values than this holds no verdicts.
_MAX_VERDICTS = 50


def read(table: Table, options: ImportOptions) -> ParsedFile:
    ours = marker.COLUMN in table.headers and {"source_code", "mapping_status"} <= set(table.headers)
    if ours:
        table.headers = list(map(unguarded, table.headers))
        if not table.sheet:
            for cells in table.rows:
                cells[:] = map(unguarded, cells)
        at = {name: header for name, header in HEADERS.items() if header in table.headers} | {"marker": marker.COLUMN}
        if tuple(table.headers[:2]) == LIST_HEADERS:
            at["source_vocabulary"] = LIST_HEADERS[1]
    else:
        at = choose_columns(table, options.columns)
        if fold(at.get("source_vocabulary", "")) in map(fold, options.key or ()):
            # If the source vocabulary is part of the key, one list can hold several vocabularies.
            at.pop("source_vocabulary", None)
    found = ParsedFile("plain table", table, at, exact_names=ours, free_columns=not ours)
    if not {"target", "target_code"} & at.keys():
        raise NeedsColumns("the targets", found)
    if not {"code", "name"} & at.keys():
        raise NeedsColumns("the codes or their names", found)
    for record, given, marks in parsing.rows(found):
        answers.read(record, given, found.problems)
        if record.status == Status.NOT_REVIEWED and not record.targets:
            record.targets = tuple(map(TargetSpec.named, marks.get("suggested", ())))
        if given.get("discussion", "").strip():
            record.row.extra["Earlier discussion"] = given["discussion"].strip()
        _read_flags(record, given)
    return found


def choose_columns(table: Table, given: Columns) -> Columns:
    """The given columns, where an empty header means none, and guesses for the other fields."""
    named = {name: columns.find(table.headers, header) for name, header in given.items() if header}
    free = [header for header in table.headers if header not in named.values()]
    guessed = {name: header for name, header in parsing.guess(free, SPELLINGS).items() if _fits(table, name, header)}
    if "machine" in guessed:
        guessed |= parsing.guess(free, {"rank": "rank", "score": "confidence", "raw_score": "score"})
    guessed = columns.guess([header for header in free if header not in guessed.values()]) | guessed
    if "status" in given:  # The user has said where the statuses are, or that there are none.
        guessed.pop("approval", None)
    if given.get("status") == "":
        guessed.pop("objection", None)
    else:
        others = [header for header in free if header not in guessed.values()]
        guessed |= _unusual_statuses(table, others, guessed | named)
    if "target_code" in named:  # The user's choice must not lose to a guessed id column.
        guessed.pop("target", None)
    return {name: header for name, header in guessed.items() if name not in given} | named


def _fits(table: Table, name: str, header: str) -> bool:
    """A column called `role` or `mapping_type` may be about something else, which its values show."""
    if name != "role" or fold(header) == "targetrole":
        return True
    index = table.headers.index(header)
    return any(fold(value) in words.ROLES for value in {cells[index] for cells in table.rows})


def _unusual_statuses(table: Table, headers: Sequence[str], taken: Columns) -> Columns:
    """Those of these columns that judge the rows. Overlooking one would approve rows that the file does not."""
    verdicts, found = [header for header in headers if _holds_verdicts(table, header)], {}
    likely = [header for header in headers if header in verdicts or _STATUS_HEADER.fullmatch(fold(header))]
    if likely and not {"status", "approval"} & taken.keys():
        found["status"] = likely[0]
    if second := next((header for header in reversed(verdicts) if header not in found.values()), ""):
        found["second_status"] = second
    return found


def _holds_verdicts(table: Table, header: str) -> bool:
    index = table.headers.index(header)
    written = {cells[index] for cells in table.rows}
    values = set(map(fold, written)) - {""} if len(written) <= _MAX_VERDICTS else set()
    return 2 * len(values & words.VERDICTS) >= len(values) > 0


def _read_flags(record: Record, given: Cells) -> None:
    record.machine |= words.is_yes(given.get("machine", ""))
    if "settled" in given:
        record.settled = words.is_yes(given["settled"]) or not record.machine
    if "rank" in given:  # The candidates that `map_codes` writes: nobody has decided any of them.
        record.settled = False
        if answers.number(given["rank"]) != 1:
            record.targets = ()
        if not (record.machine and record.targets):
            record.status, record.machine = Status.NOT_REVIEWED.value, False


def write_csv(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    # Without the byte order mark, Excel reads the file in the local code page.
    with csv_rows(out, map(spreadsheet_safe, _headers(heading)), "utf-8-sig") as add:
        for cells in _rows(heading, records, summary):
            add([spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in cells])


def write_excel(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(out, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        book.set_properties({"created": datetime.combine(heading.day, datetime.min.time())})
        sheet, text = book.add_worksheet("Mappings"), book.add_format({"num_format": "@"})
        headers, bold, last = _headers(heading), book.add_format({"bold": True}), 0
        sheet.freeze_panes(1, 1)
        for column, header in enumerate(headers):
            sheet.set_column(column, column, 44 if header.endswith(("_name", "comment")) else 17)
            sheet.write_string(0, column, header, bold)
        for last, cells in enumerate(_rows(heading, records, summary), 1):
            if last >= EXCEL_ROWS:
                raise UserError(f"An Excel sheet holds {EXCEL_ROWS:,} rows, and this table has more. Export it as CSV.")
            for column, cell in enumerate(cells):
                if isinstance(cell, int):
                    sheet.write_number(last, column, cell)
                elif cell and sheet.write_string(last, column, cell, text):
                    summary.notes[f"Cells shortened to Excel's {limits.MAX_CELL_LENGTH:,} characters"] += 1
        sheet.autofilter(0, 0, last, len(headers) - 1)
        about = book.add_worksheet("Summary")
        for line, sentence in enumerate(summary.lines()):
            about.write_string(line, 0, sentence)
        book.close()


def _extra_columns(heading: Heading) -> Sequence[str]:
    """The other columns that get a column of their own. In a project, those are the ones that a key needs."""
    keys = [column.removeprefix(EXTRA) for column in heading.key_columns if column.startswith(EXTRA)]
    return keys if heading.lists else heading.extra_columns


def _headers(heading: Heading) -> list[str]:
    first, last = (LIST_HEADERS, (OTHER_COLUMNS,)) if heading.lists else ((), ())
    extra = marker.extra_headers(_extra_columns(heading), (*first, *HEADERS.values(), *last))
    return [*first, *HEADERS.values(), *extra, *last, marker.COLUMN]


def _rows(
    heading: Heading, records: Iterable[Record], summary: ExportSummary
) -> Iterator[tuple[str | int | None, ...]]:
    extra_columns = _extra_columns(heading)
    for record in records:
        row, own = record.row, heading.of(record)
        source: list[str | int | None] = [record.code, row.name, *map(row.value, CONTEXT), row.frequency]
        state = (record.status, int(record.settled), int(record.machine))
        when = from_millis(record.decided_at).isoformat(timespec="milliseconds") if record.decided_at else ""
        said = (record.equivalence, record.comment, answers.signed(record), when, record.reviewer, record.discussion)
        marks = marker.write(record, own.keying, supplied=row.supplied, suggested=row.suggested)
        others = [row.extra.get(name, "") for name in extra_columns]
        if heading.lists:
            source[:0] = own.name, own.source_vocabulary_id
            rest = {name: value for name, value in row.extra.items() if value and name not in extra_columns}
            others.append(json.dumps(rest, ensure_ascii=False) if rest else "")
        # A suggestion in the target columns would be taken for a mapping.
        targets = () if record.status == Status.NOT_REVIEWED else record.targets
        for concept in list(map(_target_cells, targets)) or [_no_target(heading, record)]:
            yield *source, *state, *concept, *said, *others, marks
        summary.count(record, len(targets) or 1)


def _target_cells(target: TargetSpec) -> tuple[str | int | None, ...]:
    return target.role, target.concept_id, target.vocabulary, target.code, target.name, target.domain, int(target.valid)


def _no_target(heading: Heading, record: Record) -> tuple[str | int | None, ...]:
    return None, 0 if record.status == Status.NO_MATCH and heading.has_omop_ids else None, *[None] * 5


EXPORTS = [
    ExportFormat("table", "Table (CSV)", "Every code with its targets, comments and columns.", write_csv, ".csv"),
    ExportFormat(
        "xlsx",
        "Table (Excel)",
        "The same table, with codes kept as text.",
        write_excel,
        ".xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ),
]
