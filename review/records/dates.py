"""Dates as databases and spreadsheets write them."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta

_TIME = r"(?:[ T]\d\d?:.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})([-/.]?)(\d\d?)\2(\d\d?)(?:\.0)?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}){_TIME}")
_NAMED_MONTH = ("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d%b%Y")
# A spreadsheet's day number, from 1970 to 2099. A smaller one may count from 1960 or 1970, as in SAS and R.
_SERIAL, _SERIAL_DAYS, _DAY_ZERO = re.compile(r"(\d{5})(?:[.,]\d+)?"), range(25_569, 73_051), date(1899, 12, 30)
# How databases and R write a cell that has no value.
EMPTY = ("", "NULL", "NA", "\\N")


class DateColumn:
    """Whether the day or the month comes first is learnt from all of a file's dates, such as a 31/12/2099."""

    def __init__(self, cells: Iterable[str]) -> None:
        found = [match for cell in set(cells) if (match := _YEAR_LAST.fullmatch(cell.strip()))]
        self._day_first = any(int(match[1]) > 12 for match in found)
        self._month_first = any(int(match[2]) > 12 for match in found)

    def read(self, cell: str) -> str:
        """The date as YYYY-MM-DD, or empty for an empty cell. Raises ValueError if it is unreadable or ambiguous."""
        if (cell := cell.strip()) in EMPTY:
            return ""
        if (match := _SERIAL.fullmatch(cell)) and int(match[1]) in _SERIAL_DAYS:
            return (_DAY_ZERO + timedelta(int(match[1]))).isoformat()
        if match := _YEAR_FIRST.fullmatch(cell):
            return date(int(match[1]), int(match[3]), int(match[4])).isoformat()
        if match := _YEAR_LAST.fullmatch(cell):
            first, second, year = map(int, match.groups())
            if first == second or self._day_first != self._month_first:
                return (date(year, second, first) if self._day_first else date(year, first, second)).isoformat()
        for layout in _NAMED_MONTH:
            try:
                return datetime.strptime(cell, layout).date().isoformat()
            except ValueError:
                continue
        raise ValueError(cell)
