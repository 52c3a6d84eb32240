"""The values in a code list's cells, as people and spreadsheets write them."""

import math
import re
import unicodedata
from decimal import Decimal

MAX_FREQUENCY = 10**12

_UNKNOWN = {"", "-", "–", "—", "?", "-1", "na", "n/a", "nan", "null", "none", "unknown", "\\n"}
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’])(?:\d{2}\1)*\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0+)?")
_DECIMAL = re.compile(r"\+?\d{1,20}(?:[.,]\d{1,20})?(?:e[+-]?\d{1,2})?")
# How hospitals hide a small count, so that no patient can be singled out: `<5`, `1-4`, `*`, `suppressed`.
_SUPPRESSED = re.compile(
    r"(n ?)?([<>≤≥]=?|(less|fewer) than|under|below) ?\d[\d,. ]*\*?|\d+ ?(-|–|to|\.\.) ?\d+|\d+ or (less|fewer)"
    r"|\[?(\*+|\.+|[xcs]|suppressed|masked|redacted|censored|hidden)\]?"
    r"|\d\d?-jan|jan-\d\d?|0?1-(apr|may|sep|oct)"  # A spreadsheet makes a date of `1-4`, `1-5`, `1-9` and `1-10`.
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


def text(cell: str) -> str:
    """Trimmed, with composed accents, ordinary spaces and no invisible characters."""
    if not (cell.isascii() and cell.isprintable()):
        cell = _INVISIBLE.sub("", _COLOUR.sub("", unicodedata.normalize("NFC", cell))).replace("\u00a0", " ")
    return cell.strip()


def code(cell: str) -> str:
    """A code is trimmed and otherwise left as it is, because the ETL must find the same characters in its records."""
    return cell.strip().strip("\u200b\ufeff").strip()


def is_suppressed(cell: str) -> bool:
    return bool(_SUPPRESSED.fullmatch(unicodedata.normalize("NFKC", cell).strip().casefold()))


def count(cell: str) -> Decimal | None:
    """None if unknown or suppressed. `1,234` and `1.234` both mean 1234, as counts are whole. Raises ValueError."""
    value = unicodedata.normalize("NFKC", cell).strip().casefold()
    if grouped := _GROUPED.fullmatch(value):
        value = value.replace(grouped[1], "")
    if _DECIMAL.fullmatch(value) and (number := Decimal(value.replace(",", "."))) <= MAX_FREQUENCY:
        return number
    if value in _UNKNOWN or is_suppressed(value):
        return None
    raise ValueError(cell)


def frequency(cell: str) -> int | None:
    """The count, where a fraction such as a yearly average is rounded up."""
    return None if (number := count(cell)) is None else math.ceil(number)


def concepts(cell: str) -> list[str]:
    """Concept ids, LOINC codes or ATC codes, without repeats or concept 0."""
    if cell.strip().casefold() in _UNKNOWN:
        return []
    values = []
    for part in re.split(r"[;|]", unicodedata.normalize("NFKC", cell).upper()):
        if grouped := _GROUPED.fullmatch(part.strip()):
            part = part.replace(grouped[1], "")
        values += [re.sub(r"\.0+$", "", value) for value in part.replace(",", " ").split()]
    return [value for value in dict.fromkeys(values) if value != "0"]
