"""A code list's file, read as the user chose, and checked against the list and the vocabulary."""

from dataclasses import dataclass, field
from pathlib import Path

from mapper.codelists import changes, columns, keys, reading
from mapper.codelists.columns import Columns
from mapper.codelists.keys import CDM_CODE_LENGTH, Keying
from mapper.codelists.models import CodeList
from mapper.codelists.problems import Problems
from mapper.codelists.rows import EXTRA, FIELDS, CodeRow
from mapper.codelists.tables import Table, read_table
from mapper.errors import UserError
from mapper.vocabulary import lookup

UNKNOWN = {
    "supplied": "A supplied concept id or ATC code leads to no standard concept in the vocabulary, and is ignored.",
    "suggested": "A suggested target leads to no standard concept in the vocabulary, and is ignored.",
}
OVER_LONG = (
    f"A code is longer than the {CDM_CODE_LENGTH} characters that the OMOP CDM allows. "
    "It is kept whole, and cannot be exported to the CDM until the list uses short codes."
)
REPLACED = "A code is exported as a short code, because it is too long or reads like another. See the look-up file."


@dataclass
class Choices:
    """Whatever is left unset is guessed, or taken from the list."""

    sheet: str = ""
    encoding: str = ""
    header_line: int | None = None
    columns: dict[str, str | None] = field(default_factory=dict)
    key: list[str] | None = None
    separator: str = ""
    short_codes: bool | None = None
    # The file is the whole list, so codes that it lacks have vanished.
    whole: bool = False

    def table(self, path: Path) -> Table:
        return read_table(path, self.sheet, encoding=self.encoding, header_line=self.header_line)

    def columns_of(self, table: Table, code_list: CodeList | None) -> Columns:
        """As named, else as in the list's last upload, else as guessed."""
        named = {name: header for name, header in self.columns.items() if header is not None}
        free = set(table.headers) - {columns.find(table.headers, header) for header in named.values() if header}
        last = code_list.last_columns if code_list else {}
        return columns.choose(table.headers, {name: header for name, header in last.items() if header in free} | named)


@dataclass
class CodeFile:
    """One row per key."""

    rows: list[CodeRow]
    columns: Columns
    keying: Keying
    problems: Problems
    whole: bool

    def plan(self, code_list: CodeList | None) -> changes.UploadPlan:
        """A column that the file lacks, or leaves wholly empty, changes nothing."""
        unset: tuple[object, ...] = (None, "", [], {})
        refresh = [name for name in FIELDS if any(getattr(row, name) not in unset for row in self.rows)]
        if "name" not in self.columns:
            refresh.remove("name")
        plan = changes.plan(code_list, self.rows, self.keying, refresh=refresh, whole=self.whole)
        self._check_export_codes(plan)
        return plan

    def _check_export_codes(self, plan: changes.UploadPlan) -> None:
        renamed = [(c.values["export_code"], c.stored.row) for c in plan.changes if "export_code" in c.values]
        for export_code, row in [(new.export_code, new.row) for new in plan.new] + renamed:
            if len(export_code) > CDM_CODE_LENGTH:
                self.problems.add(OVER_LONG, row.line, export_code)
            elif export_code != self.keying.joined(row) and row.line:
                self.problems.add(REPLACED, row.line, f"{export_code} stands for “{self.keying.joined(row)}”")


def read(table: Table, choices: Choices, code_list: CodeList | None) -> CodeFile:
    """Raises UserError if the file as a whole cannot be used. Faults of single rows are left in `problems`."""
    chosen, problems = choices.columns_of(table, code_list), Problems()
    if code_list and not code_list.visible_through:
        code_list = None
    if "name" not in chosen and not (code_list and "code" in chosen):
        raise UserError(reading.missing_name(table))
    rows = reading.parse(table, chosen, problems)
    if not code_list and not any(row[at].strip() for at in [table.headers.index(chosen["name"])] for row in table.rows):
        raise UserError(f"The column of names, “{chosen['name']}”, is empty.")
    keying = _keying(table, chosen, rows, choices, code_list.keying if code_list else Keying())
    _check_concepts(rows, problems)
    return CodeFile(reading.merge(rows, keying, problems), chosen, keying, problems, choices.whole)


def _keying(table: Table, chosen: Columns, rows: list[CodeRow], choices: Choices, before: Keying) -> Keying:
    if choices.separator and choices.separator not in keys.SEPARATORS:
        raise UserError(f"The separator must be one of: {' '.join(keys.SEPARATORS)}")
    if choices.key is not None:
        key = reading.key_columns(table.headers, chosen, choices.key)
        key = before.columns if set(key) == set(before.columns) else key
    elif absent := [c for c in before.columns if c not in reading.key_choices(table.headers, chosen)]:
        names = columns.listing(column.removeprefix(EXTRA) for column in absent)
        raise UserError(f"This list's key is {before.pattern}, but the file has no column for: {names}.")
    else:
        key = keys.propose(rows, before.columns)
    short_codes = before.short_codes if choices.short_codes is None else choices.short_codes
    return Keying(key, choices.separator or before.separator, short_codes)


def _check_concepts(rows: list[CodeRow], problems: Problems) -> None:
    for name, title in UNKNOWN.items():
        values = {value for row in rows for value in getattr(row, name)}
        if values and lookup.live_release() and (unknown := values - lookup.by_supplied(values).keys()):
            for row in rows:
                if found := [value for value in getattr(row, name) if value in unknown]:
                    problems.add(title, row.line, ", ".join(found))
