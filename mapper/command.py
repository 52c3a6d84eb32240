"""The base of every management command."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError

from mapper.errors import UserError


class LeveretCommand(BaseCommand):
    """Exits non-zero with one clear line on bad input."""

    requires_system_checks = ()  # The checks import every page, which no command needs.

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except UserError as error:
            raise CommandError(str(error)) from error
