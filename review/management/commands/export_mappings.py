from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from mapper.codelists import arguments, projects
from mapper.command import LeveretCommand
from mapper.files import check_writable
from mapper.progress import StderrProgress
from review.exports import releases
from review.exports.export import FORMATS, export_to_path


class Command(LeveretCommand):
    help = "Export a list's mappings, or a frozen release of them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--list", required=True, metavar="NAME")
        arguments.add_project(parser)
        add("--format", required=True, choices=FORMATS, help="`table` is Excel if the file's name ends in .xlsx")
        add("--out", required=True, type=Path, metavar="FILE", help="replaced only once the export is complete")
        source = parser.add_mutually_exclusive_group().add_argument
        source("--release", metavar="NAME", help="export this frozen release")
        source("--freeze", metavar="NAME", help="freeze the list under this name, and export that")
        source("--unsettled", action="store_true", help="let unchecked auto-accepts into ETL formats")

    def handle(self, *args: Any, **given: Any) -> None:
        code_list = projects.existing_list(given["list"], arguments.project_from(given))
        path, format, progress = Path(given["out"]), given["format"], StderrProgress()
        if format == "table" and path.suffix.lower() == ".xlsx":
            format = "xlsx"
        check_writable(path)
        release = None
        if given["freeze"] is not None:
            release = releases.freeze(code_list=code_list, name=given["freeze"], progress=progress)
            self.stdout.write(f"Froze release {release.name}.")
        elif given["release"] is not None:
            release = releases.get(code_list, given["release"])
        summary = export_to_path(
            code_list=code_list,
            format=format,
            path=path,
            release=release,
            unsettled=given["unsettled"],
            progress=progress,
        )
        self.stdout.write("\n".join(summary.lines()))
