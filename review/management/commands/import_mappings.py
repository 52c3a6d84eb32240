from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path
from typing import Any

from mapper.codelists import arguments, projects
from mapper.codelists.columns import LABELS
from mapper.command import LeveretCommand
from mapper.errors import UserError
from mapper.progress import StderrProgress
from review.formats.table import CHOOSABLE
from review.imports import mappings, staging
from review.imports.mappings import ImportOptions, Report


class Command(LeveretCommand):
    help = "Import finished mappings: a Usagi file, SOURCE_TO_CONCEPT_MAP or a plain table."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("file", type=Path)
        add("--list", required=True, metavar="NAME", help="the list to add to; it is created if it does not exist")
        arguments.add_project(parser, creates=True)
        add("--dry-run", action="store_true", help="say what would happen, and change nothing")
        add("--suggestions", action="store_true", help="the file's targets are suggestions, not decisions")
        add("--machines", nargs="*", metavar="AUTHOR", help="authors who are machines; by default guessed by name")
        add("--hold-machines", action="store_true", help="keep machines' rows out of ETL exports until approved here")
        add("--overwrite", action="store_true", help="let the file win where the list has another answer")
        add("--skip-review", action="store_true", help="take the answers as final on a list that needs two people")
        arguments.add_to(parser)
        for field in sorted(CHOOSABLE.keys() - LABELS.keys()):
            add(f"--{field.replace('_', '-')}-column", metavar="HEADER", help=CHOOSABLE[field])

    def handle(self, *args: Any, **given: Any) -> None:
        columns = {field: given[f"{field}_column"] for field in CHOOSABLE if given[f"{field}_column"] is not None}
        options = ImportOptions(
            columns=columns, **{f.name: given[f.name] for f in fields(ImportOptions) if f.name in given}
        )
        path, name, progress = Path(given["file"]), staging.list_name(given["list"]), StderrProgress()
        project = arguments.project_from(given, creates=True)
        if given["dry_run"]:
            code_list = projects.find_list(name, project)
            report = mappings.preview(
                path=path, code_list=code_list, project=project, options=options, progress=progress
            )
            if report.has_errors:
                raise UserError(" ".join(problem["line"] for problem in report.problems if problem["error"]))
            self.stdout.write("Dry run: nothing was changed.")
        else:
            report = mappings.import_into_named_list(
                path=path, name=name, project=project, options=options, progress=progress
            )
        self._show(report)

    def _show(self, report: Report) -> None:
        for line in (*report.lines(), *report.notes, *(problem["line"] for problem in report.problems)):
            self.stdout.write(line)
        for conflict in report.conflicts:
            here, file = (_describe(conflict[side]) for side in ("here", "file"))
            self.stdout.write(f"Conflict on “{conflict['code']}”. The list: {here}. The file: {file}.")
        if (hidden := report.conflict_count - len(report.conflicts)) > 0:
            self.stdout.write(f"There are {hidden:,} more conflicts.")
        if report.conflict_count > report.overwritten:
            self.stdout.write("To take the file's answers, run this again with --overwrite.")


def _describe(side: dict[str, Any]) -> str:
    parts = (side["answer"], side["equivalence"], side["comment"] and f"“{side['comment']}”", side["author"])
    return " ".join(", ".join(filter(None, parts)).split())
