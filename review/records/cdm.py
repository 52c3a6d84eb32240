"""What OMOP CDM 5.4 allows in a cell, and the CDM's facts about a code that an import keeps for later exports."""

import re
from collections.abc import Iterable, Iterator

from mapper.codelists.columns import listing
from mapper.codelists.keys import CDM_CODE_LENGTH
from mapper.errors import UserError
from mapper.vocabulary.models import ALWAYS_FROM, ALWAYS_TO
from review.records.types import ExportSummary, Record
from review.records.writing import note_formulas

NAME_LENGTH = 255
MAX_INTEGER = 2**31 - 1
ALWAYS = (ALWAYS_FROM.isoformat(), ALWAYS_TO.isoformat())
VALIDITY_COLUMNS = ("valid_start_date", "valid_end_date", "invalid_reason")
# Two of a code's own columns. As columns they can be seen, corrected by an upload, and carried by a table export.
SOURCE_CONCEPT, PERIODS = ("source_concept_id", "valid_dates")
_PERIOD = re.compile(r"([0-9]{1,10}): ([0-9]{4}-[0-9]{2}-[0-9]{2}) to ([0-9]{4}-[0-9]{2}-[0-9]{2})")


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


def kept_cells(incoming: Record, current: Record) -> dict[str, str]:
    """What an imported answer changes in its code's columns. Dates belong to an answer, so an earlier one's go."""
    cells = stated_cells(incoming, current)
    if not incoming.row.extra.get(PERIODS) and current.row.extra.get(PERIODS):
        cells[PERIODS] = ""
    return cells


def stated_cells(incoming: Record, current: Record) -> dict[str, str]:
    """The source concept id and the dates that a file states, where the list would export others."""
    concept_id, dates = (incoming.row.extra.get(column, "") for column in (SOURCE_CONCEPT, PERIODS))
    cells = {}
    if concept_id and concept_id != str(current.source_concept_id):
        cells[SOURCE_CONCEPT] = concept_id
    targets = [target.concept_id or 0 for target in incoming.events] or [0]
    if dates and any(periods(incoming, target) != periods(current, target) for target in targets):
        cells[PERIODS] = dates
    return {column: value for column, value in cells.items() if value != current.row.extra.get(column)}


def period_text(concept_id: int, start: str, end: str) -> str:
    """One entry of the `PERIODS` column. Each target has its own, because a code's meaning can change over time."""
    return f"{concept_id}: {start} to {end}"


def periods(record: Record, concept_id: int | None) -> list[tuple[str, str]]:
    """When the code maps to this concept. A target chosen later takes the code's period, if it has only one."""
    given = _PERIOD.findall(record.row.extra.get(PERIODS, ""))
    own = sorted({(start, end) for target, start, end in given if int(target) == concept_id})
    every = {(start, end) for _, start, end in given}
    return own or (list(every) if len(every) == 1 else [ALWAYS])
