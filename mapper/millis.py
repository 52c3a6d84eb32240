"""Times as epoch milliseconds, which is how Usagi's files and frozen releases hold them. Zero is an unknown time."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


def to_millis(moment: datetime | None) -> int:
    return (moment - EPOCH) // MILLISECOND if moment else 0


def from_millis(millis: int) -> datetime:
    return EPOCH + millis * MILLISECOND
