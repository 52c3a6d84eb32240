"""What OMOP CDM 5.4 allows in a cell. Codes are never cut; descriptions are."""

from collections.abc import Iterable, Iterator

from mapper.codelists.columns import listing
from mapper.codelists.keys import CDM_CODE_LENGTH
from mapper.csv_writing import starts_like_formula
from mapper.errors import UserError
from review.records.types import ExportSummary, Record

NAME_LENGTH = 255
MAX_INTEGER = 2**31 - 1
VALIDITY = ("1970-01-01", "2099-12-31", "")
VALIDITY_COLUMNS = ("valid_start_date", "valid_end_date", "invalid_reason")


def fitting(records: Iterable[Record]) -> Iterator[Record]:
    """These records, or a refusal after the last that names the codes which the CDM cannot hold."""
    too_long = []
    for record in records:
        if len(record.code) > CDM_CODE_LENGTH:
            too_long.append(record.code)
        else:
            yield record
    if too_long:
        raise UserError(
            f"The CDM holds codes of up to {CDM_CODE_LENGTH} characters, and these are longer: {listing(too_long, 3)}. "
            "Turn on short codes in the list's settings, which also offer their look-up file."
        )


def description(record: Record, summary: ExportSummary) -> str:
    if len(record.name) > NAME_LENGTH:
        summary.notes[f"Descriptions shortened to {NAME_LENGTH} characters"] += 1
    note_formulas(summary, record.code, record.name)
    return record.name[:NAME_LENGTH]


def note_formulas(summary: ExportSummary, *cells: str) -> None:
    """A file for a program keeps its text as it is, so the reader is warned off spreadsheets."""
    if any(starts_like_formula(cell) for cell in cells if cell):
        summary.notes["Codes with text that starts like a formula (in a spreadsheet, open the table instead)"] += 1
