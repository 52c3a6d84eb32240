"""The report of a release: one HTML file that says how much is mapped, by whom, and what has changed."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from django.template.loader import render_to_string

from mapper.vocabulary.models import LOCAL_IDS
from review.exports import comparing
from review.exports.stored import Settled
from review.models import Batch, FrozenRelease, Status
from review.models.decisions import DONE
from review.records.types import MAPPED, ExportSummary, Heading, Record
from review.records.writing import ExportFormat

# How many unmapped codes and changes are named. The rest are only counted.
SHOWN = 25
STANDARD, LOCAL, NO_MATCH, OPEN, NOT_CLINICAL = "standard", "local", "no_match", "open", "not_clinical"
# Who made a person's or a machine's decision, by the kind of batch that it was made in.
_PEOPLE: dict[str, str] = {
    "": "A person, one code at a time",
    Batch.Kind.IMPORT: "A person, according to an imported file",
    Batch.Kind.UPGRADE: "A person, after a vocabulary upgrade",
}
_MACHINES: dict[str, str] = {
    Batch.Kind.AUTO_ACCEPT: "Auto-accept",
    Batch.Kind.IMPORT: "A program, according to an imported file; not checked here",
    Batch.Kind.VOCABULARY: "The vocabulary's own “Maps to”, for codes that it has",
    Batch.Kind.QUESTION: "The answer given for the code's question, on a linked list",
    Batch.Kind.UPGRADE: "The vocabulary's successor to a retired target",
}


class ClinicalShare(NamedTuple):
    codes: int
    records: int
    # Rounded down, so that 100% means all. None where there is nothing to take a share of.
    codes_percent: float | None
    records_percent: float | None


@dataclass
class Tally:
    """Codes and their records, by some label."""

    codes: Counter[str] = field(default_factory=Counter)
    records: Counter[str] = field(default_factory=Counter)

    def add(self, label: str, records: int) -> None:
        self.codes[label] += 1
        self.records[label] += records

    def share(self, *labels: str) -> ClinicalShare:
        """The codes and records under these labels, and their share of all the clinical ones."""
        codes, records = (sum(counts[label] for label in labels) for counts in (self.codes, self.records))
        return ClinicalShare(codes, records, _percent(codes, self.codes), _percent(records, self.records))

    def outcomes(self) -> dict[str, ClinicalShare]:
        each = {label: self.share(label) for label in (STANDARD, LOCAL, NO_MATCH, OPEN, NOT_CLINICAL)}
        return each | {"all": self.share(STANDARD, LOCAL, NO_MATCH, OPEN)}

    def commonest(self) -> list[tuple[str, ClinicalShare]]:
        return [(label, self.share(label)) for label, _ in self.codes.most_common()]


def _percent(part: int, counts: Counter[str]) -> float | None:
    whole = counts.total() - counts[NOT_CLINICAL]
    return 1000 * part // whole / 10 if whole else None


class Unmapped(NamedTuple):
    frequency: int | None
    list_name: str
    code: str
    name: str
    why: str


class Figures:
    """Everything that the report counts, in one pass over the records."""

    def __init__(self, heading: Heading) -> None:
        self.heading = heading
        self.whole, self.deciders, self.people = Tally(), Tally(), Tally()
        self.lists: dict[str, Tally] = {each.name: Tally() for each in heading.parts}
        self.domains: dict[str, Tally] = defaultdict(Tally)
        self.without_frequency = 0
        self._unmapped: list[tuple[int, int, Unmapped]] = []

    def counting(self, records: Iterable[Record], summary: ExportSummary) -> Iterator[Settled]:
        """Count each record, and pass on the settled ones for the comparison."""
        for record in records:
            own = self.heading.of(record)
            self._add(record, own)
            summary.count(record, rows=0)
            if record.settled:
                yield Settled.of(record, own)

    def _add(self, record: Record, own: Heading) -> None:
        outcome, records = _outcome(record, own), record.row.frequency or 0
        in_total = 0 if own.repeats_records else records
        self.whole.add(outcome, in_total)
        self.lists[own.name].add(outcome, records)
        if outcome == NOT_CLINICAL:
            return
        self.without_frequency += record.row.frequency is None
        domains = {target.domain for target in record.events} if outcome in (STANDARD, LOCAL) else set()
        for domain in domains or {own.domain}:
            self.domains[domain].add(outcome, in_total)
        if outcome != OPEN:
            self.deciders.add(_decider(record), in_total)
            if record.author and not record.machine:
                self.people.add(record.author, in_total)
        if outcome in (NO_MATCH, OPEN):
            code = Unmapped(record.row.frequency, own.name, record.code, record.name, _why_unmapped(record, outcome))
            keep = heapq.heappush if len(self._unmapped) < SHOWN else heapq.heappushpop
            keep(self._unmapped, (record.row.frequency or 0, -record.id, code))

    @property
    def unmapped(self) -> list[Unmapped]:
        return [code for *_, code in sorted(self._unmapped, reverse=True)]


def _outcome(record: Record, own: Heading) -> str:
    if record.settled and record.status in MAPPED:
        if own.has_omop_ids and not all(target.concept_id for target in record.targets):
            return OPEN  # Only the LOINC table has the target, so an ETL gets concept 0.
        ids = (target.concept_id or 0 for target in record.events or record.targets)
        return LOCAL if any(number in LOCAL_IDS for number in ids) else STANDARD
    if record.settled and record.status in (Status.NO_MATCH, Status.NOT_CLINICAL):
        return NO_MATCH if record.status == Status.NO_MATCH else NOT_CLINICAL
    return OPEN


def _why_unmapped(record: Record, outcome: str) -> str:
    if outcome == OPEN and record.status in DONE:
        return "Its target has no OMOP id yet" if record.settled else "Awaiting its check"
    return Status(record.status).label


def _decider(record: Record) -> str:
    if record.machine:
        return _MACHINES.get(record.batch_kind, record.author or "A program")
    if record.batch_kind == Batch.Kind.IMPORT and not record.author:
        return "An imported file that does not say who decided"
    return _PEOPLE.get(record.batch_kind, "A person, many codes at a time")


def write(heading: Heading, records: Iterable[Record], out: IO[bytes], summary: ExportSummary) -> None:
    figures = Figures(heading)
    settled, changes = figures.counting(records, summary), []
    if previous := FrozenRelease.objects.filter(pk=heading.previous_release or 0).first():
        changes = comparing.since(previous, settled)
    for _ in settled:  # Without a comparison, nothing has read the records yet.
        pass
    context = {
        "heading": heading,
        "figures": figures,
        "whole": figures.whole.outcomes(),
        "lists": [(each, figures.lists[each.name].outcomes()) for each in sorted(heading.parts, key=_by_name)],
        "domains": [(name, tally.outcomes()) for name, tally in sorted(figures.domains.items())],
        "checks": [(each.name, check) for each in heading.parts for check in each.checks],
        "has_linked_lists": any(each.repeats_records for each in heading.parts),
        "previous": previous,
        "totals": comparing.totals(changes),
        # An answer that changed or went alters data that a study already has, so those come first.
        "changes": sorted(changes, key=lambda change: change.kind == "added")[:SHOWN],
        "change_count": len(changes),
    }
    out.write(render_to_string("formats/report.html", context).encode())


def _by_name(own: Heading) -> str:
    return own.name.casefold()


EXPORTS = [
    ExportFormat(
        "report",
        "Report",
        "How much is mapped, who decided it and what has changed, to print or to send with the data.",
        write,
        "-report.html",
        "text/html; charset=utf-8",
    )
]
