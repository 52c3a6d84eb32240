"""What describes an export format, and the rules that the writers share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO

from mapper.csv_writing import starts_like_formula
from mapper.errors import UserError
from ml.types import MAPS_TO
from review.models import Status
from review.records.types import MAPPED, ExportSummary, Heading, Record

NO_EVENT = "codes with no event target"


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
    needs_omop_ids: bool = False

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
        summary = ExportSummary(self.label, heading.list_name, heading.vocabulary_release, heading.release_name)
        if self.etl:
            records = self._for_etl(records, summary, unsettled)
        self.write(heading, records, out, summary)
        return summary

    def _for_etl(self, records: Iterable[Record], summary: ExportSummary, unsettled: bool) -> Iterator[Record]:
        """The mappings and no-matches that an ETL may use. The summary counts the rest by reason."""
        for record in records:
            if record.status not in MAPPED and record.status != Status.NO_MATCH:
                summary.left_out[f"codes with the status “{Status(record.status).label}”"] += 1
            elif not (record.settled or unsettled):
                summary.left_out["codes whose answer still awaits its check"] += 1
            elif self.needs_omop_ids and not all(target.concept_id for target in record.targets):
                summary.left_out["codes with a target that has no OMOP id yet"] += 1
            else:
                yield record


def count_other_roles(record: Record, summary: ExportSummary) -> None:
    """For a format that has room for event targets only."""
    for target in record.targets:
        if target.role != MAPS_TO:
            summary.left_out[f"{target.role} targets, for which this format has no place"] += 1


def note_formulas(summary: ExportSummary, *cells: str) -> None:
    """A file for a program keeps its text as it is, so the summary warns against opening it in a spreadsheet."""
    if any(starts_like_formula(cell) for cell in cells if cell):
        summary.notes["Codes with text that starts like a formula (in a spreadsheet, open the table instead)"] += 1
