"""The formats that can be written."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import IO

from mapper.errors import UserError
from review.formats import concept, fhir, sssom, stcm, table, usagi
from review.records.types import ExportSummary, Heading, Record, for_etl

Writer = Callable[[Heading, Iterable[Record], IO[bytes], ExportSummary], None]


@dataclass(frozen=True)
class Format:
    name: str
    label: str
    suffix: str
    content_type: str
    write: Writer
    purpose: str
    # Holds only what may reach an ETL.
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
            records = for_etl(records, summary, unsettled=unsettled, needs_ids=self.needs_omop_ids)
        self.write(heading, records, out, summary)
        return summary


CSV = "text/csv; charset=utf-8"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_ALL = (
    Format(
        "usagi",
        "Usagi save file",
        "-usagi.csv",
        CSV,
        usagi.write,
        "Every code with its status, to open in Usagi or to import again.",
        needs_omop_ids=True,
    ),
    Format("table", "Table (CSV)", ".csv", CSV, table.write_csv, "Every code with its targets, comments and columns."),
    Format("xlsx", "Table (Excel)", ".xlsx", XLSX, table.write_excel, "The same table, with codes kept as text."),
    Format(
        "stcm",
        "SOURCE_TO_CONCEPT_MAP",
        "-source_to_concept_map.csv",
        CSV,
        stcm.write,
        "Event targets and no-matches, for an OMOP ETL.",
        etl=True,
        needs_omop_ids=True,
    ),
    Format(
        "concept",
        "CONCEPT and CONCEPT_RELATIONSHIP",
        "-concepts.zip",
        "application/zip",
        concept.write,
        "The codes as local concepts, with targets in every role.",
        etl=True,
        needs_omop_ids=True,
    ),
    Format(
        "sssom",
        "SSSOM",
        ".sssom.tsv",
        "text/tab-separated-values; charset=utf-8",
        sssom.write,
        "Event targets with their predicate, author and justification.",
        etl=True,
    ),
    Format(
        "fhir",
        "FHIR R4 ConceptMap",
        "-conceptmap.json",
        "application/fhir+json",
        fhir.write,
        "For a terminology server.",
        etl=True,
    ),
)
FORMATS = {format.name: format for format in _ALL}


def get_format(name: str) -> Format:
    if name not in FORMATS:
        raise UserError(f"There is no format called “{name[:40]}”. Choose from {', '.join(FORMATS)}.")
    return FORMATS[name]
