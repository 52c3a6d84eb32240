"""The base of every management command."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError

from mapper import schema
from mapper.errors import DISK_FULL, UserError, is_disk_full


class LeveretCommand(BaseCommand):
    """Creates or upgrades the database first. Exits non-zero with one clear line on bad input."""

    requires_system_checks = ()  # The checks import every page, which no command needs.
    migrates = True
    _called_from_command_line: bool

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.migrates and self._called_from_command_line:
                schema.bring_up_to_date()
            return super().execute(*args, **options)
        except Exception as error:
            if is_disk_full(error):
                raise CommandError(DISK_FULL) from error
            if isinstance(error, UserError):
                raise CommandError(str(error)) from error
            if isinstance(error, OperationalError):
                raise CommandError(f"The database cannot be used: {str(error).splitlines()[0]}") from error
            raise
