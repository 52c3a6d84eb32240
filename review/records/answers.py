"""From the cells of one row to a record's answer. A row approves nothing that its file does not approve."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from mapper.codelists import cells
from mapper.codelists.columns import fold
from mapper.codelists.problems import Problems
from mapper.millis import to_millis
from mapper.vocabulary.models import LOINC
from ml.types import MAPS_TO
from review.decisions.targets import TargetSpec
from review.models import Status, TargetRole
from review.models.decisions import DONE, MACHINE_NAME
from review.records.types import Record
from review.records.words import DOUBTS, EQUIVALENCES, NOT_RELATED, REJECTED, ROLES, STATUSES, is_no, is_yes

# The cells of one row, by field.
Cells = Mapping[str, str]

UNKNOWN_STATUS = (
    "A status is not one that Leveret knows, so the row's target is only a suggestion. "
    "Write “approved” in the rows that are, or say that the file has no status column."
)
NOT_TICKED = "The file's column of approvals does not say yes for a row, so its target is only a suggestion."
DOUBTED = (
    "Another column of the file rejects or doubts a row, so its target is only a suggestion. "
    "If that column is about something else, rename it or say that the file has no status column."
)
REJECTED_TARGET = "The file rejects a row's target, so it is left out."
NOT_A_MAPPING = "A row's relationship is not “Maps to” or “Maps to value”, so its target is left out."
SPOILED_TARGET = (
    "A spreadsheet has turned a target's code into a date or a rounded number, so the row is left without a target. "
    "Open the original file with that column set to Text."
)
TARGET_WITHOUT_MATCH = "A row says that nothing matches but also names a target, so the code is flagged for a person."
UNKNOWN_ROLE = f"A target's role is not one of {', '.join(TargetRole.values)}."
UNKNOWN_EQUIVALENCE = "An equivalence is not one that Leveret knows, and is left empty."
ROUNDED_TIME = "A spreadsheet has rounded a time, so its date is approximate."
BAD_TIME = "A time is neither epoch milliseconds nor a date such as 2024-12-31, so the time of the import is used."

_NUMBER = re.compile(r"-?[0-9]{1,20}([.,][0-9]+)?(e[+-]?[0-9]{1,2})?", re.IGNORECASE)
_MONTH = r"(?:jan|f[eé][bv]|m[aä]r|mrt|a[pv]r|ma[yi]|mei|jun|jul|jui|aug|ao[uû]|sep|o[ck]t|nov|d[eé][cz])[a-z]*\.?"
# A spreadsheet takes the LOINC code 1751-7 for July 1751, and saves it as 7/1/1751, 1751-07-01 or Jul-51.
_SPOILED = re.compile(
    r"(\d\d?[/.-]\d\d?[/.-]\d\d(\d\d)?|\d{4}[/.-]\d\d?[/.-]\d\d?)([ T][\d:.]+( ?[ap]m)?)?"
    rf"|(\d\d?[ ./-]+)?{_MONTH}[ /-](\d\d?,? )?\d\d(\d\d)?|\d[.,]\d+e\+\d+",
    re.IGNORECASE,
)
_LAST_TIME = to_millis(datetime(2200, 1, 1, tzinfo=UTC))
_word = lru_cache(1000)(fold)


def read(record: Record, given: Cells, problems: Problems) -> None:
    """Read a row's answer. Where the file has no statuses, a target is an approval and concept 0 a no-match."""
    line = record.row.line
    if reason := _reason_to_leave_out(given):
        problems.add(reason[0], line, f"{record.code}: {reason[1]}")
        record.row.suggested = []
        return
    record.targets = _targets(record, given, problems)
    record.status = _status(record, given, problems)
    relationship = _word(given.get("relationship", ""))
    if word := _word(given.get("equivalence", "")) or relationship * (relationship in EQUIVALENCES):
        if word not in EQUIVALENCES:
            problems.add(UNKNOWN_EQUIVALENCE, line, given["equivalence"])
        record.equivalence = EQUIVALENCES.get(word, "")
    record.author, record.comment = given.get("author", "").strip(), given.get("comment", "").strip()
    record.machine = record.author.startswith(MACHINE_NAME) or record.status == Status.AUTO_ACCEPTED
    record.author = record.author.removeprefix(MACHINE_NAME).strip() or record.author
    record.decided_at = _time(given.get("time", ""), line, problems)
    record.reviewer = given.get("reviewer", "").strip()
    record.score = min(max(number(given.get("score", "")) or 0.0, 0.0), 1.0)
    record.settled = True


def signed(record: Record) -> str:
    """The author as exports write it: a machine's name always starts with Usagi's own word for one."""
    if record.machine and not record.author.startswith(MACHINE_NAME):
        return f"{MACHINE_NAME} {record.author}".strip()
    return record.author


def number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell := cell.strip()) else None


def is_spoiled(cell: str) -> bool:
    """Whether a spreadsheet has made a date or a rounded number of this code."""
    return bool(_SPOILED.fullmatch(cell.strip()))


def _reason_to_leave_out(given: Cells) -> tuple[str, str] | None:
    """A problem's title and the cell that shows it, if the row's target must not even be suggested."""
    if _word(given.get("status", "")) in REJECTED:
        return REJECTED_TARGET, given["status"]
    relationship = _word(given.get("relationship", ""))
    if relationship and relationship not in ROLES and relationship not in EQUIVALENCES:
        return NOT_A_MAPPING, given["relationship"]
    # An id counts before a code, and spreadsheets leave ids as they are.
    target = given.get("target", "").strip() or given.get("target_code", "")
    return (SPOILED_TARGET, target) if is_spoiled(target) else None


def _status(record: Record, given: Cells, problems: Problems) -> str:
    is_zero = number(given.get("target", "")) == 0
    if "status" in given:
        word = _word(given["status"])
        if word not in STATUSES and (word or record.targets):
            problems.add(UNKNOWN_STATUS, record.row.line, given["status"].strip() or "the status is empty")
        status = STATUSES.get(word, Status.NOT_REVIEWED.value)
    else:
        status = (Status.APPROVED if record.targets or is_zero else Status.NOT_REVIEWED).value
    if "approval" in given and status in DONE and not _approves(given["approval"]):
        if record.targets:
            problems.add(NOT_TICKED, record.row.line, f"{record.code}: {given['approval'].strip() or 'empty'}")
        return Status.NOT_REVIEWED.value
    if status in DONE and (doubt := _doubt(given)):
        problems.add(DOUBTED, record.row.line, f"{record.code}: {doubt}")
        return Status.NOT_REVIEWED.value
    approves = status in (Status.APPROVED, Status.AUTO_ACCEPTED)
    unrelated = "status" not in given and _word(given.get("equivalence", "")) in NOT_RELATED
    if record.targets and (status == Status.NO_MATCH or (approves and (is_zero or unrelated))):
        problems.add(TARGET_WITHOUT_MATCH, record.row.line, f"{record.code}: {record.targets[0]}")
        return Status.FLAGGED.value
    return Status.NO_MATCH.value if approves and not record.targets else status


def _doubt(given: Cells) -> str:
    """The cell beside the status that speaks against the row, if there is one."""
    objection, second = given.get("objection", "").strip(), given.get("second_status", "").strip()
    if objection and not is_no(objection):
        return objection
    return second if _word(second) in DOUBTS else ""


def _approves(cell: str) -> bool:
    return is_yes(cell) or STATUSES.get(_word(cell)) == Status.APPROVED


def _targets(record: Record, given: Cells, problems: Problems) -> tuple[TargetSpec, ...]:
    targets = _named_targets(given)
    role = _word(given.get("role", ""))
    if targets and role and role not in ROLES:
        problems.add(UNKNOWN_ROLE, record.row.line, given["role"], error=True)
    return tuple(
        target._replace(
            role=ROLES.get(role or _word(given.get("relationship", "")), MAPS_TO),
            name=given.get("target_name", "").strip(),
            domain=given.get("target_domain", "").strip(),
            created_by=given.get("created_by", "").strip(),
            created_at=_time(given.get("created_at", ""), record.row.line, problems),
        )
        for target in targets
    )


def _named_targets(given: Cells) -> list[TargetSpec]:
    """The concepts that the row names, by id, by code, or by both."""
    reference, code = given.get("target", ""), given.get("target_code", "").strip()
    vocabulary = given.get("target_vocabulary", "").strip()
    if number(reference) == 0:
        # Concept 0 has a code of its own, "No matching concept", so only a code that looks real counts beside it.
        is_real = TargetSpec.named(code).vocabulary == LOINC or (vocabulary not in ("", "None") and code.strip("0"))
        reference, code = "", code if is_real and " " not in code else ""
    targets = [
        TargetSpec.named(value) for value in ([reference] if reference.isdecimal() else cells.concepts(reference))
    ]
    if len(targets) == 1 and targets[0].concept_id and code:
        return [targets[0]._replace(vocabulary=vocabulary or TargetSpec.named(code).vocabulary, code=code)]
    if targets:
        return targets
    named = [(value, TargetSpec.named(value)) for value in ([code] if code and vocabulary else cells.concepts(code))]
    return [t if t.vocabulary and not vocabulary else TargetSpec(vocabulary=vocabulary, code=c) for c, t in named]


def _time(cell: str, line: int, problems: Problems) -> int:
    if not (cell := cell.strip()):
        return 0
    millis = number(cell)
    if millis is None:
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell)
            millis = to_millis(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    elif 0 < millis < 10**11:  # Seconds, or a spreadsheet's day number.
        millis = None
    elif "e" in cell.lower():
        problems.add(ROUNDED_TIME, line, cell)
    if millis is None or not 0 <= millis < _LAST_TIME:
        problems.add(BAD_TIME, line, cell)
        return 0
    return int(millis)
