"""Text on its way into a CSV file that a database or a spreadsheet will open."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO

# A negative number and a lone sign are not formulas. Leading apostrophes count, so that guarding can be reversed.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_HARMLESS = re.compile(r"-[0-9]+(\.[0-9]+)?|[+-]")


def starts_like_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _HARMLESS.fullmatch(text)


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet shows and never evaluates."""
    return f"'{text}" if text and starts_like_formula(text) else text


def unguarded(text: str) -> str:
    """The reverse of `spreadsheet_safe`."""
    return text[1:] if text[:1] == "'" and starts_like_formula(text[1:]) else text


@contextmanager
def as_text(out: IO[bytes], encoding: str = "utf-8") -> Iterator[IO[str]]:
    """A text view of `out` that leaves it open."""
    text = io.TextIOWrapper(out, encoding=encoding, newline="")
    try:
        yield text
    finally:
        text.detach()


@contextmanager
def csv_rows(out: IO[bytes], header: Iterable[str], encoding: str = "utf-8") -> Iterator[Callable[..., object]]:
    """Write RFC 4180 rows under this header."""
    with as_text(out, encoding) as text:
        write = csv.writer(text).writerow
        write(header)
        yield write
