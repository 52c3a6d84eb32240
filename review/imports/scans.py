"""Making a list from each chosen field of a WhiteRabbit scan report. Pages, the API and `map_codes` call `bring`.

Only the values of chosen fields are ever stored. A preview has every field's name and counts, and none of its values.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from mapper.accounts.models import User
from mapper.codelists import cells, coded_files, columns, projects, reading
from mapper.codelists.files import Choices, CodeFile
from mapper.codelists.keys import Keying
from mapper.codelists.models import CodeList, Project, Upload
from mapper.codelists.problems import Problems
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from mapper.progress import Progress, silent
from mapper.vocabulary import lookup, source_codes
from mapper.wording import counted
from review.imports import codes, new_lists, previews, scan_reports, scan_suggestions, target_domains
from review.imports.previews import Preview
from review.imports.scan_reports import ScannedField, ScanReport
from review.models import Batch
from review.records.parsing import ImportOptions

_FILE_SUFFIX = re.compile(r"\.(csv|tsv|txt|sas7bdat)$", re.IGNORECASE)


class Wanted(NamedTuple):
    """How a chosen field is imported. A job stores it as a JSON list."""

    # A new list's target domains. Empty leaves the project's defaults, and None takes the suggested one.
    domains: list[str] | None = None
    # The vocabulary that the values are codes of. None leaves the list as it is.
    coded_in: str | None = None


@dataclass
class FieldOutcome:
    name: str
    list_id: int
    is_new: bool
    changed: bool
    domains: list[str]
    codes: int
    new_codes: int
    lines: list[str]
    warnings: list[str]


def fields_of(report: ScanReport) -> list[dict[str, Any]]:
    """What may be shown of every field."""
    loaded, shown = lookup.facets().domains, []
    for field in report.fields:
        suggestion = scan_suggestions.suggest(field)
        mappable = not scan_suggestions.why_unmappable(field)
        shown.append(
            {
                "name": field.full_name,
                "table": field.table,
                "field": field.name,
                "type": field.type,
                "values": len(field.codes),
                "mappable": mappable,
                "suggested": suggestion.is_worth_mapping,
                "domain": suggestion.domain if suggestion.domain in loaded else "",
                "why_not": suggestion.why_not,
                "truncation": report.truncation(field) if mappable else "",
                "sampling": _sampling(field),
                "offers": _offers(field),
            }
        )
    return shown


def _offers(field: ScannedField) -> list[dict[str, Any]]:
    """The vocabularies that have most of the field's values. No value is given as an example, as none may be kept."""
    found = source_codes.offers(value for value, _ in field.codes)
    return [{"vocabulary": offer.vocabulary, "share": offer.share} for offer in found]


def describe(upload: Upload, options: ImportOptions, preview: Preview, progress: Progress) -> Problems:
    preview["fields"] = fields = fields_of(scan_reports.read(upload.path))
    preview["digest"] = previews.digest(field["name"] for field in fields)
    if not any(field["mappable"] for field in fields):
        raise UserError("The report has no values. Scan again with “Scan field values” ticked in WhiteRabbit.")
    return Problems()


def run(
    upload: Upload, project: Project, options: ImportOptions, ticked: Mapping[str, Any] | None, progress: Progress
) -> dict[str, Any]:
    """`ticked` has a `Wanted` for each field's name."""
    report = scan_reports.read(upload.path)
    wanted = {name: Wanted(*stored) for name, stored in (ticked or {}).items()}
    done = [each for each, _ in bring(report, project, wanted, upload.file_name, user=upload.user, progress=progress)]
    summary = f"{counted(len(done), 'list')} with {counted(sum(each.codes for each in done), 'code')}."
    return {"summary": summary, "lists": list(map(asdict, done))}


def bring(
    report: ScanReport,
    project: Project,
    wanted: Mapping[str, Wanted],
    file_name: str,
    *,
    user: User | None = None,
    progress: Progress = silent,
) -> list[tuple[FieldOutcome, list[int]]]:
    """Make or update the list of each wanted field, and return it with its codes' ids. All are checked first."""
    chosen = {field.full_name: (field, how) for name, how in wanted.items() for field in [find(report, name)]}
    lists = {name: projects.find_list(name, project) for name in chosen}
    files = {name: _code_file(field, lists[name], how.coded_in) for name, (field, how) in chosen.items()}
    done: list[tuple[FieldOutcome, list[int]]] = []
    for name, (field, (domains, _)) in chosen.items():
        progress(len(done), len(chosen), f"Importing {name}")
        if domains is None:
            domains = [d for d in lookup.facets().domains if d == scan_suggestions.suggest(field).domain]
        with new_lists.named(name, project, **target_domains.for_domains(domains, project)) as code_list:
            batch, was_coded_in = Batch(author=user, note=f"Codes from {file_name}"), code_list.coded_in
            ids, counts = codes.file_import(code_list, files[name], batch=batch)
        warnings = [report.truncation(field), _sampling(field), *map(str, files[name].problems.all())]
        outcome = FieldOutcome(
            name=name,
            list_id=code_list.pk,
            is_new=lists[name] is None,
            changed=batch.pk is not None or code_list.coded_in != was_coded_in,
            domains=code_list.target_domains,
            codes=counts["codes"],
            new_codes=counts["new"],
            lines=[codes.summary(counts)],
            warnings=list(filter(None, warnings)),
        )
        done.append((outcome, ids))
    return done


def find(report: ScanReport, name: str) -> ScannedField:
    """By TABLE.FIELD, in any letter case, and with or without the `.csv` of a table that was a file."""
    name = " ".join(name.split())
    found = [field for field in report.fields if field.full_name == name] or [
        field
        for field in report.fields
        if name.casefold()
        in (field.full_name.casefold(), f"{_FILE_SUFFIX.sub('', field.table)}.{field.name}".casefold())
    ]
    if len(found) > 1:
        raise UserError(f"“{name}” could be any of these fields: {_listing(found)}.")
    if not found:
        table = name.rpartition(".")[0].casefold()
        near = [field for field in report.fields if field.table.casefold() == table] or report.fields
        raise UserError(f"The report has no field “{name}”. Give it as TABLE.FIELD, such as: {_listing(near)}.")
    return found[0]


def ask_for_fields(report: ScanReport) -> str:
    worth = [field for field in report.fields if scan_suggestions.suggest(field).is_worth_mapping]
    offer = f"These look worth mapping: {_listing(worth)}." if worth else f"It has: {_listing(report.fields)}."
    return f"This is a WhiteRabbit scan report. Name its fields with --field TABLE.FIELD, in place of --list. {offer}"


def why_closed(code_list: CodeList) -> str:
    """Why a scan cannot update the list that its field has already, if it cannot."""
    if code_list.archived:
        return "Its list is archived."
    if code_list.keying.columns:
        return f"Its list has the key {code_list.keying.pattern}, but a scan report has no other columns."
    return ""


def _listing(fields: Iterable[ScannedField]) -> str:
    return columns.listing((field.full_name for field in fields), 50)


def _sampling(field: ScannedField) -> str:
    if not 0 < field.rows_checked < field.rows:
        return ""
    scanned = f"{field.rows_checked:,} of the table's {field.rows:,} rows"
    return f"The scan read {scanned}. Frequencies are those of this sample, and rare values may be missing."


def _code_file(field: ScannedField, code_list: CodeList | None, coded_in: str | None) -> CodeFile:
    """Each value is its own code and name. A scan may lack any code, so none of the list's counts as vanished."""
    if reason := scan_suggestions.why_unmappable(field):
        raise UserError(f"No list can be made from {field.full_name}. {reason}")
    if code_list and (reason := why_closed(code_list)):
        raise UserError(f"{field.full_name} cannot be imported. {reason}")
    keying = code_list.keying if code_list else Keying()
    counts, problems = Counter[str](), Problems()
    for value, count in field.codes:
        counts[code := cells.code(value)] += count or 0
        if code != value:
            problems.add(reading.TRIMMED, 0, f"“{value}” is read as “{code}”")
    rows = [CodeRow(code, cells.text(code), frequency=count or None) for code, count in counts.items()]
    if vocabulary := Choices(coded_in=coded_in).vocabulary_of(code_list):
        coded_files.add_names(rows, vocabulary)
    # With no column of names, a list that has been given better names keeps them.
    taken = {"code": field.name, "frequency": "Frequency"}
    return CodeFile(rows, taken, keying, problems, whole=False, coded_in=None if coded_in is None else vocabulary)
