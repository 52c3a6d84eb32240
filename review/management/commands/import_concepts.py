from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from mapper.codelists import projects
from mapper.codelists.models import Project
from mapper.command import LeveretCommand
from review.local_concepts.importing import import_concepts


class Command(LeveretCommand):
    help = "Import your own concepts, with ids above 2 billion, so that a project's codes can be mapped to them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="shaped like CONCEPT, perhaps with a column parent_concept_id")
        parser.add_argument("--relationships", type=Path, metavar="FILE", help="a CONCEPT_RELATIONSHIP with parents")
        parser.add_argument("--project", metavar="P", help="created if it does not exist; else the default project")
        parser.add_argument("--overwrite", action="store_true", help="replace concepts that the file describes anew")
        parser.add_argument("--dry-run", action="store_true", help="only say what would happen")

    def handle(self, *args: Any, **options: Any) -> None:
        project = Project.default() if options["project"] is None else projects.named(options["project"])
        is_new, choices = project.pk is None, {name: options[name] for name in ("overwrite", "dry_run")}
        if is_new:
            project.save()
        try:
            report = import_concepts(project, options["file"], options["relationships"], **choices)
        finally:
            if is_new and not project.local_concepts.exists():
                project.delete()
        for line in (*report.lines(), *report.warnings):
            self.stdout.write(line)
