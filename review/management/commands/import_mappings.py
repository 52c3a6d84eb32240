from argparse import ArgumentParser
from dataclasses import fields
from pathlib import Path
from typing import Any

from mapper.codelists import arguments, projects
from mapper.codelists.columns import LABELS, listing
from mapper.codelists.models import Project
from mapper.command import LeveretCommand
from mapper.errors import UserError
from mapper.progress import StderrProgress
from review.formats.table import CHOOSABLE
from review.imports import bundles, mappings
from review.imports.mappings import ImportOptions, Report


class Command(LeveretCommand):
    help = "Import finished mappings: a Usagi file, SOURCE_TO_CONCEPT_MAP or a plain table, or many at once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("paths", type=Path, nargs="+", metavar="PATH", help="one file with --list; else files, folders or zips")
        add(
            "--list",
            metavar="NAME",
            help="the list to add to, created if need be; without it, each file or source vocabulary gets a list",
        )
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
        paths, project = given["paths"], arguments.project_from(given, creates=True)
        if given["list"] is not None:
            if len(paths) > 1 or paths[0].is_dir():
                raise UserError("--list takes one file. To make a list from each file, give --project without --list.")
            self._one_list(paths[0], projects.clean_name(given["list"], "list"), project, options, given["dry_run"])
        elif project is None:
            raise UserError("Give --list NAME for one file, or --project P to make a list from each file.")
        elif options.source_vocabulary:
            raise UserError("--source-vocabulary needs --list. Without it, each source vocabulary gets a list.")
        else:
            self._many_lists(paths, project, options, given["dry_run"])

    def _many_lists(self, paths: list[Path], project: Project, options: ImportOptions, dry_run: bool) -> None:
        outcome = bundles.bring(paths, project, options, dry_run=dry_run, progress=StderrProgress())
        if dry_run:
            self.stdout.write("Dry run: nothing was changed.")
        for each in outcome.lists:
            self.stdout.write("\n  ".join((str(each), *each.warnings)))
        if outcome.skipped:
            self.stdout.write(f"Skipped, as they are not tables: {listing(outcome.skipped)}.")
        self.stdout.write(outcome.summary)
        if not options.overwrite and any(each.conflicts for each in outcome.lists):
            self.stdout.write("To take the files' answers in conflicts, run this again with --overwrite.")
        if outcome.failed:
            raise UserError("\n  ".join(("These cannot be imported:", *map(": ".join, outcome.failed))))

    def _one_list(self, path: Path, name: str, project: Project | None, options: ImportOptions, dry_run: bool) -> None:
        progress = StderrProgress()
        if dry_run:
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
        problems = (problem["line"] for problem in report.problems)
        for line in (*report.lines(), *report.notes, *problems, *report.conflict_lines()):
            self.stdout.write(line)
        if report.conflict_count > report.overwritten:
            self.stdout.write("To take the file's answers, run this again with --overwrite.")
