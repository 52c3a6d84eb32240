"""How a frozen release's files are kept in the database, and the index of its answers that comparisons read."""

import csv
import io
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import IO, Any, NamedTuple

from mapper.codelists.models import CodeList, Project
from mapper.csv_writing import unguarded
from review.decisions.targets import TargetSpec
from review.models import FrozenRelease, ReleaseFile
from review.records import cdm, pairs
from review.records.types import Heading, Record

# What is exported and released.
ListOrProject = CodeList | Project

SLICE_BYTES = 8_000_000
# Stored beside the formats: a line of JSON for each `Settled`.
INDEX = "index"


class Settled(NamedTuple):
    """A code's settled answer in a release. It is stored as a list, so new fields go last."""

    id: int
    code: str
    name: str
    frequency: int | None
    status: str
    targets: list[TargetSpec]
    # Version 0.2.0 stored none of the fields below.
    source_vocabulary: str = ""
    equivalence: str = ""
    source_concept_id: int = 0
    periods: str = ""
    list_name: str = ""

    @classmethod
    def of(cls, record: Record, own: Heading) -> "Settled":
        events = [target.concept_id or 0 for target in record.events] or [0]
        periods = _periods((event, *period) for event in events for period in cdm.periods(record, event))
        return cls(
            id=record.id,
            code=record.code,
            name=record.name,
            frequency=record.row.frequency,
            status=record.status,
            targets=list(record.targets),
            source_vocabulary=own.source_vocabulary_id,
            equivalence=record.equivalence,
            source_concept_id=record.source_concept_id,
            periods=periods,
            list_name=own.name,
        )


def _periods(given: Iterable[tuple[int, str, str]]) -> str:
    return "; ".join(sorted({cdm.period_text(*period) for period in given if period[1:] != cdm.ALWAYS}))


def owner(subject: ListOrProject) -> dict[str, Any]:
    """The keyword by which a release or a job belongs to its list or its project."""
    return {"project" if isinstance(subject, Project) else "code_list": subject}


def slices(release: FrozenRelease, name: str, file: IO[bytes]) -> Iterator[ReleaseFile]:
    """Cut a file into rows for the database. Each ends at a line's end, so it can be read by itself."""
    file.seek(0)
    for position in count():
        if not (data := file.read(SLICE_BYTES) + file.readline()):
            return
        yield ReleaseFile(release=release, format=name, position=position, data=zlib.compress(data))


def content(release: FrozenRelease, name: str) -> Iterator[bytes]:
    """A stored file, in slices that each end with a line."""
    for pk in list(release.files.filter(format=name).order_by("position").values_list("pk", flat=True)):
        yield zlib.decompress(ReleaseFile.objects.get(pk=pk).data)


def index(release: FrozenRelease) -> Iterator[Settled]:
    for data in content(release, INDEX):
        for line in io.BytesIO(data):
            code = Settled(*json.loads(line))
            yield code._replace(targets=[TargetSpec(*target) for target in code.targets])


def answers(release: FrozenRelease) -> Iterator[Settled]:
    """The index with all of its fields, whichever version froze the release."""
    first = next(index(release), None)
    return index(release) if first is None or first.list_name else _completed_from_files(release)


def _completed_from_files(release: FrozenRelease) -> Iterator[Settled]:
    equivalences = {unguarded(row["source_code"]): row["equivalence"] for row in _rows(release, "table")}
    source_concepts, periods = {}, defaultdict(list)
    for row in _rows(release, "stcm"):
        code = row["source_code"]
        source_concepts[code] = int(row["source_concept_id"])
        periods[code].append((int(row["target_concept_id"]), row["valid_start_date"], row["valid_end_date"]))
    # FHIR is the one ETL format that no list is refused, and it starts with the list's URI.
    source_vocabulary = pairs.source_vocabulary_in(next(content(release, "fhir"), b"").decode())
    for settled in index(release):
        yield settled._replace(
            source_vocabulary=source_vocabulary,
            equivalence=equivalences.get(settled.code, ""),
            source_concept_id=source_concepts.get(settled.code, 0),
            periods=_periods(periods.get(settled.code, ())),
        )


def _rows(release: FrozenRelease, format: str) -> Iterator[dict[str, str]]:
    texts = (io.StringIO(data.decode("utf-8-sig"), newline="") for data in content(release, format))
    return csv.DictReader(line for lines in texts for line in lines)
