"""How slow work reports on itself, whoever is listening."""

import sys
import time
from collections.abc import Callable

# Called with the units done, the units in all (0 if unknown) and what is happening.
Progress = Callable[[int, int, str], None]


def silent(done: int, total: int, message: str = "") -> None:
    """For callers that have nobody to tell."""


class StderrProgress:
    """Prints each new step, and a long step's count every two seconds."""

    def __init__(self) -> None:
        self._message: str | None = None
        self._printed_at = 0.0

    def __call__(self, done: int, total: int, message: str = "") -> None:
        now = time.monotonic()
        if message == self._message and now - self._printed_at < 2:
            return
        self._message, self._printed_at = message, now
        count = f" ({done / total:.0%})" if total else ""
        sys.stderr.write(f"{message or 'Working'}{count}\n")
