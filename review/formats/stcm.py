"""OMOP's SOURCE_TO_CONCEPT_MAP. It has no column for a role, so it holds event targets only."""

from collections.abc import Iterable, Sequence
from typing import IO

from mapper.codelists import cells
from mapper.codelists.columns import fold
from mapper.codelists.problems import Problems
from mapper.codelists.tables import Table
from mapper.csv_writing import csv_rows
from review.formats.table import choose_columns
from review.models import Status
from review.records import answers, cdm, parsing
from review.records.answers import Cells
from review.records.dates import EMPTY, DateColumn
from review.records.parsing import ImportOptions, ParsedFile
from review.records.types import ExportSummary, Heading, Record
from review.records.writing import NO_EVENT, ExportFormat, count_other_roles

KIND = "SOURCE_TO_CONCEPT_MAP"
SPELLINGS = {
    "code": "source_code",
    "source_concept": "source_concept_id",
    "source_vocabulary": "source_vocabulary_id",
    "name": "source_code_description",
    "target": "target_concept_id",
    "target_vocabulary": "target_vocabulary_id",
} | {column: column for column in cdm.VALIDITY_COLUMNS}
RETIRED = "A row has an invalid_reason, so it no longer holds and is skipped."
BAD_SOURCE_CONCEPT = "A source_concept_id is not a whole number. A spreadsheet may have rounded it."
BAD_DATE = "A date cannot be read, or could be read with either the day or the month first. Write it as 2024-12-31."
_DATES = cdm.VALIDITY_COLUMNS[:2]


def recognises(headers: Sequence[str]) -> bool:
    needed = {fold(SPELLINGS[name]) for name in ("code", "source_vocabulary", "target")}
    names = set(map(fold, headers))
    return needed <= names and (fold(SPELLINGS["name"]) in names or names <= set(map(fold, SPELLINGS.values())))


def read(table: Table, options: ImportOptions) -> ParsedFile:
    standard = parsing.guess(table.headers, SPELLINGS)
    found = ParsedFile(KIND, table, choose_columns(table, standard | options.columns))
    found.events_only = not {"role", "relationship"} & found.columns.keys()
    standing = []
    for record, given, _ in parsing.rows(found):
        if given.get("invalid_reason", "").strip().upper() not in EMPTY:
            found.problems.add(RETIRED, record.row.line, record.code)
        else:
            answers.read(record, given, found.problems)
            standing.append((record, given))
    found.records = [record for record, _ in standing]
    _keep_cdm_columns(standing, found.problems)
    return found


def _keep_cdm_columns(rows: list[tuple[Record, Cells]], problems: Problems) -> None:
    """Keep the source concept ids and the dates with the codes, unless they are the defaults in every row."""
    dates = DateColumn(given.get(column, "") for _, given in rows for column in _DATES)
    concepts, periods = [], []
    for record, given in rows:
        concept = cells.concepts(given.get("source_concept", ""))
        if not concept or (concept[0].isdecimal() and len(concept) == 1):
            concepts.append("".join(concept))
        else:
            concepts.append("")
            problems.add(BAD_SOURCE_CONCEPT, record.row.line, given["source_concept"], error=True)
        period = []
        for column, default in zip(_DATES, cdm.ALWAYS, strict=True):
            try:
                period.append(dates.read(given.get(column, "")) or default)
            except ValueError:
                period.append(default)
                problems.add(BAD_DATE, record.row.line, given[column], error=True)
        periods.append((period[0], period[1]))
    has_concepts, has_periods = any(concepts), any(period != cdm.ALWAYS for period in periods)
    dated = {record.code for (record, _), period in zip(rows, periods, strict=True) if period != cdm.ALWAYS}
    for (record, _), concept_id, (start, end) in zip(rows, concepts, periods, strict=True):
        if has_concepts:
            record.row.extra[cdm.SOURCE_CONCEPT] = concept_id
        if has_periods:
            targets = [target.concept_id or 0 for target in record.targets] or [0]
            texts = [cdm.period_text(target, start, end) for target in targets if record.code in dated]
            record.row.extra[cdm.PERIODS] = "; ".join(texts)


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    with csv_rows(out, SPELLINGS.values()) as add:
        for record in cdm.fitting(records):
            count_other_roles(record, summary)
            targets = [(target.concept_id, target.vocabulary) for target in record.events]
            if record.status == Status.NO_MATCH:
                targets = [(0, "None")]
            if not targets:
                summary.left_out[NO_EVENT] += 1
                continue
            name = cdm.description(record, summary)
            source = (record.code, record.source_concept_id, heading.of(record).source_vocabulary_id, name)
            rows = [(*source, *target, *period, "") for target in targets for period in cdm.periods(record, target[0])]
            for row in rows:
                add(row)
            summary.count(record, len(rows))


EXPORTS = [
    ExportFormat(
        "stcm",
        "SOURCE_TO_CONCEPT_MAP",
        "Event targets and no-matches, for an OMOP ETL.",
        write,
        "-source_to_concept_map.csv",
        etl=True,
        needs_omop_ids=True,
    )
]
