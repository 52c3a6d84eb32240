"""How two frozen releases differ. Everything is read from their stored files, so releases of any age compare."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mapper.csv_writing import unguarded
from review.exports import releases
from review.models import ListRelease, Status
from review.records import cdm, pairs


class Difference(NamedTuple):
    kind: str  # "added", "changed" or "dropped"
    code: str
    name: str
    frequency: int | None
    before: str
    after: str


class _Exported(NamedTuple):
    settled: releases.Settled
    # What an ETL gets beside the targets' codes, by its label on the Compare page.
    details: dict[str, str]

    @property
    def meaning(self) -> object:
        targets = {(t.role, t.concept_id, t.vocabulary, t.code) for t in self.settled.targets}
        return targets or self.settled.status

    def described(self, labels: list[str]) -> str:
        answer = "; ".join(map(str, self.settled.targets)) or Status(self.settled.status).label
        return answer + "".join(f" [{label}: {self.details[label] or 'none'}]" for label in labels)


def compare(old: ListRelease, new: ListRelease) -> list[Difference]:
    """How the settled answers differ, the most frequent code first."""
    before = {code.settled.id: code for code in _codes(old)}
    changes = []
    for code in _codes(new):
        was = before.get(code.settled.id)
        if was is None or was.settled.code != code.settled.code:
            changes.append(_difference("added", code, "", code.described([])))
            continue
        del before[code.settled.id]
        if was.meaning != code.meaning:
            changes.append(_difference("changed", code, was.described([]), code.described([])))
        elif labels := [label for label, value in code.details.items() if was.details[label] != value]:
            changes.append(_difference("changed", code, was.described(labels), code.described(labels)))
    changes += (_difference("dropped", was, was.described([]), "") for was in before.values())
    return sorted(changes, key=lambda change: (-(change.frequency or 0), change.code))


def _difference(kind: str, code: _Exported, before: str, after: str) -> Difference:
    return Difference(kind, code.settled.code, code.settled.name, code.settled.frequency, before, after)


def _codes(release: ListRelease) -> Iterator[_Exported]:
    equivalences = {unguarded(row["source_code"]): row["equivalence"] for row in _rows(release, "table")}
    source_concepts, periods = {}, defaultdict(set)
    for row in _rows(release, "stcm"):
        code, period = row["source_code"], (row["valid_start_date"], row["valid_end_date"])
        if row["source_concept_id"] != "0":
            source_concepts[code] = row["source_concept_id"]
        if period != cdm.ALWAYS:
            periods[code].add(cdm.period_text(int(row["target_concept_id"]), *period))
    # FHIR is the one ETL format that no list is refused, and it starts with the list's URI.
    source_vocabulary = pairs.source_vocabulary_in(next(releases.content(release, "fhir"), b"").decode())
    for settled in releases.index(release):
        details = {
            "equivalence": equivalences.get(settled.code, "").lower(),
            "domain": ", ".join(target.domain for target in sorted(settled.targets, key=lambda t: t.identity)),
            "name": settled.name,
            "source vocabulary": source_vocabulary,
            "source concept": source_concepts.get(settled.code, ""),
            "valid": "; ".join(sorted(periods.get(settled.code, ()))),
        }
        yield _Exported(settled, details)


def _rows(release: ListRelease, format: str) -> Iterator[dict[str, str]]:
    slices = (io.StringIO(data.decode("utf-8-sig"), newline="") for data in releases.content(release, format))
    return csv.DictReader(line for lines in slices for line in lines)
