"""Keeps the database's tables in step with the code, so that nobody has to run `migrate`."""

import pkgutil
import sys
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

from mapper.errors import UserError

Migration = tuple[str, str]


def _shipped() -> set[Migration]:
    """The migrations of this version. They are listed by file name, which is far quicker than importing them."""
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path) / "migrations")])
    }


def is_behind(database: BaseDatabaseWrapper) -> bool:
    """Whether migrations are waiting. Refuses a database that a later release has changed."""
    shipped, applied = _shipped(), set(MigrationRecorder(database).applied_migrations())
    ours = {app.label for app in apps.get_app_configs() if app.name.split(".")[0] in ("mapper", "review")}
    if unknown := sorted(f"{app}.{name}" for app, name in applied - shipped if app in ours):
        raise UserError(f"This database comes from a newer Leveret (it has migration {unknown[0]}). Upgrade first.")
    return bool(shipped - applied)


def bring_up_to_date() -> None:
    if is_behind(connections["default"]):
        with FileLock(settings.LEVERET_HOME / ".migrate.lock"):
            sys.stderr.write("Setting up the database\n")
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
