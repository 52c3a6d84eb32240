"""A code list's file, read as the user chose, and checked against the list and the vocabulary."""

from dataclasses import dataclass, field
from pathlib import Path

from mapper.codelists import ambiguous, cells, changes, coded_files, columns, keys, reading, vocabulary_ids
from mapper.codelists.columns import Columns
from mapper.codelists.keys import CDM_CODE_LENGTH, Keying
from mapper.codelists.models import CodeList
from mapper.codelists.problems import Problems
from mapper.codelists.rows import EXTRA, FIELDS, CodeRow
from mapper.codelists.tables import Table, read_table
from mapper.errors import UserError
from mapper.vocabulary import lookup, source_codes

UNKNOWN = {
    "supplied": "A supplied concept id or ATC code leads to no standard concept in the vocabulary, and is ignored.",
    "suggested": "A suggested target leads to no standard concept in the vocabulary, and is ignored.",
}
OVER_LONG = (
    f"A code is longer than the {CDM_CODE_LENGTH} characters that the OMOP CDM allows. "
    "It is kept whole, and cannot be exported to the CDM until the list uses short codes."
)
SPLIT = (
    "A code stands for several things, so each new meaning gets a longer export code, which the ETL must join on. "
    "No other export code changes."
)
REPLACED = "A code is exported as a short code, because it is too long or reads like another. See the look-up file."


@dataclass(frozen=True)
class Choices:
    """Whatever is left unset is guessed, or taken from the list."""

    sheet: str = ""
    encoding: str = ""
    header_line: int | None = None
    # Headers by field. An empty one means that the file has no such column.
    columns: dict[str, str] = field(default_factory=dict)
    # The columns that join the code in each key.
    key: list[str] | None = None
    # Rows that share a key become one code, even if they differ in meaning. By default, only where `key` is given.
    merge: bool | None = None
    # The source vocabulary to read, if the file holds several.
    source_vocabulary: str = ""
    separator: str = ""
    short_codes: bool | None = None
    # The file is the whole list, so codes that it lacks have vanished.
    whole: bool = False
    # The vocabulary that the codes are in. Empty means none, and None whatever the list's setting says.
    coded_in: str | None = None

    def __post_init__(self) -> None:
        # Commands, the API and the uploads of version 0.2.0 give None for a column that is to be guessed.
        object.__setattr__(self, "columns", {name: h for name, h in self.columns.items() if h is not None})

    def table(self, path: Path) -> Table:
        return read_table(path, self.sheet, encoding=self.encoding, header_line=self.header_line)

    def columns_of(self, table: Table, code_list: CodeList | None) -> Columns:
        """Each field's column: the one that the user named, else that of the list's last upload, else a guess."""
        named = self.columns
        free = set(table.headers) - {columns.find(table.headers, header) for header in named.values() if header}
        last = code_list.last_columns if code_list else {}
        remembered = {name: header for name, header in last.items() if header in free}
        # The last upload used the names as codes, so this one must do the same.
        if "code" not in last and "name" in remembered:
            remembered["code"] = ""
        chosen = columns.choose(table.headers, remembered | named)
        vocabulary = self.vocabulary_of(code_list)
        return coded_files.with_code_column(table, chosen, named, vocabulary) if vocabulary else chosen

    def vocabulary_of(self, code_list: CodeList | None) -> str:
        if self.coded_in is None:
            return code_list.coded_in if code_list else ""
        return self.coded_in and source_codes.named(self.coded_in)


@dataclass
class CodeFile:
    """A file of codes that has been read and checked, with one row for each key."""

    rows: list[CodeRow]
    columns: Columns
    keying: Keying
    problems: Problems
    whole: bool
    source_vocabulary: str = ""
    # All that the file holds.
    source_vocabularies: list[str] = field(default_factory=list)
    # The list's new `coded_in` setting, if the user gave one.
    coded_in: str | None = None

    def plan(self, code_list: CodeList | None) -> changes.UploadPlan:
        """A column that the file lacks, or leaves wholly empty, changes nothing."""
        unset: tuple[object, ...] = (None, "", [], {})
        refresh = [name for name in FIELDS if any(getattr(row, name) not in unset for row in self.rows)]
        refresh = [name for name in refresh if name != "split_by" and (name != "name" or "name" in self.columns)]
        plan = changes.plan(code_list, self.rows, self.keying, refresh=refresh, whole=self.whole)
        renamed = [(c.values["export_code"], c.stored.row) for c in plan.changes if "export_code" in c.values]
        for export_code, row in [(new.export_code, new.row) for new in plan.new] + renamed:
            check_export_code(export_code, row, self.keying, self.problems)
        return plan


def check_export_code(export_code: str, row: CodeRow, keying: Keying, problems: Problems) -> None:
    """Warn of a new export code that is not what the user would expect."""
    if row.split_by and row.line:
        problems.add(SPLIT, row.line, f"“{row.code}” is exported as “{export_code}”")
    if len(export_code) > CDM_CODE_LENGTH:
        problems.add(OVER_LONG, row.line, export_code)
    elif export_code != keying.joined(row) and row.line:
        problems.add(REPLACED, row.line, f"{export_code} stands for “{keying.joined(row)}”")


def read(table: Table, choices: Choices, code_list: CodeList | None) -> CodeFile:
    """Raises UserError if the file as a whole cannot be used. Faults of single rows are left in `problems`."""
    reading.refuse_scan_report(table)
    chosen, problems = choices.columns_of(table, code_list), Problems()
    vocabulary = choices.vocabulary_of(code_list)
    if code_list and not code_list.visible_through:
        code_list = None
    if vocabulary and "code" not in chosen and "code" not in choices.columns:
        raise UserError(coded_files.no_code_column(table, vocabulary))
    needs_names = not ((code_list or vocabulary) and "code" in chosen)
    if needs_names and "name" not in chosen:
        raise UserError(reading.missing_name(table))
    rows = reading.parse(table, chosen, problems)
    if needs_names and not code_list and _is_empty(table, chosen["name"]):
        raise UserError(f"The column of names, “{chosen['name']}”, is empty.")
    check_code_column(table, chosen, choices, code_list, problems)
    keying = _keying(table, chosen, choices, code_list.keying if code_list else Keying())
    source_vocabulary, offered, header = "", list[str](), vocabulary_ids.header_in(table.headers)
    # If the column is part of the key, it keeps the vocabularies apart, so all rows can be read.
    if EXTRA + header not in keying.columns:
        offered = vocabulary_ids.distinct(cells.text(row.extra.get(header, "")) for row in rows)
        source_vocabulary = vocabulary_ids.choose(offered, choices.source_vocabulary, code_list, problems)
        if source_vocabulary:
            rows = [
                row for row in rows if cells.text(row.extra[header]).casefold() in ("", source_vocabulary.casefold())
            ]
    _check_concepts(rows, problems)
    rows = _split(rows, keying, choices, code_list, problems)
    rows = reading.merge(rows, keying, problems)
    if vocabulary and not (code_list and "name" in chosen):  # An empty cell must not replace a name that the list has.
        coded_files.add_names(rows, vocabulary)
    coded_in = None if choices.coded_in is None else vocabulary
    return CodeFile(rows, chosen, keying, problems, choices.whole, source_vocabulary, offered, coded_in)


def _is_empty(table: Table, header: str) -> bool:
    at = table.headers.index(header)
    return not any(row[at].strip() for row in table.rows)


def check_code_column(
    table: Table, chosen: Columns, choices: Choices, code_list: CodeList | None, problems: Problems
) -> None:
    """Check that the file has a code column, unless the user chose to use names as codes, now or in the last upload."""
    last = code_list.last_columns if code_list else {}
    if "code" not in choices.columns and ("code" in last or not last):
        reading.check_code_column(table, chosen, problems)


def _split(
    rows: list[CodeRow], keying: Keying, choices: Choices, code_list: CodeList | None, problems: Problems
) -> list[CodeRow]:
    """Keep the meanings of each ambiguous code apart, and leave out the rows that fit several."""
    stored = changes.rows_under(changes.stored_codes(code_list), code_list.keying, keying) if code_list else []
    merge = choices.key is not None if choices.merge is None else choices.merge
    unplaced = {row.line: row for row in ambiguous.split(rows, keying, stored, () if merge else ambiguous.COLUMNS)}
    for line, row in unplaced.items():
        problems.add(ambiguous.UNPLACED, line, row.code)
    return [row for row in rows if row.line not in unplaced]


def _keying(table: Table, chosen: Columns, choices: Choices, before: Keying) -> Keying:
    """A list's key changes only where the user names another."""
    if choices.separator and choices.separator not in keys.SEPARATORS:
        raise UserError(f"The separator must be one of: {' '.join(keys.SEPARATORS)}")
    if choices.key is not None:
        key = reading.key_columns(table.headers, chosen, choices.key)
        key = before.columns if set(key) == set(before.columns) else key
    elif absent := [c for c in before.columns if c not in reading.key_choices(table.headers, chosen)]:
        names = columns.listing(column.removeprefix(EXTRA) for column in absent)
        raise UserError(f"This list's key is {before.pattern}, but the file has no column for: {names}.")
    else:
        key = before.columns
    short_codes = before.short_codes if choices.short_codes is None else choices.short_codes
    return Keying(key, choices.separator or before.separator, short_codes)


def _check_concepts(rows: list[CodeRow], problems: Problems) -> None:
    for name, title in UNKNOWN.items():
        values = {value for row in rows for value in getattr(row, name)}
        if values and lookup.live_release() and (unknown := values - lookup.by_supplied(values).keys()):
            for row in rows:
                if found := [value for value in getattr(row, name) if value in unknown]:
                    problems.add(title, row.line, ", ".join(found))
