"""The errors that are shown to users."""

from ml.errors import UserError

__all__ = ["DISK_FULL", "Unavailable", "UserError", "is_disk_full"]

DISK_FULL = "The server's disk is full. Free some space, then try again."


class Unavailable(UserError):
    """The request was right, but the server cannot answer it at the moment."""


def is_disk_full(error: BaseException | None) -> bool:
    """Whether this error, or one that led to it, is a full disk. Native libraries say so only in words."""
    while error is not None:
        if any(words in str(error) for words in ("No space left on device", "disk is full", "quota exceeded")):
            return True
        error = error.__cause__ or error.__context__
    return False
