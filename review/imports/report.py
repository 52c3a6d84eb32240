"""What an import did or would do, as plain data for a page, a command or a job's result."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from mapper.codelists import columns
from mapper.wording import counted
from review.imports import previews
from review.imports.diff import Disagreement, ImportPlan
from review.models import Status
from review.records.types import Record

CONFLICTS_SHOWN = 500
AUTHORS_SHOWN = 100


@dataclass
class Report:
    kind: str
    columns: str
    key: str
    codes: int
    targets: int
    new_codes: int
    # Answers to record, by the label of their status.
    recorded: dict[str, int]
    by_machines: int
    suggested: int
    unchanged: int
    absent: int
    absent_unreviewed: int
    conflict_count: int
    overwritten: int
    conflicts_digest: str
    contradictions: int
    conflicts: list[dict[str, Any]]
    problems: list[dict[str, Any]]
    notes: list[str]
    first_rows: list[dict[str, Any]]
    # The most frequent authors with their counts, and those who are taken for machines.
    authors: list[tuple[str, int]]
    machines: list[str]
    # Answers that lost to a colleague's save while the import ran.
    overtaken: int = 0
    # Codes of the list that take the file's source concept id or dates.
    with_cdm_columns: int = 0
    list_id: int | None = None
    batch_id: int | None = None

    @classmethod
    def of(cls, plan: ImportPlan) -> "Report":
        found = plan.found
        conflicts = sorted(plan.conflicts, key=lambda conflict: -(conflict.current.row.frequency or 0))
        return cls(
            kind=found.kind,
            columns=columns.described(found.columns),
            key=plan.keying.pattern,
            codes=len(plan.records),
            targets=sum(len(record.targets) for record in plan.records),
            new_codes=sum(not record.id for record in plan.records),
            recorded={Status(status).label: n for status, n in Counter(r.status for r in plan.answers).most_common()},
            by_machines=sum(record.machine for record in plan.answers),
            suggested=len(plan.suggested),
            contradictions=plan.contradictions,
            unchanged=plan.unchanged,
            with_cdm_columns=len(plan.with_cdm_columns),
            absent=plan.absent,
            absent_unreviewed=plan.absent_unreviewed,
            conflict_count=len(conflicts),
            overwritten=sum(conflict.taken for conflict in conflicts),
            conflicts_digest=plan.conflicts_digest,
            conflicts=list(map(_conflict, conflicts[:CONFLICTS_SHOWN])),
            problems=previews.of_problems(found.problems),
            notes=found.table.notes,
            first_rows=[_side(r) | {"code": r.code, "name": r.name} for r in plan.records[: previews.FIRST_ROWS]],
            authors=plan.authors.most_common(AUTHORS_SHOWN),
            machines=sorted(plan.machines),
        )

    @property
    def has_errors(self) -> bool:
        return any(problem["error"] for problem in self.problems)

    @property
    def recorded_count(self) -> int:
        return sum(self.recorded.values())

    def lines(self) -> list[str]:
        codes, targets = counted(self.codes, "code"), counted(self.targets, "target")
        read = f"Read as a {self.kind}: {codes} ({self.new_codes:,} new) with {targets}."
        key = [f"Exports call each code {self.key}."] if self.key != "{code}" else []
        return [read, self.columns, *self.outcome(), *key]

    def conflict_lines(self, most: int = CONFLICTS_SHOWN) -> list[str]:
        lines = [
            f"Conflict on “{each['code']}”. The list: {_describe(each['here'])}. The file: {_describe(each['file'])}."
            for each in self.conflicts[:most]
        ]
        hidden = self.conflict_count - len(lines)
        return lines + [f"There are {hidden:,} more conflicts."] * (hidden > 0)

    def outcome(self) -> list[str]:
        statuses = ", ".join(f"{label}: {count:,}" for label, count in self.recorded.items())
        machines = ", ".join(self.machines)
        counts = {
            f"By machines{f' ({machines})' if machines else ''}, and never trained on": self.by_machines,
            "Undecided codes given a suggestion": self.suggested,
            "Already answered alike": self.unchanged,
            "Codes that take the file's source concept id or dates": self.with_cdm_columns,
            "Conflicts that the list wins": self.conflict_count - self.overwritten,
            "Conflicts that the file wins": self.overwritten,
            "Left alone, because a colleague answered them meanwhile": self.overtaken,
            f"Codes of the list that are not in the file ({self.absent_unreviewed:,} not reviewed)": self.absent,
        }
        return [
            f"Answers taken from the file: {self.recorded_count:,}" + (f" ({statuses})." if statuses else "."),
            *(f"{label}: {count:,}." for label, count in counts.items() if count),
        ]


def _describe(side: dict[str, Any]) -> str:
    parts = (side["answer"], side["equivalence"], side["comment"] and f"“{side['comment']}”", side["author"])
    return " ".join(", ".join(filter(None, parts)).split())


def _conflict(conflict: Disagreement) -> dict[str, Any]:
    current = conflict.current
    about = {"token": conflict.token, "code": current.code, "name": current.name, "frequency": current.row.frequency}
    return about | {"here": _side(current), "file": _side(conflict.incoming), "taken": conflict.taken}


def _side(record: Record) -> dict[str, Any]:
    return {
        "status": record.status,
        "label": Status(record.status).label,
        "targets": list(map(str, record.targets)),
        "answer": record.answer,
        "author": record.author,
        "equivalence": record.equivalence,
        "comment": record.comment[:300],
    }
