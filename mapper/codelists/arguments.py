"""The command-line options that several commands share: the project, and how to read a code list."""

from argparse import ArgumentParser
from typing import Any

from mapper.codelists import projects
from mapper.codelists.columns import LABELS
from mapper.codelists.files import Choices
from mapper.codelists.keys import SEPARATORS
from mapper.codelists.models import Project


def add_project(parser: ArgumentParser, *, creates: bool = False) -> None:
    new = "created if it does not exist; without it, a new list joins the default project"
    parser.add_argument("--project", metavar="P", help=new if creates else "only this project's lists")


def project_from(options: dict[str, Any], *, creates: bool = False) -> Project | None:
    """With `creates`, the project may be a new one, which is saved with its first list."""
    if options["project"] is None:
        return None
    return projects.named(options["project"]) if creates else projects.existing(options["project"])


def add_to(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file", "Whatever is left out is guessed. '' means no such column.")
    group.add_argument("--sheet", default="", help="the sheet of a workbook")
    group.add_argument("--encoding", default="", help="such as cp1250; UTF-8, UTF-16 and cp1252 are recognised")
    group.add_argument("--header-line", type=int, metavar="N", help="the line of the header, or 0 if there is none")
    for field, label in LABELS.items():
        group.add_argument(f"--{field.replace('_', '-')}-column", metavar="HEADER", help=label)
    group.add_argument("--key", nargs="+", metavar="HEADER", help="the columns that join every code in its export code")
    group.add_argument("--source-vocabulary", default="", metavar="ID", help="which to take from a file of several")
    group.add_argument("--separator", choices=SEPARATORS, default="", help="what joins the key's columns in exports")
    group.add_argument(
        "--short-codes", action="store_true", default=None, help="export a short code for each that the CDM cannot hold"
    )


def choices_from(options: dict[str, Any]) -> Choices:
    names = ("sheet", "encoding", "header_line", "key", "separator", "short_codes", "source_vocabulary")
    columns = {field: options[f"{field}_column"] for field in LABELS}
    return Choices(columns=columns, **{name: options[name] for name in names})
