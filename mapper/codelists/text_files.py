"""An uploaded text file, read a line at a time so that one past the limits is refused before it fills the memory."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mapper.codelists import limits
from mapper.errors import UserError

# chardet cannot tell the Latin code pages apart in a list of short names, so any but Windows-1252 has to be named.
_DETECTED = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"),
    *("cp1251", "koi8-r", "cp866", "cp1253", "cp1256", "cp874", "cp932", "gb18030", "cp949"),
)
# A terminal leaves these in output that was saved to a file. They are no part of the text.
_COLOUR = r"\x1b\[[0-9;]*[mK]"
_COLOUR_BYTES, _COLOUR_TEXT = re.compile(_COLOUR.encode()), re.compile(_COLOUR)
_UNDECODED = re.compile("[\ud800-\udfff]")
_BEYOND_ASCII = re.compile(r"[^\s,;|\"]{0,20}[^\x00-\x7f][^\s,;|\"]{0,20}")
_BLOCK_BYTES = 2**20
_HEAD_CHARACTERS = 200_000
_LONG_ROW = f"has a row longer than the limit of {limits.MAX_ROW_LENGTH:,} characters."


class TextFile:
    def __init__(self, path: Path, encoding: str = "") -> None:
        _check_size(path)
        self.path, self.is_named = path, bool(encoding)
        self.encoding = encoding or _detect(path)
        # Whether the last line that was read ended with a line break.
        self.ends_whole = True

    def head(self) -> list[str]:
        """The first lines, which are enough to tell the file's kind and separator."""
        lines, size = [], 0
        for line in self.lines():
            lines.append(line)
            if (size := size + len(line)) > _HEAD_CHARACTERS:
                break
        return lines

    def lines(self) -> Iterator[str]:
        number = 0
        try:
            with self.path.open(encoding=self.encoding, errors="surrogateescape", newline="") as file:
                for number, line in enumerate(iter(partial(file.readline, limits.MAX_ROW_LENGTH + 1), ""), 1):
                    if len(line) > limits.MAX_ROW_LENGTH:
                        raise UserError(f"Line {number} {_LONG_ROW}")
                    if not line.isascii() and _UNDECODED.search(line):
                        raise self._undecodable(number)
                    self.ends_whole = line[-1] in "\r\n"
                    line = line.removeprefix("\ufeff") if number == 1 else line
                    yield _COLOUR_TEXT.sub("", line) if "\x1b" in line else line
        except LookupError as error:
            raise UserError(f"“{self.encoding}” is not the name of a text encoding.") from error
        except UnicodeError as error:
            raise self._undecodable(number + 1) from error

    def notes(self) -> list[str]:
        """Where a code page was guessed: the cause, and how the letters came out, so that the user can judge."""
        if self.is_named or self.encoding.lower().startswith(("utf", "ascii")):
            return []
        for number, line in enumerate(self.lines(), 1):
            if not line.isascii():
                words = " ".join(_BEYOND_ASCII.findall(line)[:3])
                return [
                    f"The file is not valid UTF-8, so it was read as {self.encoding}, and line {number} has “{words}”. "
                    "If letters look wrong, name its encoding. Naming utf-8 finds the line with a damaged byte."
                ]
        return []

    def _undecodable(self, line: int) -> UserError:
        return UserError(f"Line {line} is not {self.encoding} text. Name the file's encoding, or save it as UTF-8.")


def _check_size(path: Path) -> None:
    """Refuse too many lines, or one that never ends, before the whole file is loaded to find its encoding."""
    lines = unbroken = 0
    with path.open("rb") as file:
        if not file.peek(1):
            raise UserError("The file is empty.")
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            lines += block.count(b"\n")
            unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
            if unbroken > 4 * limits.MAX_ROW_LENGTH:  # A character takes up to four bytes.
                raise UserError(f"Line {lines + 1} {_LONG_ROW}")
            if lines > 2 * limits.MAX_ROWS:  # The rest may be empty lines, or line breaks inside cells.
                raise UserError(f"The file has more than the limit of {limits.MAX_ROWS:,} rows.")


def _detect(path: Path) -> str:
    import chardet  # It takes a while to load, and most processes never read a file.

    data = _COLOUR_BYTES.sub(b"", path.read_bytes())
    encoding = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_DETECTED)["encoding"]
    if not encoding:
        raise UserError("The file is not a CSV, TSV or Excel table: it holds NUL bytes or other binary data.")
    return encoding
