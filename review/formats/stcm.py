"""OMOP's SOURCE_TO_CONCEPT_MAP. It has no column for a role, so it holds event targets only."""

from collections.abc import Iterable, Sequence
from typing import IO

from mapper.codelists.columns import fold, listing
from mapper.codelists.tables import Table
from mapper.csv_writing import csv_rows
from mapper.errors import UserError
from review.formats.table import choose_columns
from review.models import Status
from review.records import cdm, parsing
from review.records.parsing import ImportOptions, ParsedFile
from review.records.types import ExportSummary, Heading, Record
from review.records.writing import NO_EVENT, ExportFormat, count_other_roles

SPELLINGS = {
    "code": "source_code",
    "source_concept": "source_concept_id",
    "source_vocabulary": "source_vocabulary_id",
    "name": "source_code_description",
    "target": "target_concept_id",
    "target_vocabulary": "target_vocabulary_id",
} | {column: column for column in cdm.VALIDITY_COLUMNS}
RETIRED = "A row has an invalid_reason, so it no longer holds and is skipped."


def recognises(headers: Sequence[str]) -> bool:
    needed = {fold(SPELLINGS[name]) for name in ("code", "source_vocabulary", "target")}
    names = set(map(fold, headers))
    return needed <= names and (fold(SPELLINGS["name"]) in names or names <= set(map(fold, SPELLINGS.values())))


def read(table: Table, options: ImportOptions) -> ParsedFile:
    standard = parsing.guess(table.headers, SPELLINGS)
    found = ParsedFile("SOURCE_TO_CONCEPT_MAP", table, choose_columns(table, standard | options.columns))
    by_vocabulary: dict[str, list[Record]] = {}
    for record, given, _ in parsing.rows(found):
        if given.get("invalid_reason", "").strip().upper() in ("D", "U"):
            found.problems.add(RETIRED, record.row.line, record.code)
        else:
            parsing.answer(record, given, found.problems)
            by_vocabulary.setdefault(given["source_vocabulary"].strip(), []).append(record)
    found.source_vocabularies = sorted(by_vocabulary)
    if options.source_vocabulary and options.source_vocabulary not in by_vocabulary:
        raise UserError(
            f"The file has no source vocabulary “{options.source_vocabulary}”. It has: {listing(by_vocabulary)}."
        )
    if options.source_vocabulary or len(by_vocabulary) == 1:
        found.source_vocabulary = options.source_vocabulary or found.source_vocabularies[0]
        found.records = by_vocabulary[found.source_vocabulary]
    else:
        found.records = []
    return found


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
            source = (record.code, cdm.source_concept_id(record), heading.source_vocabulary_id, name)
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
