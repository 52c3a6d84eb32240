"""How slow work reports on itself, whoever is listening."""

from collections.abc import Callable

# Called with the units done, the units in all (0 if unknown) and what is happening.
Progress = Callable[[int, int, str], None]


def silent(done: int, total: int, message: str = "") -> None:
    """For callers that have nobody to tell."""
