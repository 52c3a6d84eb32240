"""The data files of general knowledge: the shipped ones, then a site's files of the same name."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

from ml.errors import UserError
from ml.text import fold

SHIPPED = Path(__file__).parent / "data"

P = ParamSpec("P")
T = TypeVar("T")

_folders = [SHIPPED]
_cache_clearers: list[Callable[[], None]] = []


class KnowledgeFileError(UserError):
    """A data file cannot be read. The message names the file and the cause."""


def cached(function: Callable[P, T]) -> Callable[P, T]:
    """Remember what a function derives from the data files, until the site folder changes."""
    remembering = functools.lru_cache(maxsize=1 << 17)(function)
    _cache_clearers.append(remembering.cache_clear)
    return cast(Callable[P, T], remembering)


def use_site_folder(path: Path | str | None) -> None:
    """Read this folder after the shipped files. It need not exist."""
    folders = [SHIPPED] if path is None else [SHIPPED, Path(path)]
    if folders != _folders:
        _folders[:] = folders
        for clear in _cache_clearers:
            clear()


def names(subfolder: str) -> list[str]:
    """The data files in a subfolder, shipped or the site's, as `rows` takes them."""
    return sorted({f"{subfolder}/{path.name}" for folder in _folders for path in (folder / subfolder).glob("*.tsv")})


def rows(name: str, columns: int = 2) -> list[tuple[str, ...]]:
    """The tab-separated rows of `name`, without comments and empty lines."""
    return [row for folder in _folders if (folder / name).is_file() for row in _read(folder / name, columns)]


def pairs(name: str) -> list[tuple[str, str]]:
    """(spelling, meaning) for a file of `meaning<TAB>spelling|spelling` rows."""
    return [(spelling, meaning) for meaning, spellings in rows(name) for spelling in alternatives(spellings)]


@cached
def table(name: str) -> dict[str, str]:
    """The meaning of each folded spelling."""
    return {fold(spelling): meaning for spelling, meaning in pairs(name)}


def alternatives(cell: str) -> list[str]:
    return [part.strip() for part in cell.split("|") if part.strip()]


@cached
def stamp() -> str:
    """Changes when any data file does."""
    digest = hashlib.sha256()
    for folder in _folders:
        for path in sorted(folder.rglob("*.tsv")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _read(path: Path, columns: int) -> list[tuple[str, ...]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise KnowledgeFileError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = tuple(" ".join(cell.strip().strip('"').split()) for cell in line.strip().split("\t"))
        if not any(cells) or cells[0].startswith("#"):
            continue
        if len(cells) != columns or not all(cells):
            raise KnowledgeFileError(f"{path}, line {number}: expected {columns} filled columns separated by tabs.")
        found.append(cells)
    return found
