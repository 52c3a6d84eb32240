"""An uploaded text file, read a line at a time so that one past the limits is refused before it fills the memory."""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mapper.codelists import limits
from mapper.codelists.columns import listing
from mapper.errors import UserError

# Only these are detected, and the user must name any other. With more choices, chardet takes French for Russian.
_DETECTED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# A terminal leaves these in output that was saved to a file. They are no part of the text.
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_UNDECODED = re.compile("[\ud800-\udfff]")
_WORD_BEYOND_ASCII = re.compile(rb"[A-Za-z]{0,20}[^\x00-\x7f][^\x00-@\[-`{-\x7f]{0,20}")
# Western European words never have this many accented letters in a row. Cyrillic, read as Windows-1252, is Ãëþêîçà.
# Japanese turns into quotation marks and letters by turns.
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4,}|(?:[\x80-\x9f][\x40-\xff]){3,}")
_OTHERS = "such as cp1250 for Central European, cp1251 for Cyrillic, cp1253 for Greek or cp932 for Japanese"
# Code pages whose accents Windows-1252 would turn into other letters without any error.
_OTHER_LATIN = ("cp1250", "iso8859-2", "cp1254", "cp1257", "cp850", "mac-roman")
# A few Western words can look slightly more like another language, so that one has to be this many times as likely.
_CLEARLY_LIKELIER = 1.3
# At the edge of a word, signs such as µ, ° and ³ belong to a unit and tell nothing about the language.
_SIGNS = "µ°±²³¼½¾×£®™ºª‘’“”–…\u00a0".encode("cp1252")
_BLOCK_BYTES = 2**20
_START_BYTES = 10_000
_HEAD_CHARACTERS = 200_000
_LONG_ROW = f"has a row longer than the limit of {limits.MAX_ROW_LENGTH:,} characters."


class TextFile:
    def __init__(self, path: Path, encoding: str = "") -> None:
        _check_size(path)
        sample = b"" if encoding else _sample(path)
        self.path, self.encoding = path, encoding or _detect(sample)
        # Whether the last line that was read ended with a line break.
        self.ends_whole = True
        # What was assumed, for the user to check.
        self.notes = [] if self.encoding.lower().startswith("utf") else self._check_letters(sample)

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
                    yield _COLOUR.sub("", line) if "\x1b" in line else line
        except LookupError as error:
            raise UserError(f"“{self.encoding}” is not the name of a text encoding.") from error
        except UnicodeError as error:
            raise self._undecodable(number + 1) from error

    def _check_letters(self, sample: bytes) -> list[str]:
        """Refuse text that is plainly not Western European. Otherwise show how it came out, for the user to judge."""
        words = list(dict.fromkeys(_WORD_BEYOND_ASCII.findall(sample)))
        if not words:
            return []
        beyond_ascii = sum(byte > 0x7F for byte in sample)
        if 2 * sample.decode("utf-8", "replace").count("\ufffd") < beyond_ascii:
            self.encoding = "utf-8"
            deque(self.lines(), maxlen=0)  # Most of it is UTF-8, and reading it as such names the damaged line.
        shown = listing((word.decode(self.encoding, "replace") for word in words), 5)
        if 2 * sum(map(len, _OTHER_SCRIPT.findall(sample))) > beyond_ascii:
            raise UserError(
                f"The file is neither UTF-8 nor Windows-1252, and its words would read as {shown}. "
                f"Name its encoding ({_OTHERS}), or save it as UTF-8."
            )
        if other := _likelier_latin(words):
            telling = [word for word in words if word.decode(other, "replace") != word.decode("cp1252", "replace")]
            as_other, as_western = (listing((w.decode(e, "replace") for w in telling), 3) for e in (other, "cp1252"))
            raise UserError(
                f"The file is not UTF-8, and its letters depend on its encoding: {as_other} in {other}, but "
                f"{as_western} in cp1252. Name the encoding that reads right, or save the file as UTF-8."
            )
        return [
            f"The file is not UTF-8, so it was read as {self.encoding}, with words such as {shown}. "
            f"If letters look wrong, name its encoding ({_OTHERS})."
        ]

    def _undecodable(self, line: int) -> UserError:
        return UserError(
            f"Line {line} is not {self.encoding} text: it has a damaged byte, or the file is in another encoding. "
            "Correct the line, name the file's encoding, or save it as UTF-8."
        )


def _check_size(path: Path) -> None:
    """Refuse too many lines, or one that never ends, before any is decoded."""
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


def _sample(path: Path) -> bytes:
    """The file's start, and then the lines that are not plain ASCII: its only accent may be far down."""
    sample = bytearray()
    with path.open(encoding="latin-1", newline="") as file:  # Latin-1 keeps every byte as it is.
        for line in file:
            if len(sample) < _START_BYTES or "\0" in line or not line.isascii():
                sample += _COLOUR.sub("", line).encode("latin-1")
                if len(sample) > _BLOCK_BYTES:
                    break
    return bytes(sample)


def _likelier_latin(words: list[bytes]) -> str:
    """The code page that these words seem to be in, if they read differently there than in Windows-1252."""
    import chardet

    text = b" ".join(word for word in (word.strip(_SIGNS) for word in words) if not word.isascii()) + b" "
    guesses = chardet.detect_all(text, include_encodings=("cp1252", *_OTHER_LATIN), ignore_threshold=True)
    scores = {codecs.lookup(guess["encoding"]).name: guess["confidence"] for guess in guesses if guess["encoding"]}
    western = text.decode("cp1252", "replace")
    alike = max((score for name, score in scores.items() if text.decode(name, "replace") == western), default=0.0)
    return next((name for name, score in scores.items() if score > _CLEARLY_LIKELIER * alike), "")


def _detect(sample: bytes) -> str:
    import chardet  # It takes a while to load, and most processes never read a file.

    encoding = chardet.detect(sample, max_bytes=len(sample) or 1, include_encodings=_DETECTED)["encoding"]
    if not encoding:
        raise UserError("The file is not a CSV, TSV or Excel table: it holds NUL bytes or other binary data.")
    return encoding
