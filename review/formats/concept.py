"""The codes and any local concepts, as a zip of rows for the CDM's vocabulary tables."""

import tempfile
import zipfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import IO, Any

from mapper.csv_writing import csv_rows
from mapper.vocabulary.models import LOCAL_IDS
from review.local_concepts import cdm_tables
from review.local_concepts.cdm_tables import HEADERS
from review.models import TargetRole
from review.records import cdm
from review.records.types import ExportSummary, Heading, Record
from review.records.writing import ExportFormat, add_to_zip

LINKS: dict[str, tuple[str, str]] = {
    TargetRole.MAPS_TO: ("Maps to", "Mapped from"),
    TargetRole.MAPS_TO_VALUE: ("Maps to value", "Value mapped from"),
    TargetRole.MAPS_TO_UNIT: ("Maps to unit", "Unit mapped from"),
    TargetRole.MAPS_TO_OPERATOR: ("Maps to operator", "Operator mapped from"),
    TargetRole.MAPS_TO_TYPE: ("Maps to type", "Type mapped from"),
    TargetRole.MAPS_TO_NUMBER: ("Maps to number", "Number mapped from"),
}
IN_ATHENA = "codes whose source concept is Athena's own, and so is in CONCEPT already"

# For each table, the function that adds a row to it.
TableWriters = dict[str, Callable[..., object]]


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    with ExitStack() as open_files:
        files = {name: open_files.enter_context(tempfile.TemporaryFile()) for name in HEADERS}
        with ExitStack() as writers:
            add = {name: writers.enter_context(csv_rows(files[name], HEADERS[name])) for name in HEADERS}
            targets = _add_codes(heading, records, add, summary)
            local = dict(heading.local_concepts) if heading.lists else cdm_tables.only(heading.local_concepts, targets)
            local["VOCABULARY"] = _vocabularies(heading, local["VOCABULARY"])
            for name, rows in local.items():
                for row in rows:
                    add[name](row)
        if local["CONCEPT"]:
            summary.notes["Local concepts, beside the codes"] = len(local["CONCEPT"])
        else:
            del files["CONCEPT_ANCESTOR"]
        with zipfile.ZipFile(out, "w") as archive:
            for name, file in files.items():
                add_to_zip(archive, f"{name}.csv", file, heading.day)


def _vocabularies(heading: Heading, of_local_concepts: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """One row for each id, which lists may share with each other and with local concepts."""
    version = heading.release_name or heading.day.isoformat()
    of_lists = [(own.source_vocabulary_id, own.name, "Leveret", version, 0) for own in heading.parts]
    rows: dict[str, tuple[Any, ...]] = {}
    for row in (*of_lists, *of_local_concepts):
        rows.setdefault(row[0], row)
    return list(rows.values())


def _add_codes(heading: Heading, records: Iterable[Record], add: TableWriters, summary: ExportSummary) -> set[int]:
    """Returns the ids of the codes' targets."""
    targets = set[int]()
    for record in cdm.fitting(records):
        own, number = heading.of(record), record.source_concept_id
        if number not in LOCAL_IDS:
            summary.left_out[IN_ATHENA] += 1
            continue
        name = cdm.description(record, summary) or record.code
        domain = next((target.domain for target in record.events), own.domain)
        add["CONCEPT"]((number, name, domain, own.source_vocabulary_id, "Undefined", "", record.code, *cdm.ALWAYS, ""))
        _add_links(record, add, summary)
        targets.update(target.concept_id or 0 for target in record.targets)
        summary.count(record, rows=1 + 2 * len(record.targets))
    return targets


def _add_links(record: Record, add: TableWriters, summary: ExportSummary) -> None:
    for target in record.targets:
        forward, back = LINKS[target.role]
        # The table's key allows one row for a pair, so that row spans all of the pair's periods.
        starts, ends = zip(*cdm.periods(record, target.concept_id), strict=True)
        validity = (min(starts), max(ends), "")
        add["CONCEPT_RELATIONSHIP"]((record.source_concept_id, target.concept_id, forward, *validity))
        add["CONCEPT_RELATIONSHIP"]((target.concept_id, record.source_concept_id, back, *validity))
        if target.role not in (TargetRole.MAPS_TO, TargetRole.MAPS_TO_VALUE):
            summary.notes[f"“{forward}” and “{back}” pairs (your RELATIONSHIP table may lack these)"] += 1


EXPORTS = [
    ExportFormat(
        "concept",
        "CONCEPT and CONCEPT_RELATIONSHIP",
        "Every code as a concept, with its settled targets in every role, and the local concepts.",
        write,
        "-concepts.zip",
        "application/zip",
        etl=True,
        every_code=True,
        needs_omop_ids=True,
        holds_local_concepts=True,
    )
]
