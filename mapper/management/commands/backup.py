from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from mapper import backups
from mapper.command import LeveretCommand
from mapper.progress import StderrProgress


class Command(LeveretCommand):
    help = "Write the database and the files under LEVERET_HOME to one zip. Safe while people work."
    migrates = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="a zip that does not exist yet")
        parser.add_argument("--database-only", action="store_true", help="leave out vocabularies and trained models")

    def handle(self, *args: Any, file: Path, database_only: bool, **options: Any) -> None:
        backups.backup(file, with_files=not database_only, progress=StderrProgress())
        self.stdout.write(f"Wrote {file} ({file.stat().st_size / 2**20:,.1f} MB).")
