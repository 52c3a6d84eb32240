"""Progress for commands. The callback's type is shared with `ml`."""

import sys
import time

from ml.progress import Progress, silent

__all__ = ["Progress", "StderrProgress", "silent"]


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
