"""Make a linked list from a column of a list."""

from argparse import ArgumentParser
from typing import Any

from mapper.codelists import arguments, projects
from mapper.command import LeveretCommand
from mapper.errors import UserError
from mapper.progress import StderrProgress
from mapper.wording import counted
from review.imports import linking
from review.records import linked


class Command(LeveretCommand):
    help = "Make a list of a column's distinct values, so that each unit, answer or question is mapped once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--list", required=True, metavar="NAME", help="the list that has the column")
        arguments.add_project(parser)
        parser.add_argument("--holds", required=True, choices=linking.USES, help="what each value of the column is")
        action = parser.add_mutually_exclusive_group(required=True)
        action.add_argument("--column", metavar="HEADER")
        action.add_argument("--unlink", action="store_true", help="end the link, and keep both lists")
        parser.add_argument("--name", default="", help="of the new list; by default, made from the first list's")

    def handle(self, *args: Any, **options: Any) -> None:
        code_list = projects.existing_list(options["list"], arguments.project_from(options))
        holds = options["holds"]
        if options["unlink"]:
            linked_list = linked.lists_of(code_list).filter(linked_role=linking.USES[holds].role).first()
            if linked_list is None:
                raise UserError(f"{code_list} has no linked list of {holds}s.")
            linking.unlink(linked_list)
            self.stdout.write(f"“{linked_list}” is no longer linked.")
        else:
            linked_list = linking.link(code_list, column=options["column"], holds=holds, name=options["name"])
            linking.fill(linked_list, StderrProgress())
            self.stdout.write(f"“{linked_list}” has {counted(linked_list.codes().count(), holds)}.")
        linking.follow_questions(code_list)
