"""The plain data that every reader makes and every writer takes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

from mapper.codelists.keys import Keying
from mapper.codelists.rows import CodeRow
from mapper.wording import counted
from ml.types import MAPS_TO
from review.decisions.targets import TargetSpec
from review.models import Status

# The columns that describe a code beyond its name.
CONTEXT = ("specimen", "unit", "category", "local_name", "examples")
MAPPED = frozenset({Status.APPROVED, Status.AUTO_ACCEPTED})
_DRAFT = ("usagi_status", "author", "decided_at", "equivalence", "comment")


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
    source_concept_id: int = 0  # on a coded list, the vocabulary's own id for the code; else see `source_ids`
    # The roles whose targets come from a linked list.
    linked_roles: tuple[str, ...] = field(default=(), compare=False)
    # The status and `settled` that the answer would have if its targets were valid.
    if_valid: dict[str, Any] = field(default_factory=dict, compare=False)
    list_id: int = 0
    batch_kind: str = ""  # of the batch that the answer was given in, if any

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


class Check(NamedTuple):
    """What became of one batch of auto-accepts. The rest is known once its check has ended."""

    day: date
    accepted: int
    outcome: str
    settled: int | None = None
    checked: int | None = None
    wrong: int | None = None
    # In percent.
    precision: float | None = None
    risk: float | None = None


@dataclass(frozen=True)
class Heading:
    """What a file says about its list as a whole, or about its project and each of its `lists`."""

    name: str
    source_vocabulary_id: str
    extra_columns: tuple[str, ...]
    keying: Keying
    vocabulary_release: str
    has_omop_ids: bool
    day: date
    release_name: str = ""
    project_id: int = 0
    project_name: str = ""
    # The list's key columns, and those that tell the meanings of any one code apart.
    key_columns: tuple[str, ...] = ()
    # The domain of the codes that have no event target.
    domain: str = ""
    policy: str = ""
    checks: tuple[Check, ...] = ()
    # The list is made from a column of another list in the file, so its records are that one's.
    repeats_records: bool = False
    # Only for a format that holds them: the project's local concepts, as rows of each CDM table.
    local_concepts: Mapping[str, list[tuple[Any, ...]]] = field(default_factory=dict)
    # Only for a format with source concept ids: the names of the project's local concepts, by id.
    local_concept_names: Mapping[int, str] = field(default_factory=dict)
    # Only where a list is exported alone: see `repeats`.
    codes_of_other_lists: frozenset[str] = frozenset()
    # Only for a project, which has at least one: its lists by id, in the order of the records.
    lists: Mapping[int, "Heading"] = field(default_factory=dict)
    archived_lists: int = 0
    # The id of the newest `FrozenRelease` before this moment.
    previous_release: int | None = None
    # While a release is being frozen, the formats that it has so far, as in `FrozenRelease.formats`.
    files: Mapping[str, Any] = field(default_factory=dict)

    @property
    def parts(self) -> list["Heading"]:
        """The heading of each list in the file."""
        return list(self.lists.values()) or [self]

    def of(self, record: Record) -> "Heading":
        """The heading of the record's own list."""
        return self.lists.get(record.list_id, self)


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
        size = counted(self.codes, "code") + f" in {counted(self.rows, 'row')}" * bool(self.rows)
        release = f", release {self.release_name}" if self.release_name else ""
        return [
            f"{self.list_name}{release} as {self.format}: {size}.",
            f"Vocabulary release: {self.vocabulary_release}.",
            *([f"Auto-accepted codes: {self.auto_accepted:,}."] if self.auto_accepted else []),
            *(f"Left out, {reason}: {count:,}." for reason, count in self.left_out.items()),
            *(f"{note}: {count:,}." for note, count in self.notes.items()),
        ]
