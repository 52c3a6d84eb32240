from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created


def _without_jit(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    """PostgreSQL would spend longer compiling a filter on a long list than running it."""
    if connection.vendor == "postgresql":
        connection.connection.execute("SET jit = off")


class ReviewConfig(AppConfig):
    name = "review"

    def ready(self) -> None:
        """Connect the modules that listen for signals."""
        import_module("review.decisions.assessment")
        import_module("review.imports.linking")
        import_module("review.learning.triggers")
        import_module("review.lists.members")
        import_module("review.lists.upgrade")
        connection_created.connect(_without_jit)
