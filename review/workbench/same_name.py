"""After a decision: the undecided codes of the same name, which may or may not deserve the same answer."""

from typing import NamedTuple

from mapper.accounts.models import User
from mapper.codelists.models import CodeList, SourceCode
from mapper.codelists.stored_cells import OWN_COLUMNS
from review.browse import queue
from review.decisions.selectors import states_of
from review.models.decisions import CodeState, Lane, folded

LIMIT = 200


class ComparedCell(NamedTuple):
    value: str
    differs: bool


class SameNameCode(NamedTuple):
    code: SourceCode
    version: int
    # One for each of `SameNameCodes.columns`.
    cells: list[ComparedCell]
    # It matches the decided code in every column.
    ticked: bool


class SameNameCodes(NamedTuple):
    # Every column in which any offered code differs from the decided one, and the decided code's values in them.
    columns: list[str]
    own: list[str]
    rows: list[SameNameCode]
    # There are more than LIMIT.
    more: bool


def undecided_namesakes(code_list: CodeList, user: User, state: CodeState) -> SameNameCodes:
    """Pass the chosen rows to `decide_many`, with their versions."""
    waiting = states_of(code_list).filter(name_key=state.name_key).exclude(lane=Lane.CLOSED).exclude(pk=state.pk)
    found = list(queue.open_to(waiting, code_list, user).select_related("code").order_by("pk")[: LIMIT + 1])
    name = folded(state.code.name)
    others = [other for other in found[:LIMIT] if name and folded(other.code.name) == name]

    own = _cells(code_list, state.code)
    theirs = {other.pk: _cells(code_list, other.code) for other in others}
    # Compared with their case, since mIU/L is not MIU/L.
    columns = [column for column in own if any(cells[column] != own[column] for cells in theirs.values())]
    rows = []
    for other in sorted(others, key=lambda other: -other.frequency):
        cells = [ComparedCell(theirs[other.pk][column], theirs[other.pk][column] != own[column]) for column in columns]
        rows.append(SameNameCode(other.code, other.version, cells, not any(cell.differs for cell in cells)))
    return SameNameCodes(
        [label for _, label in columns], [own[column] for column in columns], rows, bool(others) and len(found) > LIMIT
    )


def _cells(code_list: CodeList, code: SourceCode) -> dict[tuple[bool, str], str]:
    """The key is (whether the column is an extra one, its label), because an extra column may be called `unit`."""
    cells = {(False, column.replace("_", " ")): getattr(code, column) for column in OWN_COLUMNS}
    return cells | {(True, column): code.extra.get(column, "") for column in code_list.extra_columns}
