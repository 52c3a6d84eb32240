"""Which of a project's lists each file goes to, and what a new list is called.

A file goes to the list that came from the same path. Failing that, it goes to a list that has its name and mostly the
same codes, which finds a folder again after it was moved or zipped. So two files that only share a name stay apart.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, takewhile
from pathlib import PurePosixPath

from mapper.codelists import projects
from mapper.codelists.columns import fold
from mapper.codelists.models import CodeList, Project
from review.records.parsing import ParsedFile

_SUFFIX = re.compile(r"(\.(usagi|sssom))?\.\w{3,4}$", re.IGNORECASE)


@dataclass
class Part:
    """What becomes one list: a file, or one source vocabulary of a file."""

    label: str
    path: PurePosixPath
    found: ParsedFile
    # Given where the list is named after its source vocabulary and not after the file.
    vocabulary: str = ""
    name: str = ""
    code_list: CodeList | None = None

    @property
    def origin(self) -> str:
        return str(self.path / self.vocabulary)

    @property
    def own_name(self) -> str:
        return self.vocabulary or _stem(self.path.name)


def place(parts: Sequence[Part], project: Project) -> None:
    """Give each part a name, and its list if the project has one already. No two parts get the same list."""
    lists = list(projects.lists_of(project)) if project.pk else []
    known_as = defaultdict(set)
    for code_list in lists:
        names = (code_list.name, code_list.source_vocabulary_id, _stem(PurePosixPath(code_list.origin).name))
        for key in filter(None, (code_list.origin, *map(fold, names))):
            known_as[key].add(code_list)
    fits = [
        (fit, -number, -code_list.pk, part, code_list)
        for number, part in enumerate(parts)
        for code_list in known_as[part.origin] | known_as[fold(part.own_name)]
        if (fit := _fit(part, code_list))
    ]
    claimed = set()
    for *_, part, code_list in sorted(fits, key=lambda found: found[:3], reverse=True):
        if part.code_list is None and code_list not in claimed:
            part.code_list, part.name = code_list, code_list.name
            claimed.add(code_list)
    _name([part for part in parts if part.code_list is None], {code_list.name.casefold() for code_list in lists})


def _stem(file_name: str) -> str:
    return _SUFFIX.sub("", file_name) or file_name


def _fit(part: Part, code_list: CodeList) -> tuple[bool, bool, int, float] | None:
    """How surely the part is this list's, or None if it is not."""
    same_path = code_list.origin == part.origin
    vocabulary = part.found.source_vocabulary.casefold()
    same_vocabulary = vocabulary == code_list.source_vocabulary_id.casefold()
    stored = set(code_list.codes().values_list("code", "name"))
    in_file = {(record.row.code, record.row.name) for record in part.found.records}
    shared = len(stored & in_file)
    if not (same_path or same_vocabulary or not stored or 2 * shared > min(len(stored), len(in_file))):
        return None
    from_the_end = zip(reversed(code_list.origin.split("/")), reversed(part.origin.split("/")), strict=False)
    same_folders = list(takewhile(lambda names: names[0] == names[1], from_the_end))
    return same_path, same_vocabulary, len(same_folders), shared / len(stored | in_file)


def _name(parts: Sequence[Part], taken: set[str]) -> None:
    """Each takes the shortest name that no list has and no other part could have."""
    wanted = Counter(name for part in parts for name in {name.casefold() for name in _names(part)})
    for part in parts:
        own = (name for name in _names(part) if wanted[name.casefold()] == 1)
        plain = _tidy(part.own_name)
        numbered = (f"{plain} ({number})" for number in count(2))
        part.name = next(name for name in chain(own, [plain], numbered) if name.casefold() not in taken)
        taken.add(part.name.casefold())


def _names(part: Part) -> Iterator[str]:
    """Its own name, and then that name after more and more of its folders."""
    folders = [*part.path.parent.parts, *([_stem(part.path.name)] if part.vocabulary else [])]
    folders = [re.sub(r"\.zip$", "", folder, flags=re.IGNORECASE) for folder in folders if folder != "/"]
    for start in range(len(folders), -1, -1):
        yield _tidy("/".join([*folders[start:], part.own_name]))


def _tidy(name: str) -> str:
    """Short enough to leave room for a number."""
    return " ".join("".join(filter(str.isprintable, name))[10 - projects.MAX_NAME :].split()) or "List"
