"""The lookup that an ETL joins its source rows to: one row for each code and event, whatever the code's status."""

from collections.abc import Iterable
from dataclasses import replace
from typing import IO

from mapper.codelists.rows import EXTRA
from mapper.csv_writing import csv_rows
from review.models import TargetRole
from review.records import cdm
from review.records.types import ExportSummary, Heading, Record
from review.records.writing import ExportFormat, count_other_roles, note_formulas

SOURCE = ("source_vocabulary_id", "source_code")
ROLES = {
    TargetRole.MAPS_TO_VALUE: "value_as_concept_id",
    TargetRole.MAPS_TO_UNIT: "unit_concept_id",
    TargetRole.MAPS_TO_OPERATOR: "operator_concept_id",
}
ANSWER = ("source_concept_id", "target_concept_id", "domain_id", *ROLES.values(), "status")
DATED = "Codes whose targets hold only between dates, which only SOURCE_TO_CONCEPT_MAP has"
# The status of a code whose events hold in different periods.
CHANGES_BY_DATE = "changes_by_date"
BY_DATE = "Warning: codes with other targets in other years, which have target 0. Map them by SOURCE_TO_CONCEPT_MAP"
SPLIT = "Warning: meanings that share their code. A join on source_code alone multiplies their rows, so also compare {}"


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    headers = _key_headers(heading)
    with csv_rows(out, (*SOURCE, *headers.values(), *ANSWER)) as add:
        for given in records:
            record, own = _without_changing_targets(given, summary), heading.of(given)
            key = [record.row.value(column) if column in own.key_columns else "" for column in headers]
            source = (own.source_vocabulary_id, record.row.code, *key, record.source_concept_id)
            events = {target.concept_id: target.domain for target in record.events} or {0: own.domain}
            others = [_only_target(record, role, summary) for role in ROLES]
            for event in events.items():
                add((*source, *event, *others, record.status))
            summary.count(record, len(events))
            _add_notes(record, headers, own, summary)


def _without_changing_targets(record: Record, summary: ExportSummary) -> Record:
    """The lookup has no dates, so a join would give each source row the targets of every period."""
    if len({tuple(cdm.periods(record, target.concept_id)) for target in record.events}) < 2:
        return record
    summary.notes[BY_DATE] += 1
    return replace(record, status=CHANGES_BY_DATE, targets=())


def _key_headers(heading: Heading) -> dict[str, str]:
    """A header for each key column. A database takes no two that differ only in case."""
    headers, taken = {}, {*SOURCE, *ANSWER}
    for column in heading.key_columns:
        header = column.removeprefix(EXTRA)
        while header.casefold() in taken:
            header = f"key_{header}"
        taken.add(header.casefold())
        headers[column] = header
    return headers


def _only_target(record: Record, role: TargetRole, summary: ExportSummary) -> int | None:
    """A row has one place for each role. Choosing among several targets would be a guess, so the place stays empty."""
    ids = {target.concept_id for target in record.targets if target.role == role}
    if len(ids) > 1:
        summary.notes[f"Warning: codes with several {role.label.lower()} targets, whose {ROLES[role]} is empty"] += 1
    return ids.pop() if len(ids) == 1 else None


def _add_notes(record: Record, headers: dict[str, str], own: Heading, summary: ExportSummary) -> None:
    note_formulas(summary, record.row.code, *map(record.row.value, own.key_columns))
    if key := ", ".join(headers[column] for column in own.keying.columns):
        summary.notes[f"Codes to join on source_code and also on {key}"] += 1
    if split_by := ", ".join(headers[column] for column in record.row.split_by):
        summary.notes[SPLIT.format(split_by)] += 1
    if any(cdm.periods(record, target.concept_id) != [cdm.ALWAYS] for target in record.events):
        summary.notes[DATED] += 1
    count_other_roles(record, summary, written=(TargetRole.MAPS_TO, *ROLES))


EXPORTS = [
    ExportFormat(
        "lookup",
        "Lookup",
        "Each code with its event, value, unit and operator, for an ETL to join.",
        write,
        "-lookup.csv",
        etl=True,
        every_code=True,
        needs_omop_ids=True,
    )
]
