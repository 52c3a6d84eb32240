"""Finding the tables among files, folders and zips.

A zip's members are unpacked under numbers and never under their own names, so none can land outside the scratch folder.
"""

import os
import shutil
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from django.conf import settings

from mapper import scratch
from mapper.codelists import limits, workbooks
from mapper.errors import UserError, is_disk_full

MAX_FILES = 1_000
# Of any kind, in one zip. Python reads the whole table of contents into memory before it can be counted.
MAX_ENTRIES = 20_000
MAX_DEPTH = 2
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".json")
SUMMARY = (
    f"Up to {MAX_FILES:,} tables, {limits.MAX_ROWS:,} rows and {limits.MAX_EXPANDED_BYTES // 10**6} MB unpacked in "
    "all. A zip may hold zips, but those may not."
)

_ENTRY_MARK = b"PK\x01\x02"
_EMPTY_ZIP = b"PK\x05\x06"
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)
_PACKED = b"Leveret upload"
_DAMAGED = "The zip is cut short or damaged."


class PastLimit(UserError):
    """This stops the whole import, unlike a fault in one file."""


class FoundFile(NamedTuple):
    # Where the user keeps the file, with a zip as one more folder.
    origin: PurePosixPath
    # The path as the user gave it, for messages.
    label: str
    path: Path


@dataclass
class FoundFiles:
    sources: list[FoundFile] = field(default_factory=list)
    # Each file that cannot be read, with the reason.
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    # Files in folders and zips that are not tables, such as a README.
    skipped: list[str] = field(default_factory=list)


def is_zip(path: Path, name: str) -> bool:
    """Whether the file is a zip of other files, whole or not. A workbook is a zip too, but does not count."""
    with path.open("rb") as file:
        if file.read(4) not in (workbooks.XLSX_START, _EMPTY_ZIP):
            return False
        file.seek(0)
        if sum(block.count(_ENTRY_MARK) for block in iter(partial(file.read, 2**20), b"")) > MAX_ENTRIES:
            raise PastLimit(f"A zip holds more than the limit of {MAX_ENTRIES:,} files and folders.")
    with suppress(*_ZIP_FAULTS, OSError), zipfile.ZipFile(path) as archive:
        return not any(part.startswith("xl/") or part == "mimetype" for part in archive.namelist())
    return not name.lower().endswith((".xlsx", ".xlsm"))


@contextmanager
def opened(paths: Sequence[Path], *, uploaded_as: str = "") -> Iterator[FoundFiles]:
    """`uploaded_as` is the user's name for an upload, which is stored under another."""
    parent = Path(settings.LEVERET_HOME, "tmp")
    parent.mkdir(exist_ok=True)
    # A zip may hold a scan report with patients' names, which must not stay behind if this process is killed.
    with scratch.folder_in(parent) as folder:
        finder = _TableFinder(folder)
        for path in paths:
            if uploaded_as:
                finder.add_upload(path, uploaded_as)
            else:
                finder.add_path(path)
        yield finder.found


def pack(files: Iterable[tuple[str, Iterable[bytes]]], out: IO[bytes]) -> None:
    """Store several uploaded files as one zip. Each is in a numbered folder, because two may have the same name."""
    with zipfile.ZipFile(out, "w") as archive:
        for number, (name, chunks) in enumerate(files):
            with archive.open(f"{number}/{_printable(name)[-1000:]}", "w") as member:
                member.writelines(chunks)
        archive.comment = _PACKED


def _is_packed(path: Path) -> bool:
    if is_zip(path, ""):
        with suppress(*_ZIP_FAULTS, OSError), zipfile.ZipFile(path) as archive:
            return archive.comment == _PACKED
    return False


def _printable(name: str) -> str:
    return "".join(filter(str.isprintable, unicodedata.normalize("NFC", name)))


def _is_litter(name: str) -> bool:
    """What macOS, Windows, Office and version control leave beside people's files."""
    return name.startswith((".", "~$")) or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def _folders_and_name(member: zipfile.ZipInfo) -> list[str]:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # macOS writes UTF-8 names without saying so.
            name = name.encode("cp437").decode()
    return [part for part in _printable(name).replace("\\", "/").split("/") if part not in ("", ".", "..")]


class _TableFinder:
    def __init__(self, folder: Path) -> None:
        self.found = FoundFiles()
        self._folder = folder
        self._seen: set[Path] = set()
        self._numbers = count()
        self._files = self._bytes = 0

    def add_path(self, path: Path) -> None:
        if not path.is_dir():
            self._add_local(path)
            return
        for folder, folders, names in os.walk(path, onerror=lambda error: self._fail(error.filename, error)):
            folders[:] = sorted(name for name in folders if not _is_litter(name))
            for name in sorted(name for name in names if not _is_litter(name)):
                if self._is_wanted(str(file := Path(folder, name))):
                    self._add_local(file)

    def add_upload(self, path: Path, name: str) -> None:
        if _is_packed(path):
            self._add_zip(FoundFile(PurePosixPath(), "", path), depth=0)
        else:
            self._add(FoundFile(PurePosixPath(name), name, path), depth=0)

    def _add_local(self, path: Path) -> None:
        absolute, label = Path(os.path.abspath(path)), str(path)
        if absolute not in self._seen:
            self._seen.add(absolute)
            try:
                self._count(path.stat().st_size)
                if not path.is_file():
                    raise UserError("It is not an ordinary file.")
                self._add(FoundFile(PurePosixPath(_printable(absolute.as_posix())), _printable(label), path), depth=0)
            except PastLimit:
                raise
            except (OSError, UserError) as error:
                if is_disk_full(error):
                    raise
                self._fail(label, error)

    def _add(self, source: FoundFile, depth: int) -> None:
        if is_zip(source.path, source.label):
            self._add_zip(source, depth + 1)
        else:
            self._count(workbooks.expanded_size(source.path) - source.path.stat().st_size, files=0)
            self.found.sources.append(source)

    def _add_zip(self, source: FoundFile, depth: int) -> None:
        if depth > MAX_DEPTH:
            self._fail(source.label, "It is a zip in a zip in a zip, which is past the limit. Unpack it first.")
            return
        try:
            archive = zipfile.ZipFile(source.path)
        except (*_ZIP_FAULTS, OSError):
            self._fail(source.label, _DAMAGED)
            return
        with archive:
            members = []
            for member in archive.infolist():
                parts = _folders_and_name(member)[0 if depth else 1 :]  # Depth 0 has the numbered folders of `pack`.
                label = str(PurePosixPath(source.label, *parts))
                if parts and not member.is_dir() and not any(map(_is_litter, parts)) and self._is_wanted(label):
                    self._count(member.file_size)  # Unpacking never goes past the size that a member declares.
                    members.append((label, source.origin.joinpath(*parts), member))
            for label, origin, member in sorted(members, key=lambda found: found[0]):
                if path := self._unpack(archive, member, label):
                    self._add(FoundFile(origin, label, path), depth)

    def _unpack(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, label: str) -> Path | None:
        if member.flag_bits & _ENCRYPTED:
            self._fail(label, "It is protected by a password. Zip it again without one.")
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # Python unpacks the other methods with no bound on memory.
            self._fail(label, "It is compressed by an unusual method. Zip it again with the standard one (Deflate).")
        else:
            path = self._folder / str(next(self._numbers))
            try:
                with archive.open(member) as packed, path.open("wb") as out:
                    shutil.copyfileobj(packed, out)
                return path
            except (*_ZIP_FAULTS, OSError) as error:
                if is_disk_full(error):
                    raise
                self._fail(label, _DAMAGED)
        return None

    def _is_wanted(self, label: str) -> bool:
        if not (wanted := label.lower().endswith((*TABLE_SUFFIXES, ".zip"))):
            self.found.skipped.append(_printable(label))
        return wanted

    def _count(self, size: int, files: int = 1) -> None:
        self._files += files
        self._bytes += size
        if self._files > MAX_FILES:
            raise PastLimit(f"There are more than the limit of {MAX_FILES:,} files. Import them in several steps.")
        if self._bytes > limits.MAX_EXPANDED_BYTES:
            raise PastLimit(f"The files unpack to more than the limit of {limits.MAX_EXPANDED_BYTES // 10**6} MB.")

    def _fail(self, label: str, reason: object) -> None:
        text = f"{reason.strerror}." if isinstance(reason, OSError) else str(reason)
        self.found.unreadable.append((_printable(label), text))
