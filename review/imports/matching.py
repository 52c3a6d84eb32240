"""Which of a list's codes each row of a file is about, and one answer from a code's several rows."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from mapper.codelists import ambiguous, reading
from mapper.codelists.ambiguous import stated_value
from mapper.codelists.changes import DECISIVE
from mapper.codelists.keys import Keying, meaning
from mapper.codelists.problems import Problems
from mapper.codelists.rows import CodeRow
from review.models import Status
from review.records.parsing import ParsedFile
from review.records.types import MAPPED, Record

ONE_KEY = (
    "The file gives two values for the {0} of what is one code in this list. Remove one, or import into a new list."
)
DISAGREE = "The file gives one code different answers, so the code is flagged for a person."


def _same_in_all_panels(records: Sequence[Record]) -> set[str]:
    """The codes to which the file gives the same targets in every panel, which shows that they are one test."""
    panels: dict[str, dict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
    for record in records:
        if record.row.category:
            panels[record.row.code][meaning("category", record.row.category)] |= record.mapping
    answers = {code: set(map(frozenset, by_panel.values())) for code, by_panel in panels.items()}
    return {code for code, distinct in answers.items() if len(distinct) == 1 and all(distinct)}


def pair(found: ParsedFile, current: Sequence[Record], keying: Keying) -> list[tuple[Record, Record | None]]:
    """Each code of the file, with the list's record of it if there is one."""
    rows, stored = [record.row for record in found.records], (record.row for record in current)
    ambiguous.split(rows, keying, stored, same_in_all_panels=_same_in_all_panels(found.records))
    by_export_code = {record.code: record for record in current}
    by_code = defaultdict(list)
    for record in current:
        by_code[record.row.code].append(record)
    by_key = {keying.key(record.row): record for record in current}

    groups: dict[int | str, list[tuple[int, Record]]] = defaultdict(list)
    here: dict[int | str, Record] = {}
    for position, record in enumerate(found.records):
        key = keying.key(record.row)
        # The bare code of a row that was split may be the export code of another of its meanings.
        exported_as = "" if record.row.split_by and record.code == record.row.code else record.code
        known = by_key.get(key) or by_export_code.get(exported_as)
        fits = [known] if known else _fitting(record.row, by_code.get(record.row.code, []), keying)
        if len(fits) > 1:
            found.problems.add(ambiguous.UNPLACED, record.row.line, record.code)
            continue
        if fits:
            here[fits[0].id] = fits[0]
        groups[fits[0].id if fits else key].append((position, record))
    return [(_merged(group, found), here.get(which)) for which, group in groups.items()]


def _fitting(row: CodeRow, same_code: list[Record], keying: Keying) -> list[Record]:
    """For a file that lacks some of the key's columns: the codes that agree with it in the others."""
    stated = [column for column in (*keying.columns, *row.split_by) if stated_value(row, column)]
    fits = [record for record in same_code if not any(differs(row, record.row, column) for column in stated)]
    fits = [record for record in fits if all(stated_value(record.row, column) for column in stated)]
    return [record for record in fits if stated_value(row, "name") == stated_value(record.row, "name")] or fits


def differs(one: CodeRow, other: CodeRow, column: str) -> bool:
    values = {stated_value(one, column), stated_value(other, column)}
    return len(values) > 1 and "" not in values


def _merged(group: list[tuple[int, Record]], found: ParsedFile) -> Record:
    records = [record for _, record in group]
    if len(records) == 1:
        return records[0]
    _check_one_meaning(records, found.problems)
    # A row with no target adds nothing to one that has.
    telling = [r for r in records if r.targets or r.status not in (Status.NOT_REVIEWED, Status.NO_MATCH)]
    telling = telling or [record for record in records if record.status == Status.NO_MATCH] or records
    adjacent = groupby(enumerate(group), key=lambda item: item[1][0] - item[0]) if found.in_runs else ()
    runs = [[record for _, (_, record) in run] for _, run in adjacent]
    answers = {frozenset(target for record in run for target in record.mapping) for run in runs}
    statuses = {Status.APPROVED if record.status in MAPPED else record.status for record in telling}

    first = telling[0]
    entries = [run[0] for run in runs] or records
    for record in entries:  # Frequencies add up only between rows with the same target in the same role.
        record.row.suggested = sorted(map(str, record.mapping))
    first.row = reading.merge([record.row for record in entries], Keying(), found.problems)[0]
    first.targets = tuple(target for record in telling for target in record.targets)
    first.comment = "\n".join(dict.fromkeys(record.comment for record in records if record.comment))
    first.machine = any(record.machine for record in telling)
    first.settled = all(record.settled for record in telling)
    if len(statuses) > 1 or (len(answers - {frozenset()}) > 1 and first.status != Status.NOT_REVIEWED):
        first.status, first.equivalence = Status.FLAGGED.value, ""
        found.problems.add(DISAGREE, records[-1].row.line, f"“{first.code}”, first on line {records[0].row.line}")
    return first


def _check_one_meaning(records: list[Record], problems: Problems) -> None:
    first = records[0].row
    for record in records[1:]:
        for column in (column for column in DECISIVE if differs(first, record.row, column)):
            detail = (
                f"“{record.code}” is “{record.row.value(column)}” here and “{first.value(column)}” on line {first.line}"
            )
            problems.add(ONE_KEY.format(column), record.row.line, detail, error=True)
