"""From the rows of a table to one CodeRow per key."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from mapper.codelists import ambiguous, cells, keys, limits, surroundings
from mapper.codelists.columns import LABELS, Columns, find, fold, listing
from mapper.codelists.keys import Keying
from mapper.codelists.problems import Problems
from mapper.codelists.rows import EXTRA, TEXT_FIELDS, CodeRow
from mapper.codelists.tables import Table
from mapper.errors import UserError

KEY_FIELDS = ("name", "unit", "specimen", "category")

TRIMMED = "Spaces around a code were removed."
NO_CODE = "A row has no code, so its name is used as its code."
NO_NAME = "A row has no name, so its code is used as its name."
NEITHER = "A row has neither a code nor a name, and is skipped."
NOT_DATA = "A row is a repeated header, a rule, a row of units, a total or a footer, and is skipped."
POINTED = "A point in a frequency is read as a thousands separator."
SUPPRESSED = "A frequency is hidden, as small counts often are. It is read as unknown, so the code is reviewed late."
FRACTION = "A frequency is not a whole number, and is rounded up."
NAMES_AS_CODES = "No column was recognised as the codes, so each name is its own code, and an ETL must join on it."
WHICH_CODES = (
    "No column was recognised as the codes, but one looks as if it holds them. "
    "Choose the code column (--code-column), or say that there is none and each name is its own code."
)
SCAN_REPORT = (
    "This is a WhiteRabbit scan report. Each of its columns is sorted by itself, so its rows do not belong together. "
    "Give it by itself on the project's Import tab, or to map_codes with --field, and choose its fields there."
)
BAD_FREQUENCY = "A frequency is not a number. Correct it, empty it, or leave the frequency column out."
TOO_LONG = f"A value is longer than the limit of {limits.MAX_TERM_LENGTH:,} characters."
ROUNDED = "A code looks as if a spreadsheet turned it into a rounded number or an error."
LINE_BREAK = "A code or name holds a line break. Check that a stray quote has not joined several rows."
REPEATED = "A key is repeated. Its rows become one code, and their frequencies are added."
CLASH = "One key has two values for its {0}. The first is used, and the other is kept in the column “{1}”."

_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+|#(N/A|REF!|VALUE!|NAME\?)")
_POINTED = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_SCAN_FREQUENCY = re.compile(r"Frequency( \(\d+\))?")


def parse(table: Table, columns: Columns, problems: Problems) -> list[CodeRow]:
    """One CodeRow for each row of data. Without a code column, the name is the code."""
    if "name" not in columns and "code" not in columns:
        raise UserError(missing_name(table))
    at = {field: table.headers.index(header) for field, header in columns.items()}
    texts = [(field, at[field]) for field in TEXT_FIELDS[1:] if field in at]
    others = [(header, index) for index, header in enumerate(table.headers) if index not in at.values()]
    # If every count ends like `12.000`, those are decimals and not thousands, so it means twelve.
    counts = (raw[at["frequency"]].strip() for raw in table.rows) if "frequency" in at else iter(())
    padding = ".000" if len(table.rows) > 1 and all(count.endswith(".000") for count in counts if count) else ""
    rows, not_data = [], surroundings.lines(table, at)
    for line, raw in zip(table.lines, table.rows, strict=True):
        if line in not_data:
            problems.add(NOT_DATA, line, listing(filter(str.strip, raw)))
            continue
        row = CodeRow("", "", line=line)
        for field, index in texts:
            if raw[index] != "NULL" or field == "name":
                setattr(row, field, cells.text(raw[index]))
        row.extra = {header: raw[index].strip() for header, index in others}
        if _identify(row, raw, at, problems):
            _read_numbers(row, raw, at, padding, problems)
            rows.append(row)
    if not rows:
        raise UserError("No row of the file has a code or a name.")
    return rows


def missing_name(table: Table) -> str:
    return f"No column was recognised as the codes' names. Say which it is: {listing(table.headers)}."


def refuse_scan_report(table: Table) -> None:
    counts = table.headers[1::2]
    if "Field Overview" in table.sheets or (len(counts) > 1 and all(map(_SCAN_FREQUENCY.fullmatch, counts))):
        raise UserError(SCAN_REPORT)


def check_code_column(table: Table, columns: Columns, problems: Problems) -> None:
    """For a file whose code column the user did not name. Names must not take the place of codes unnoticed."""
    if "code" in columns:
        return
    for index, header in enumerate(table.headers):
        values = [row[index].strip() for row in table.rows]
        is_filled_in = header not in columns.values() and sum(map(bool, values)) > 0.9 * len(values)
        is_distinct = len(set(values)) > max(len(values) / 2, 1)
        is_placed = index < table.headers.index(columns["name"]) or re.search("cod|id$|nr$|key", fold(header))
        if is_filled_in and is_distinct and is_placed and not any(" " in value for value in values):
            problems.add(WHICH_CODES, 0, f"“{header}”: {listing(values[:3])}", error=True)
            return
    problems.add(NAMES_AS_CODES, 0, f"the names are in “{columns['name']}”")


def _identify(row: CodeRow, raw: list[str], at: dict[str, int], problems: Problems) -> bool:
    """Give the row both a code and a name, if it has either."""
    written = raw[at["code"] if "code" in at else at["name"]]
    row.code = cells.code(written)
    row.name = row.name or row.local_name
    if not row.code and not row.name:
        problems.add(NEITHER, row.line, listing(filter(str.strip, raw)))
        return False
    if not row.code:
        row.code = row.name
        problems.add(NO_CODE, row.line, row.name)
    elif row.code != written:
        problems.add(TRIMMED, row.line, f"“{written}” is read as “{row.code}”")
    if not row.name:
        row.name = row.code
        if "name" in at:
            problems.add(NO_NAME, row.line, row.code)
    if _ROUNDED.fullmatch(row.code):
        problems.add(ROUNDED, row.line, row.code)
    if "\n" in row.code or "\n" in row.name:
        problems.add(LINE_BREAK, row.line, row.code)
    for field in TEXT_FIELDS:
        if len(getattr(row, field)) > limits.MAX_TERM_LENGTH:
            problems.add(TOO_LONG, row.line, LABELS[field], error=True)
    return True


def _read_numbers(row: CodeRow, raw: list[str], at: dict[str, int], padding: str, problems: Problems) -> None:
    if "frequency" in at:
        count = raw[at["frequency"]].strip().removesuffix(padding)
        if count.isascii() and count.isdecimal() and len(count) < len(str(cells.MAX_FREQUENCY)):
            row.frequency = int(count)
        else:
            _read_unusual_count(row, count, problems)
    if "supplied" in at:
        row.supplied = cells.concepts(raw[at["supplied"]])
    if "target" in at:
        row.suggested = cells.concepts(raw[at["target"]])


def _read_unusual_count(row: CodeRow, count: str, problems: Problems) -> None:
    try:
        row.frequency = cells.frequency(count)
    except ValueError:
        problems.add(BAD_FREQUENCY, row.line, f"“{count[:60]}”", error=True)
        return
    if cells.is_suppressed(count):
        problems.add(SUPPRESSED, row.line, f"“{count}”")
    elif _POINTED.fullmatch(count):
        problems.add(POINTED, row.line, f"“{count}” is read as {row.frequency}")
    elif row.frequency != cells.count(count):
        problems.add(FRACTION, row.line, f"“{count}” is read as {row.frequency}")


def key_choices(headers: Sequence[str], columns: Columns) -> dict[str, str]:
    """The columns of this file that can join the code in a key, with their headers."""
    fields = {field: columns[field] for field in KEY_FIELDS if field in columns}
    if "code" not in columns:
        fields.pop("name", None)
    return fields | {EXTRA + header: header for header in headers if header not in columns.values()}


def key_columns(headers: Sequence[str], columns: Columns, named: Sequence[str]) -> tuple[str, ...]:
    """Key columns named by header or by field. The code is in every key, so naming it adds nothing."""
    choices = key_choices(headers, columns)
    by_header = {header: column for column, header in choices.items()}
    code = {"code", fold(columns.get("code") or columns.get("name", ""))}
    found = []
    for name in (name for name in named if fold(name) not in code):
        column = name if name in choices else by_header.get(find(headers, name))
        if column is None:
            raise UserError(f"“{name}” cannot be part of the key. These can: {listing(by_header) or 'none'}.")
        found.append(column)
    return tuple(dict.fromkeys(found))


def merge(rows: Sequence[CodeRow], keying: Keying, problems: Problems) -> list[CodeRow]:
    """One row per key, in the order of the file."""
    groups: dict[tuple[str, ...], list[CodeRow]] = defaultdict(list)
    for row in rows:
        groups[keying.parts(row)].append(row)
    return [group[0] if len(group) == 1 else _merged(group, problems) for group in groups.values()]


def _merged(group: list[CodeRow], problems: Problems) -> CodeRow:
    first = group[0]
    # A table with a row per target repeats the code's frequency on each, so those rows do not add up.
    counts: Counter[tuple[str, ...]] = Counter()
    targets = set()
    for row in group:
        target = tuple(row.suggested)
        if target in targets:
            problems.add(REPEATED, row.line, f"“{row.code}”, first on line {first.line}")
        targets.add(target)
        if row.frequency is not None:
            counts[target] += row.frequency
    first.frequency = min(max(counts.values()), cells.MAX_FREQUENCY) if counts else None
    first.supplied = list(dict.fromkeys(value for row in group for value in row.supplied))
    first.suggested = list(dict.fromkeys(value for row in group for value in row.suggested))
    for header in first.extra:
        first.extra[header] = "; ".join(dict.fromkeys(filter(None, (row.extra[header] for row in group))))
    for field in TEXT_FIELDS[1:]:
        _keep_other_values(group, field, problems)
    return first


def _keep_other_values(group: list[CodeRow], field: str, problems: Problems) -> None:
    distinct: dict[str, CodeRow] = {}
    for row in group:
        if value := row.value(field):
            distinct.setdefault(keys.meaning(field, value), row)
    if not distinct:
        return
    used, *others = distinct.values()
    setattr(group[0], field, used.value(field))
    label, header = LABELS[field].lower(), ambiguous.other_header(field)
    for row in others:
        detail = f"“{row.code}” is “{row.value(field)}” here and “{used.value(field)}” on line {used.line}"
        problems.add(CLASH.format(label, header), row.line, detail)
    if others:
        group[0].extra[header] = "; ".join(row.value(field) for row in others)
