"""The rows that reports and database consoles put around a table's data: rules, units, totals and footers."""

import re
from contextlib import suppress

from mapper.codelists import cells
from mapper.codelists.tables import Table

# A total is looked for among this many of the last rows, which leaves room for a footer below it.
_LAST_ROWS = 8
_TOTAL_WORD = r"(grand ?|sub-? ?)?(totals?|sum|summa|totaal|totale|totalt|summe|gesamt|yhteensä)"
_TOTAL = re.compile(rf"{_TOTAL_WORD} ?:?", re.IGNORECASE)
_MENTIONS_TOTAL = re.compile(rf"\b{_TOTAL_WORD}\b", re.IGNORECASE)
_FOOTER = re.compile(
    r"(report )?(printed|generated|exported|created|run) (by|on|at|date)\b.*|page \d+( ?(of|/) ?\d+)?|end of report",
    re.IGNORECASE,
)
# What database consoles and Markdown put around a table.
_FRAME = re.compile(r"```|-{3,}[-+ ]*|\(\d+ rows?( affected)?\)|Completion time: .*")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")


def lines(table: Table, at: dict[str, int]) -> set[int]:
    """The lines that hold no code. `at` is the position of each field's column."""
    found = set(table.lines[_end_of_data(table, at) :])
    if len(table.headers) > 1 and all(_BRACKETED.fullmatch(cell) for cell in _filled(table.rows[0])):
        found.add(table.lines[0])
    both = "code" in at and "name" in at
    for line, raw in zip(table.lines, table.rows, strict=True):
        is_frame = _FRAME.fullmatch(raw[0].strip()) and not "".join(raw[1:]).strip("- ")
        is_subtotal = both and not (raw[at["code"]] and raw[at["name"]]) and _is_total(raw, at)
        if is_frame or is_subtotal or raw == table.headers:
            found.add(line)
    return found


def _filled(raw: list[str]) -> list[str]:
    return [cell.strip() for cell in raw if cell.strip()]


def _labels(raw: list[str], at: dict[str, int]) -> list[str]:
    return _filled([raw[at[field]] for field in ("code", "name") if field in at])


def _end_of_data(table: Table, at: dict[str, int]) -> int:
    """The position of the first row of the total and footer, or the number of rows if there are none."""
    end = len(table.rows)
    for position in range(end - 1, max(end - _LAST_ROWS, 0), -1):
        raw = table.rows[position]
        if position > 1 and (_is_total(raw, at) or _adds_up(table, position, at)):
            return position
        if _FOOTER.fullmatch(_filled(raw)[0] if _filled(raw) else "") and _count(raw, at) is None:
            end = position
        elif _count(raw, at) is not None or len(_labels(raw, at)) > 1:
            break
    return end


def _is_total(raw: list[str], at: dict[str, int]) -> bool:
    """The row has a count, and no label but a word for a total."""
    words = [cell for cell in _filled(raw) if any(map(str.isalpha, cell))]
    labelled = len(words) == 1 and _TOTAL.fullmatch(words[0]) and set(_labels(raw, at)) <= set(words)
    return bool(labelled) and (_count(raw, at) is not None or len(_filled(raw)) > 1)


def _adds_up(table: Table, position: int, at: dict[str, int]) -> bool:
    """A label such as `Total (278 tests)` could be a test's name, so its count must also be the sum of the rest."""
    raw = table.rows[position]
    if not _MENTIONS_TOTAL.search(next(iter(_labels(raw, at)), "")) or not _count(raw, at):
        return False
    return _count(raw, at) == sum(_count(above, at) or 0 for above in table.rows[:position])


def _count(raw: list[str], at: dict[str, int]) -> int | None:
    with suppress(KeyError, ValueError):
        return cells.frequency(raw[at["frequency"]])
    return None
