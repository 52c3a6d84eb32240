"""Importing a team's own concepts from files shaped like CONCEPT and CONCEPT_RELATIONSHIP, all or nothing."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone

from mapper.accounts.models import User
from mapper.codelists.columns import fold, listing
from mapper.codelists.models import Project
from mapper.codelists.problems import Problems
from mapper.codelists.tables import read_table
from mapper.errors import UserError
from mapper.vocabulary.models import ALWAYS_FROM, LOCAL_IDS
from review.local_concepts import services
from review.local_concepts.definitions import Definition, Rules
from review.records import source_ids
from review.records.dates import EMPTY, DateColumn

# The headers that each column may have. The first is the CDM's.
_CONCEPT = {
    "id": ("concept_id", "id"),
    "name": ("concept_name", "name"),
    "domain": ("domain_id", "domain"),
    "vocabulary": ("vocabulary_id", "vocabulary"),
    "concept_class": ("concept_class_id", "concept_class", "class"),
    "code": ("concept_code", "code"),
    "parents": ("parent_concept_id", "parent_concept_ids", "parent_id", "parent", "parents"),
    **{name: (name,) for name in ("standard_concept", "valid_start_date", "valid_end_date", "invalid_reason")},
}
_RELATIONSHIP = {name: (name,) for name in ("concept_id_1", "concept_id_2", "relationship_id", "invalid_reason")}
_DESCRIBING = ("domain", "vocabulary", "concept_class", "code")
# A spreadsheet may have grouped an id's digits, or given it a decimal point.
_ID = re.compile(r"([0-9]{1,18}|[0-9]{1,3}(?:[,. \xa0\u202f][0-9]{3}){1,5})(?:[.,]00?)?")

NOT_LOCAL = "A concept's id is not above 2 billion, so it is skipped."
SOURCE_CODE = "A concept stands for a source code and is no target, so it is skipped."
UNKNOWN_PARENT = "A parent is not a valid standard concept in the loaded vocabulary, so it is left out."
NO_PARENT = "A concept has no parent, so a study of a broader concept will not find its records."
DIFFERS = (
    "The project describes a concept differently, and keeps its own version. To take the file's, choose to replace."
)

RowByField = tuple[int, dict[str, str]]


@dataclass
class ImportReport:
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    warnings: list[str] = field(default_factory=list)
    followed: services.AffectedCodes = field(default_factory=services.AffectedCodes)
    dry_run: bool = False

    def lines(self) -> list[str]:
        counts = f"{self.added:,} added, {self.replaced:,} replaced, {self.unchanged:,} here already."
        start = "Nothing was changed. An import would give" if self.dry_run else "Local concepts"
        return [f"{start}: {counts}", *self.followed.lines()]


def import_uploads(
    project: Project, file: UploadedFile, relationships: UploadedFile | None, **options: Any
) -> ImportReport:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("concepts", "relationships")]
        for upload, path in zip(filter(None, (file, relationships)), paths, strict=False):
            with path.open("wb") as out:
                out.writelines(upload.chunks())
        return import_concepts(project, paths[0], paths[1] if relationships else None, **options)


def import_concepts(
    project: Project,
    path: Path,
    relationships: Path | None = None,
    *,
    user: User | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
) -> ImportReport:
    """A concept that the project describes differently is replaced only with `overwrite`. A repeat changes nothing."""
    problems, report = Problems(), ImportReport(dry_run=dry_run)
    given = _read(path, relationships, problems)
    with services.locked(project, user) as before:
        for concept_id in source_ids.taken(project.pk, given.keys() - before.keys()):
            problems.add(f"A concept is skipped. {services.HELD_BY_A_CODE}", given.pop(concept_id)[0], str(concept_id))
        changes = []
        for line, new in _checked(given, before, problems):
            if (old := before.get(new.concept_id)) == new:
                report.unchanged += 1
            elif old and not overwrite:
                problems.add(DIFFERS, line, f"{new.concept_id} is “{old.name}” here")
            else:
                changes.append(new)
        problems.raise_errors()
        # Once some of the file's concepts are passed over, the others must fit the versions that stay.
        rules = Rules(changes, before)
        services.check_together([rules.checked(each) for each in changes], before)
        if not dry_run:
            services.store(project, changes, before, user)
    report.replaced = sum(each.concept_id in before for each in changes)
    report.added, report.warnings = len(changes) - report.replaced, list(map(str, problems.all()))
    if not dry_run:
        report.followed = services.follow(project, changes, before, user)
    return report


def _checked(
    given: dict[int, tuple[int, Definition]], before: dict[int, Definition], problems: Problems
) -> Iterator[tuple[int, Definition]]:
    rules = Rules([each for _, each in given.values()], before)
    for line, each in given.values():
        if old := before.get(each.concept_id):  # What the file leaves empty stays as it is.
            kept = {name: getattr(old, name) for name in (*_DESCRIBING, "parents") if not getattr(each, name)}
            each = replace(each, **kept, retired_on=each.retired_on and (old.retired_on or each.retired_on))
        usable = tuple(key for key in each.parents if rules.may_be_parent(key) or (old and key in old.parents))
        for parent in set(each.parents) - set(usable):
            problems.add(UNKNOWN_PARENT, line, str(parent))
        try:
            yield line, rules.checked(replace(each, parents=usable))
        except UserError as error:
            problems.add(str(error), line, str(each.concept_id), error=True)
        if not usable and not each.retired_on:
            problems.add(NO_PARENT, line, each.name)


def _read(path: Path, relationships: Path | None, problems: Problems) -> dict[int, tuple[int, Definition]]:
    """The file's local concepts by id, each with its line."""
    parents, mapped_on = _links(relationships) if relationships else ({}, set())
    rows = _rows(path, "concept", _CONCEPT, required=("id", "name"))
    dates = DateColumn(cells[name] for _, cells in rows for name in ("valid_start_date", "valid_end_date"))
    found: dict[int, tuple[int, Definition]] = {}
    for line, cells in rows:
        try:
            concept_id = _number(cells["id"])
            if concept_id < LOCAL_IDS.start:
                problems.add(NOT_LOCAL, line, str(concept_id))
            elif concept_id in mapped_on and cells["standard_concept"].upper() != "S":
                problems.add(SOURCE_CODE, line, str(concept_id))
            else:
                new = _definition(concept_id, cells, dates, parents.get(concept_id, []))
                # A table with one parent column repeats a concept's row for each of its parents.
                first_line, first = found.get(concept_id, (line, new))
                if replace(first, parents=()) != replace(new, parents=()):
                    raise UserError("Two rows describe the same id differently.")
                found[concept_id] = first_line, replace(new, parents=tuple(dict.fromkeys(first.parents + new.parents)))
        except UserError as error:
            problems.add(str(error), line, f"{cells['id']} {cells['name']}", error=True)
    problems.raise_errors()
    if not found:
        raise UserError(f"The file has no local concept to import. {' '.join(map(str, problems.all()))}")
    if len(found) > services.MAX_CONCEPTS:
        raise UserError(f"The file has more than the limit of {services.MAX_CONCEPTS:,} local concepts.")
    return found


def _definition(concept_id: int, cells: dict[str, str], dates: DateColumn, linked: list[int]) -> Definition:
    try:
        start = dates.read(cells["valid_start_date"])
        end = dates.read(cells["valid_end_date"]) if cells["invalid_reason"] else ""
    except ValueError:
        raise UserError("A date cannot be read, or could be read in two ways. Write it as 2024-12-31.") from None
    today = timezone.localdate()
    retired_on = min(date.fromisoformat(end) if end else today, today) if cells["invalid_reason"] else None
    # The CDM writes 0 where there is no concept.
    parents = (*filter(None, map(_number, _pieces(cells["parents"]))), *linked)
    described = {name: cells[name] for name in _DESCRIBING}
    valid_start = date.fromisoformat(start) if start else ALWAYS_FROM
    return Definition(concept_id, cells["name"], parents, valid_start=valid_start, retired_on=retired_on, **described)


def _links(path: Path) -> tuple[dict[int, list[int]], set[int]]:
    """Each concept's parents, and the concepts that map to another one."""
    parents, mapped_on = defaultdict(list), set()
    for line, cells in _rows(path, "relationship", _RELATIONSHIP, required=tuple(_RELATIONSHIP)[:3]):
        try:
            one, other = _number(cells["concept_id_1"]), _number(cells["concept_id_2"])
        except UserError as error:
            raise UserError(f"Line {line} of the relationship file: {error}") from None
        kind = fold(cells["relationship_id"]) if one != other and not cells["invalid_reason"] else ""
        if kind == "isa":
            parents[one].append(other)
        elif kind == "subsumes":
            parents[other].append(one)
        elif kind == "mapsto" and other:
            mapped_on.add(one)
    return parents, mapped_on


def _rows(path: Path, kind: str, columns: Mapping[str, tuple[str, ...]], required: tuple[str, ...]) -> list[RowByField]:
    try:
        table = read_table(path)
    except UserError as error:
        raise UserError(f"The {kind} file cannot be read. {error}") from None
    headers = {fold(header): at for at, header in enumerate(table.headers)}
    places = {
        name: next((headers[h] for h in map(fold, names) if h in headers), None) for name, names in columns.items()
    }
    if missing := [columns[name][0] for name in required if places[name] is None]:
        raise UserError(f"The {kind} file needs a column called {missing[0]}. It has: {listing(table.headers)}.")

    def cell(row: list[str], name: str) -> str:
        text = "" if (at := places[name]) is None else row[at].strip()
        # NA is also sodium's code.
        return "" if text in EMPTY and not (text == "NA" and name in ("name", "code")) else text

    return [
        (line, {name: cell(row, name) for name in columns}) for line, row in zip(table.lines, table.rows, strict=True)
    ]


def _pieces(cell: str) -> list[str]:
    return [cell] if _ID.fullmatch(cell) else [piece for piece in re.split(r"[\s,;|]+", cell) if piece]


def _number(cell: str) -> int:
    if not (match := _ID.fullmatch(cell)):
        raise UserError("An id is not a whole number. A spreadsheet may have shortened it, as in 2E+09.")
    return int(re.sub(r"\D", "", match[1]))
