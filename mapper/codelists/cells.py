"""The values in a code list's cells, as people and spreadsheets write them."""

import re
import unicodedata
from decimal import Decimal

MAX_FREQUENCY = 10**12

_UNKNOWN = {"", "-", "–", "—", "?", "-1", "na", "n/a", "nan", "null", "none", "unknown", "\\n"}
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’])(?:\d{2}\1)*\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0+)?")
_DECIMAL = re.compile(r"\+?\d{1,20}(?:[.,]\d{1,20})?(?:e[+-]?\d{1,2})?")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


def text(cell: str) -> str:
    """Trimmed, with composed accents, ordinary spaces and no invisible characters."""
    if not (cell.isascii() and cell.isprintable()):
        cell = _INVISIBLE.sub("", _COLOUR.sub("", unicodedata.normalize("NFC", cell))).replace("\u00a0", " ")
    return cell.strip()


def code(cell: str) -> str:
    """Only trimmed: the ETL has to find these very characters in its records."""
    return cell.strip().strip("\u200b\ufeff").strip()


def frequency(cell: str) -> int | None:
    """None if unknown. A count is whole, so `1,234` and `1.234` both mean 1234. Raises ValueError."""
    value = unicodedata.normalize("NFKC", cell).strip().casefold()
    if value in _UNKNOWN:
        return None
    if grouped := _GROUPED.fullmatch(value):
        value = value.replace(grouped[1], "")
    if not _DECIMAL.fullmatch(value):
        raise ValueError(cell)
    number = Decimal(value.replace(",", "."))
    if number > MAX_FREQUENCY or number != int(number):
        raise ValueError(cell)
    return int(number)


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
