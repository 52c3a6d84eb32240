from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.http import QueryDict

from mapper.accounts.models import User
from mapper.codelists import arguments, projects
from mapper.codelists.models import CodeList
from mapper.command import LeveretCommand
from mapper.errors import UserError
from mapper.files import check_writable, replacing
from mapper.progress import StderrProgress
from mapper.wording import counted
from review.browse import filters
from review.exports import decision_log, releases
from review.exports.export import FORMATS, export_to_path
from review.exports.stored import ListOrProject


class Command(LeveretCommand):
    help = "Export the mappings of a list or a whole project, or a frozen release of them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--list", metavar="NAME")
        add("--project", metavar="P", help="without --list, every list of this project")
        formats = (*FORMATS, decision_log.NAME)
        add("--format", required=True, choices=formats, help="`table` is Excel if the file's name ends in .xlsx")
        add("--out", required=True, type=Path, metavar="FILE", help="replaced only once the export is complete")
        source = parser.add_mutually_exclusive_group().add_argument
        source("--release", metavar="NAME", help="export this frozen release")
        source("--freeze", metavar="NAME", help="freeze the list or project under this name, and export that")
        source("--unsettled", action="store_true", help="let unchecked auto-accepts into ETL formats")
        source("--view", metavar="QUERY", help="a view of the list, as in the code table's address: status=flagged")

    def handle(self, *args: Any, **given: Any) -> None:
        subject, path, format, progress = _subject(given), Path(given["out"]), given["format"], StderrProgress()
        if format == "table" and path.suffix.lower() == ".xlsx":
            format = "xlsx"
        check_writable(path)
        if format == decision_log.NAME:
            if given["unsettled"] or any(given[name] is not None for name in ("release", "freeze", "view")):
                raise UserError("The decision log is always the whole history as it stands.")
            with replacing(path) as out:
                rows = decision_log.write(subject=subject, user=None, out=out, progress=progress)
            self.stdout.write(f"The decision log of {subject}: {counted(rows, 'row')}.")
            return
        release = None
        if given["freeze"] is not None:
            release = releases.freeze(subject=subject, name=given["freeze"], progress=progress)
            self.stdout.write("\n".join([f"Froze release {release.name}.", *releases.refusals(release)]))
        elif given["release"] is not None:
            release = releases.get(subject, given["release"])
        summary = export_to_path(
            subject=subject,
            format=format,
            path=path,
            release=release,
            view=None if given["view"] is None else _view(subject, given["view"]),
            unsettled=given["unsettled"],
            progress=progress,
        )
        self.stdout.write("\n".join(summary.lines()))


def _subject(given: dict[str, Any]) -> ListOrProject:
    project = arguments.project_from(given)
    if given["list"] is not None:
        return projects.existing_list(given["list"], project)
    if project is None:
        raise UserError("Say what to export: a list with --list, or a whole project with --project.")
    return project


def _view(subject: ListOrProject, query: str) -> filters.CodeFilter:
    if not isinstance(subject, CodeList):
        raise UserError("A view is of one list. Name it with --list.")
    params = QueryDict(query.removeprefix("?"))
    if unknown := sorted(params.keys() - {*filters.CodeFilter.base_filters, "cursor"}):
        raise UserError(f"There is no filter “{unknown[0]}”. Choose from {', '.join(filters.CodeFilter.base_filters)}.")
    if params.get("assignee") == "me":
        raise UserError("Nobody is signed in to a command, so give the assignee's user name in place of “me”.")
    return filters.view_of(subject, User(), params)
