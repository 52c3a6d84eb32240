"""The table that SNOMED International's Snap2SNOMED exports. It is only read."""

from collections.abc import Sequence

from mapper.codelists.columns import fold
from mapper.codelists.tables import Table
from review.formats.table import choose_columns
from review.models import Status
from review.records import answers, parsing
from review.records.parsing import ImportOptions, ParsedFile
from review.records.words import is_yes

SPELLINGS = {
    "code": "source_code",
    "name": "source_display",
    "target_code": "target_code",
    "target_name": "target_display",
    "equivalence": "relationship_type_code relationship_type",
    "equivalence_label": "relationship_type_display",
    "no_map": "no_map_flag",
    "status": "status",
    "comment": "notes",
    "author": "last_reviewer last_author",
}
# An author has finished these rows, but no reviewer has accepted them.
_AWAITING_REVIEW = ("mapped", "reconcile")


def recognises(headers: Sequence[str]) -> bool:
    found = parsing.guess(headers, SPELLINGS).keys()
    return {"code", "target_code", "equivalence"} <= found and bool({"name", "no_map"} & found)


def read(table: Table, options: ImportOptions) -> ParsedFile:
    at = parsing.guess(table.headers, SPELLINGS)
    # The source's own columns come before the target's, and one of them may be called Status too.
    if "status" in at and (repeated := f"{at['status']} (2)") in table.headers:
        at["status"] = repeated
    elsewhere = {"target": "", "target_vocabulary": "", "relationship": ""}
    found = ParsedFile("Snap2SNOMED map", table, choose_columns(table, elsewhere | at | options.columns))
    found.events_only = True
    for record, given, _ in parsing.rows(found):
        # A SNOMED code is a whole number, which some programs save as 195967001.0.
        given = {**given, "target_vocabulary": "SNOMED", "target_code": given["target_code"].strip().removesuffix(".0")}
        if fold(given.get("status", "")) in _AWAITING_REVIEW:
            given["status"] = Status.NOT_REVIEWED.value
        if is_yes(given.get("no_map", "")):
            given |= {"target": "0", "target_code": "", "equivalence": ""}
        answers.read(record, given, found.problems)
    return found
