from importlib import import_module

from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "review"

    def ready(self) -> None:
        """Connect the modules that listen for signals."""
        import_module("review.learning")
        import_module("review.upgrade")
