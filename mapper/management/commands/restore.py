from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from mapper import backups
from mapper.accounts.models import User
from mapper.codelists.models import CodeList
from mapper.command import LeveretCommand
from mapper.progress import StderrProgress
from mapper.tasks.ranking import prepare_soon


class Command(LeveretCommand):
    help = "Fill an unused install from a backup. With DATABASE_URL set, this moves the work into PostgreSQL."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        backups.restore(file, progress=StderrProgress())
        prepare_soon()  # A backup leaves out the indexes that ranking needs.
        self.stdout.write(f"Restored. Lists: {CodeList.objects.count():,}. Accounts: {User.objects.count():,}.")
