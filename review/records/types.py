"""The plain data that every reader makes and every writer takes."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from mapper.codelists.keys import Keying
from mapper.codelists.rows import CodeRow
from ml.types import MAPS_TO
from review.decisions.targets import TargetSpec
from review.models import Status

# The columns that describe a code beyond its name.
CONTEXT = ("specimen", "unit", "category", "local_name", "examples")
MAPPED = frozenset({Status.APPROVED, Status.AUTO_ACCEPTED})
_DRAFT = ("usagi_status", "author", "decided_at", "equivalence", "comment")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@dataclass(slots=True)
class Record:
    """A code and the answer given for it. Times are epoch milliseconds, and 0 is unknown."""

    code: str  # as exported: joined with the other key columns
    row: CodeRow
    status: str = Status.NOT_REVIEWED.value
    settled: bool = False
    machine: bool = False
    author: str = ""
    decided_at: int = 0
    equivalence: str = ""
    comment: str = ""
    targets: tuple[TargetSpec, ...] = ()  # only suggestions while the code is not reviewed
    discussion: str = ""
    score: float = 0.0
    reviewer: str = ""
    usagi_status: str = ""  # which of Usagi's undecided statuses the code came with
    guessed: bool = False  # the targets are the ranker's first candidate
    id: int = 0  # the SourceCode
    version: int = 0  # of its state
    last_id: int | None = None  # its newest history row that is in force
    source_vocabulary: str = ""  # the id that an imported file gives, if any
    source_concept_id: int = 0  # on a coded list, the vocabulary's own id for the code
    # The status and `settled` that the answer would have if its targets were valid.
    if_valid: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return self.row.name

    @property
    def events(self) -> list[TargetSpec]:
        return [target for target in self.targets if target.role == MAPS_TO]

    @property
    def suggestions(self) -> list[str]:
        return [target.reference for target in self.events] if self.status == Status.NOT_REVIEWED else []

    @property
    def mapping(self) -> frozenset[tuple[str, str, str]]:
        return frozenset(target.identity for target in self.targets)

    @property
    def answer(self) -> str:
        """The status and targets in a line."""
        label = Status(self.status).label
        decided = self.targets and self.status != Status.NOT_REVIEWED
        return f"{label}: {'; '.join(map(str, self.targets))}" if decided else label

    def draft(self) -> dict[str, Any]:
        """What an undecided entry said, as JSON. Empty if it said nothing."""
        said = {name: getattr(self, name) for name in _DRAFT} | {"targets": list(map(list, self.targets))}
        return said if self.status == Status.NOT_REVIEWED and any(said.values()) else {}

    def take_draft(self, draft: dict[str, Any]) -> None:
        for name in _DRAFT:
            setattr(self, name, draft[name])
        self.targets = tuple(TargetSpec(*target) for target in draft["targets"])


@dataclass(frozen=True)
class Heading:
    """What a file says about the list as a whole."""

    list_name: str
    source_vocabulary_id: str
    extra_columns: tuple[str, ...]
    keying: Keying
    vocabulary_release: str
    has_omop_ids: bool
    day: date
    release_name: str = ""


@dataclass
class ExportSummary:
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
        size = f"{counted(self.codes, 'code')} in {counted(self.rows, 'row')}"
        release = f", release {self.release_name}" if self.release_name else ""
        return [
            f"{self.list_name}{release} as {self.format}: {size}.",
            f"Vocabulary release: {self.vocabulary_release}.",
            *([f"Auto-accepted codes: {self.auto_accepted:,}."] if self.auto_accepted else []),
            *(f"Left out, {reason}: {count:,}." for reason, count in self.left_out.items()),
            *(f"{note}: {count:,}." for note, count in self.notes.items()),
        ]
