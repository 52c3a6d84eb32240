"""The list as a local OMOP vocabulary: a zip of CONCEPT, CONCEPT_RELATIONSHIP and VOCABULARY."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from typing import IO

from mapper.csv_writing import csv_rows
from mapper.errors import UserError
from review.models import TargetRole
from review.records import cdm
from review.records.types import ExportSummary, Heading, Record
from review.records.writing import ExportFormat

LOCAL_IDS = range(2_000_000_001, cdm.MAX_INTEGER + 1)
# Sites number their own local concepts from two billion, so ours start well above.
ID_OFFSET = 2_100_000_000
# FinOMOP's Usagi files give each code its id in this column.
ID_COLUMN = "sourceConceptId"

CONCEPT = ("concept_id", "concept_name", "domain_id", "vocabulary_id", "concept_class_id", "standard_concept")
RELATIONSHIP = ("concept_id_1", "concept_id_2", "relationship_id", *cdm.VALIDITY_COLUMNS)
VOCABULARY = ("vocabulary_id", "vocabulary_name", "vocabulary_reference", "vocabulary_version", "vocabulary_concept_id")
LINKS: dict[str, tuple[str, str]] = {
    TargetRole.MAPS_TO: ("Maps to", "Mapped from"),
    TargetRole.MAPS_TO_VALUE: ("Maps to value", "Value mapped from"),
    TargetRole.MAPS_TO_UNIT: ("Maps to unit", "Unit mapped from"),
    TargetRole.MAPS_TO_OPERATOR: ("Maps to operator", "Operator mapped from"),
    TargetRole.MAPS_TO_TYPE: ("Maps to type", "Type mapped from"),
    TargetRole.MAPS_TO_NUMBER: ("Maps to number", "Number mapped from"),
}


def local_id(record: Record) -> int:
    """The same in every export, since a code's row is never renumbered."""
    given = record.row.extra.get(ID_COLUMN, "")
    if len(given) == 10 and given.isdecimal() and int(given) in LOCAL_IDS:
        return int(given)
    if ID_OFFSET + record.id not in LOCAL_IDS:
        raise UserError(f"No concept id is left for “{record.code}”. Give it one in a column called {ID_COLUMN}.")
    return ID_OFFSET + record.id


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    with tempfile.TemporaryFile() as concepts, tempfile.TemporaryFile() as links, tempfile.TemporaryFile() as about:
        _write_tables(heading, records, concepts, links, summary)
        with csv_rows(about, VOCABULARY) as add:
            version = heading.release_name or heading.day.isoformat()
            add((heading.source_vocabulary_id, heading.list_name, "Leveret", version, 0))
        with zipfile.ZipFile(out, "w") as archive:
            for name, file in (("CONCEPT", concepts), ("CONCEPT_RELATIONSHIP", links), ("VOCABULARY", about)):
                member = zipfile.ZipInfo(f"{name}.csv", (*heading.day.timetuple()[:3], 0, 0, 0))
                member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, file.tell()
                file.seek(0)
                with archive.open(member, "w") as packed:
                    shutil.copyfileobj(file, packed)


def _write_tables(
    heading: Heading, records: Iterable[Record], concepts: IO[bytes], links: IO[bytes], summary: ExportSummary
) -> None:
    taken = set()
    with (
        csv_rows(concepts, (*CONCEPT, "concept_code", *cdm.VALIDITY_COLUMNS)) as add_concept,
        csv_rows(links, RELATIONSHIP) as add_link,
    ):
        for record in cdm.fitting(records):
            if (number := local_id(record)) in taken:
                raise UserError(f"“{record.code}” and another code share the id {number} in the column {ID_COLUMN}.")
            taken.add(number)
            name = cdm.description(record, summary) or record.code
            domain = next((target.domain for target in record.events), "Observation")
            vocabulary = heading.source_vocabulary_id
            add_concept((number, name, domain, vocabulary, "Undefined", "", record.code, *cdm.ALWAYS, ""))
            for target in record.targets:
                forward, back = LINKS[target.role]
                # The table's key allows one row for a pair, so that row spans all of the pair's periods.
                starts, ends = zip(*cdm.periods(record, target.concept_id), strict=True)
                add_link((number, target.concept_id, forward, min(starts), max(ends), ""))
                add_link((target.concept_id, number, back, min(starts), max(ends), ""))
                if target.role not in (TargetRole.MAPS_TO, TargetRole.MAPS_TO_VALUE):
                    summary.notes[f"“{forward}” and “{back}” pairs (your RELATIONSHIP table may lack these)"] += 1
            summary.count(record, rows=1 + 2 * len(record.targets))


EXPORTS = [
    ExportFormat(
        "concept",
        "CONCEPT and CONCEPT_RELATIONSHIP",
        "The codes as local concepts, with targets in every role.",
        write,
        "-concepts.zip",
        "application/zip",
        etl=True,
        needs_omop_ids=True,
    )
]
