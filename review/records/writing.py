"""What describes an export format, and the rules that the writers share."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import IO

from mapper.csv_writing import starts_like_formula
from mapper.errors import UserError
from ml.types import MAPS_TO
from review.models import Status
from review.models.decisions import DONE
from review.records import repeats
from review.records.types import MAPPED, ExportSummary, Heading, Record

NO_EVENT = "codes with no event target"
# In a format that has every code, the status of one whose answer may not reach the ETL yet.
AWAITING_CHECK = "awaiting_check"
# What Windows forbids, and a leading dot, which hides a file elsewhere.
_NOT_IN_FILE_NAMES = re.compile(r'[\\/:*?"<>|\x00-\x1f]|^\.')


@dataclass(frozen=True)
class ExportFormat:
    # What `--format` and the API call it.
    name: str
    label: str
    purpose: str
    write: Callable[[Heading, Iterable[Record], IO[bytes], ExportSummary], None]
    suffix: str
    content_type: str = "text/csv; charset=utf-8"
    # The writer is given only the answers that may reach an ETL.
    etl: bool = False
    # An ETL format whose writer is also given the other codes, without their targets.
    every_code: bool = False
    needs_omop_ids: bool = False
    holds_local_concepts: bool = False
    # The format has no room for a second list, so a project is a zip of one file a list.
    zipped_for_project: bool = False

    @property
    def needs_source_ids(self) -> bool:
        return self.etl and self.needs_omop_ids

    def refusal(self, has_omop_ids: bool) -> str:
        if self.needs_omop_ids and not has_omop_ids:
            return (
                f"{self.label} needs OMOP concept ids, and only the LOINC table is loaded. "
                "Load an Athena download, or export LOINC codes as a table, SSSOM or FHIR."
            )
        return ""

    def render(
        self, heading: Heading, records: Iterable[Record], out: IO[bytes], *, unsettled: bool = False
    ) -> ExportSummary:
        if reason := self.refusal(heading.has_omop_ids):
            raise UserError(reason)
        summary = ExportSummary(self.label, heading.name, heading.vocabulary_release, heading.release_name)
        if self.etl:
            records = repeats.once_each(heading, self._for_etl(records, summary, unsettled), summary)
        if self.needs_source_ids:
            # The id is CONCEPT's key. The other formats are joined on the code, so their targets still hold.
            records = repeats.with_own_ids(heading, records, summary, refuse=self.holds_local_concepts)
        if heading.archived_lists:
            summary.left_out["archived lists"] = heading.archived_lists
        write = self._write_zip if heading.lists and self.zipped_for_project else self.write
        write(heading, records, out, summary)
        return summary

    def _write_zip(self, heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
        names = _file_names(heading, Path(self.suffix).suffix)
        with zipfile.ZipFile(out, "w") as archive:

            def pack(list_id: int, own_records: Iterable[Record]) -> None:
                with tempfile.TemporaryFile() as file:
                    self.write(heading.lists[list_id], own_records, file, summary)
                    add_to_zip(archive, names.pop(list_id), file, heading.day)

            for list_id, own_records in groupby(records, key=lambda record: record.list_id):
                pack(list_id, own_records)
            for list_id in list(names):  # These lists have no codes.
                pack(list_id, ())

    def _for_etl(self, records: Iterable[Record], summary: ExportSummary, unsettled: bool) -> Iterator[Record]:
        """The mappings and no-matches that an ETL may use. The summary counts the rest by reason."""
        for record in records:
            status = record.status
            if status in DONE and not (record.settled or unsettled):
                reason, status = "codes whose answer still awaits its check", AWAITING_CHECK
            elif status not in MAPPED and status != Status.NO_MATCH:
                reason = f"codes with the status “{Status(status).label}”"
            elif self.needs_omop_ids and not all(target.concept_id for target in record.targets):
                reason, status = "codes with a target that has no OMOP id yet", Status.INVALID_TARGET.value
            else:
                yield record
                continue
            if self.every_code:
                summary.notes[f"Without a target, {reason}"] += 1
                yield replace(record, status=status, targets=())
            else:
                summary.left_out[reason] += 1


def _file_names(heading: Heading, suffix: str) -> dict[int, str]:
    """By list id: each list's own name, as far as every operating system can unpack it and tell it from the others."""
    names, taken = {}, set()
    for list_id, own in heading.lists.items():
        stem = _NOT_IN_FILE_NAMES.sub("_", own.name).encode()[:200].decode(errors="ignore")
        while stem.casefold() in taken:
            stem += f" ({list_id})"
        taken.add(stem.casefold())
        names[list_id] = stem + suffix
    return names


def add_to_zip(archive: zipfile.ZipFile, name: str, file: IO[bytes], day: date) -> None:
    """Pack a file that has just been written. It bears only the day, so the same content gives the same bytes."""
    member = zipfile.ZipInfo(name, (day.year, day.month, day.day, 0, 0, 0))
    member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, file.tell()
    file.seek(0)
    with archive.open(member, "w") as packed:
        shutil.copyfileobj(file, packed)


def count_other_roles(record: Record, summary: ExportSummary, written: Collection[str] = (MAPS_TO,)) -> None:
    """Count as left out the targets whose role is not one of those that the format has `written`."""
    for target in record.targets:
        if target.role not in written:
            summary.left_out[f"{target.role} targets, for which this format has no place"] += 1


def note_formulas(summary: ExportSummary, *cells: str) -> None:
    """A file for a program keeps its text as it is, so the summary warns against opening it in a spreadsheet."""
    if any(starts_like_formula(cell) for cell in cells if cell):
        summary.notes["Codes with text that starts like a formula (in a spreadsheet, open the table instead)"] += 1
