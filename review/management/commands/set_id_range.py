from argparse import ArgumentParser
from typing import Any

from mapper.codelists import projects
from mapper.command import LeveretCommand
from review.records import source_ids


class Command(LeveretCommand):
    help = "Set the concept ids that a project's source codes get in OMOP exports."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("first", type=int)
        parser.add_argument("last", type=int)
        parser.add_argument("--project", required=True, metavar="P")
        parser.add_argument("--renumber", action="store_true", help="give new ids to the codes that have one, too")

    def handle(self, *args: Any, **given: Any) -> None:
        project, first, last = projects.existing(given["project"]), given["first"], given["last"]
        source_ids.range_set(project, first=first, last=last, renumber=given["renumber"], user=None)
        which = "All codes" if given["renumber"] else "Codes without an id"
        self.stdout.write(f"{which} of {project} get ids from {first:,} to {last:,}.")
