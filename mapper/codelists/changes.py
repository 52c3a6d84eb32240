"""What a set of rows would change in a list. Nothing here writes."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from mapper.codelists import ambiguous, keys
from mapper.codelists.keys import Keying
from mapper.codelists.models import CodeList
from mapper.codelists.rows import FIELDS, CodeRow
from mapper.errors import UserError

# A decision is about these fields, so a change to one of them reopens the code.
DECISIVE = ("name", "unit", "specimen")


class Stored(NamedTuple):
    """A code as the list holds it now."""

    id: int
    key: str
    export_code: str
    vanished: bool
    row: CodeRow

    def value(self, field: str) -> Any:
        return getattr(self if field in self._fields else self.row, field)


class New(NamedTuple):
    key: str
    export_code: str
    row: CodeRow


class CodeChange(NamedTuple):
    stored: Stored
    values: dict[str, Any]
    # Why this change reopens the code's decision, and the texts that the decision was about.
    reopen: str = ""
    was: dict[str, str] | None = None


@dataclass
class UploadPlan:
    keying: Keying
    extra_columns: list[str]
    # Each row's key, and the id of each key that the list already has.
    keys: list[str]
    ids: dict[str, int] = field(default_factory=dict)
    new: list[New] = field(default_factory=list)
    changes: list[CodeChange] = field(default_factory=list)


def plan(
    code_list: CodeList | None,
    rows: Sequence[CodeRow],
    keying: Keying,
    *,
    refresh: Collection[str] = (),
    whole: bool = False,
) -> UploadPlan:
    """Codes already there take the `refresh` fields of their row. If the rows are the `whole` list, the rest vanish."""
    before = code_list.keying if code_list else keying
    extra_columns = dict.fromkeys(code_list.extra_columns if code_list else ())
    for row in rows:
        extra_columns.update(dict.fromkeys(row.extra))
    result = UploadPlan(keying, list(extra_columns), [keying.key(row) for row in rows])
    arriving: dict[str, CodeRow] = {}
    for key, row in zip(result.keys, rows, strict=True):
        arriving.setdefault(key, row)

    stored = stored_codes(code_list) if code_list else []
    rows_now = dict(zip((code.id for code in stored), rows_under(stored, before, keying), strict=True))
    by_key = {code.key: code for code in stored}
    if set(keying.columns) != set(before.columns):
        by_key = _rekeyed(stored, rows_now, arriving, keying)
    known = {column for column in DECISIVE if any(code.row.value(column) for code in stored)}
    taken = {code.export_code for code in stored} if keying == before else set()
    for key, code in by_key.items():
        result.ids[key] = code.id
        found = arriving.get(key)
        values = _differences(code.row, found, refresh) if found else {}
        if (code.vanished and found and refresh) or (whole and not found and not code.vanished):
            values["vanished"] = not found
        if keying != before:
            row = found or rows_now[code.id]
            now = {"key": key, "export_code": keying.export_code(row, key, taken), "split_by": row.split_by}
            values |= {name: new for name, new in now.items() if new != code.value(name)}
        if values:
            result.changes.append(change_of(code, values, known))
    result.new = [
        New(key, keying.export_code(row, key, taken), row) for key, row in arriving.items() if key not in by_key
    ]
    return result


def stored_codes(code_list: CodeList) -> list[Stored]:
    found = code_list.codes().order_by("id").values_list("id", "key", "export_code", "vanished", *FIELDS)
    return [Stored(*values[:4], CodeRow(*values[4:])) for values in found.iterator(5000)]  # type: ignore[call-arg]


def rows_under(stored: Sequence[Stored], before: Keying, keying: Keying) -> list[CodeRow]:
    """The stored codes' rows. A column that leaves the key still splits the codes that only it tells apart."""
    if set(keying.columns) == set(before.columns):
        return [code.row for code in stored]
    telling = dict.fromkeys((*before.columns, *(column for code in stored for column in code.row.split_by)))
    rows = [replace(code.row, split_by=[]) for code in stored]
    ambiguous.split(rows, keying, columns=list(telling))
    return rows


def _rekeyed(
    stored: Sequence[Stored], rows: dict[int, CodeRow], arriving: dict[str, CodeRow], keying: Keying
) -> dict[str, Stored]:
    """The stored codes under new key columns. A code with one row before and after stays the same code."""
    counts = Counter(row.code for row in arriving.values())
    counts.update(code.row.code for code in stored)
    only = {row.code: key for key, row in arriving.items() if counts[row.code] == 2}
    by_key: dict[str, Stored] = {}
    for code in stored:
        key = only.get(code.row.code) or keying.key(rows[code.id])
        if by_key.setdefault(key, code) is not code:
            raise UserError(
                f"The key {keying.pattern} cannot tell the list's codes “{by_key[key].export_code}” "
                f"and “{code.export_code}” apart. Keep the columns that do."
            )
    return by_key


def _differences(old: CodeRow, new: CodeRow, refresh: Collection[str]) -> dict[str, Any]:
    values = {name: getattr(new, name) for name in refresh}
    if "extra" in values:
        values["extra"] = old.extra | new.extra
    if new.name == new.code:  # The row has no name of its own.
        values.pop("name", None)
    return {name: value for name, value in values.items() if value != getattr(old, name)}


def change_of(code: Stored, values: dict[str, Any], known: Collection[str]) -> CodeChange:
    """Describe a change to one code. Only a change to a `known` column, which the list had before, reopens it."""
    was = {column: code.row.value(column) for column in DECISIVE if column in known}
    reason = " ".join(
        f"The {column} changed from “{old}” to “{values[column]}”."
        for column, old in was.items()
        if column in values and keys.meaning(column, values[column]) != keys.meaning(column, old)
    )
    return CodeChange(code, values, reason, was if reason else None)
