"""The plain data that every reader makes and every writer takes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

from ml.types import MAPS_TO
from review.models import Status

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
# The columns that describe a code beyond its name.
CONTEXT = ("specimen", "unit", "category", "local_name", "examples")
MAPPED = frozenset({Status.APPROVED, Status.AUTO_ACCEPTED})


def to_millis(moment: datetime | None) -> int:
    return (moment - EPOCH) // MILLISECOND if moment else 0


def from_millis(millis: int) -> datetime:
    return EPOCH + millis * MILLISECOND


class Mapped(NamedTuple):
    """One target. `valid` says that the live vocabulary has it as a valid standard concept."""

    role: str = MAPS_TO
    concept_id: int | None = None
    vocabulary: str = ""
    code: str = ""
    name: str = ""
    domain: str = ""
    created_by: str = ""
    created_at: int = 0
    valid: bool = False

    @property
    def reference(self) -> str:
        return str(self.concept_id) if self.concept_id else self.code

    def __str__(self) -> str:
        role = "" if self.role == MAPS_TO else f" ({self.role})"
        return f"{self.reference} {self.name}".strip() + role


@dataclass(slots=True)
class Record:
    """A code and the answer given for it. Times are epoch milliseconds, and 0 is unknown."""

    code: str  # as exported: joined with the other key columns
    name: str
    bare_code: str = ""  # the uploaded code, where it differs
    frequency: int | None = None
    specimen: str = ""
    unit: str = ""
    category: str = ""
    local_name: str = ""
    examples: str = ""
    extra: dict[str, str] = field(default_factory=dict)
    supplied: tuple[str, ...] = ()
    status: str = Status.NOT_REVIEWED.value
    settled: bool = False
    machine: bool = False
    author: str = ""
    decided_at: int = 0
    equivalence: str = ""
    comment: str = ""
    targets: tuple[Mapped, ...] = ()  # only suggestions while the code is not reviewed
    discussion: str = ""
    score: float = 0.0
    reviewer: str = ""
    usagi_status: str = ""  # which of Usagi's undecided statuses the code came with
    id: int = 0  # the SourceCode
    line: int = 0  # where a file had it

    @property
    def events(self) -> list[Mapped]:
        return [target for target in self.targets if target.role == MAPS_TO]


@dataclass(frozen=True)
class Heading:
    """What a file says about the list as a whole."""

    list_name: str
    source_vocabulary_id: str
    extra_columns: tuple[str, ...]
    vocabulary_release: str
    day: date
    release_name: str = ""


@dataclass
class Summary:
    """What an export holds, and what it left out or changed."""

    format: str
    list_name: str
    vocabulary_release: str
    release_name: str = ""
    codes: int = 0
    rows: int = 0
    auto_accepted: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.left_out, self.notes = Counter(self.left_out), Counter(self.notes)

    def count(self, record: Record, rows: int) -> None:
        self.codes += 1
        self.rows += rows
        self.auto_accepted += record.status == Status.AUTO_ACCEPTED

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"left_out": dict(self.left_out), "notes": dict(self.notes)}

    def lines(self) -> list[str]:
        release = f", release {self.release_name}" if self.release_name else ""
        return [
            f"{self.list_name}{release} as {self.format}: {self.codes:,} codes in {self.rows:,} rows.",
            f"Vocabulary release: {self.vocabulary_release}.",
            *([f"Auto-accepted codes: {self.auto_accepted:,}."] if self.auto_accepted else []),
            *(f"Left out, {reason}: {count:,}." for reason, count in self.left_out.items()),
            *(f"{note}: {count:,}." for note, count in self.notes.items()),
        ]


def for_etl(records: Iterable[Record], summary: Summary, *, unsettled: bool) -> Iterator[Record]:
    """The mappings and no-matches that an ETL may use. The summary counts the rest by reason."""
    for record in records:
        if record.status not in MAPPED and record.status != Status.NO_MATCH:
            summary.left_out[f"codes with the status “{Status(record.status).label}”"] += 1
        elif record.settled or unsettled:
            yield record
        else:
            summary.left_out["codes whose answer still awaits its check"] += 1


def count_other_roles(record: Record, summary: Summary) -> None:
    """For a format that has room for event targets only."""
    for target in record.targets:
        if target.role != MAPS_TO:
            summary.left_out[f"{target.role} targets, for which this format has no place"] += 1
