"""Sends the vocabulary's models to the current release's file, whichever database holds everything else."""

from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.models import Model

from mapper.vocabulary import releases

ALIAS = APP = "vocabulary"


def connection() -> BaseDatabaseWrapper:
    """This thread's read-only connection, renewed when the release has changed."""
    uri = releases.require().uri
    try:
        if connections[ALIAS].settings_dict["NAME"] == uri:
            return connections[ALIAS]
    except connections.exception_class:
        pass
    # The alias is not in DATABASES, so migrations, backups and test databases leave it alone.
    options = {"ENGINE": "django.db.backends.sqlite3", "NAME": uri}
    connections[ALIAS] = DatabaseWrapper(
        connections.configure_settings({DEFAULT_DB_ALIAS: options})[DEFAULT_DB_ALIAS], ALIAS
    )
    return connections[ALIAS]


class VocabularyRouter:
    def db_for_read(self, model: type[Model], **hints: Any) -> str | None:
        return connection().alias if model._meta.app_label == APP else None

    db_for_write = db_for_read

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool | None:
        return False if app_label == APP else None
