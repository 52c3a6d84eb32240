"""Frozen releases of a list. Each format is written once and kept, so later exports give the very same bytes."""

import hashlib
import io
import json
import re
import tempfile
import zlib
from collections.abc import Iterator
from itertools import count
from typing import IO, Any, NamedTuple

from django.db import IntegrityError, transaction

from mapper.accounts.models import User
from mapper.bulk import chunks
from mapper.codelists.models import CodeList
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from mapper.progress import Progress, silent
from review.decisions.targets import LiveTargets, TargetSpec
from review.exports import consistent_read
from review.exports.catalogue import FORMATS
from review.models import ListRelease, ReleaseFile
from review.records import snapshot
from review.records.types import MAPPED, ExportSummary, Record
from review.records.writing import ExportFormat

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,59}")
SLICE_BYTES = 8_000_000
# What comparisons read, stored beside the formats: a line of JSON for each `Settled`.
_INDEX = "index"


class Settled(NamedTuple):
    """A code's settled answer in a release."""

    id: int
    code: str
    name: str
    frequency: int | None
    status: str
    targets: list[TargetSpec]


def check_name(code_list: CodeList, name: str) -> None:
    if not NAME.fullmatch(name):
        raise UserError("A release's name is up to 60 letters, digits, dots, dashes and underscores, such as 2025-Q1.")
    if code_list.releases.filter(name=name).exists():
        raise UserError(f"This list already has a release called {name}, and a release never changes.")


def get(code_list: CodeList, name: str) -> ListRelease:
    release = code_list.releases.filter(name=name).first() if NAME.fullmatch(name) else None
    if release is None:
        raise UserError(f"The list has no release called “{name[:60]}”.")
    return release


def freeze(*, code_list: CodeList, name: str, user: User | None = None, progress: Progress = silent) -> ListRelease:
    """Read the list once, write every format from that reading, and store them all in one step."""
    check_name(code_list, name)
    with tempfile.TemporaryFile() as spool, tempfile.TemporaryFile() as answers:
        with consistent_read.reading(code_list, progress, release_name=name) as (heading, records):
            for record in records:
                spool.write(_json_line(_flat(record)))
                if record.settled:
                    code = (record.id, record.code, record.name, record.row.frequency)
                    answers.write(_json_line(Settled(*code, record.status, list(record.targets))))
        release = ListRelease(
            code_list=code_list,
            name=name,
            created_by=user.get_username() if user else "",
            vocabulary_release=heading.vocabulary_release,
        )
        files = list(_slices(release, _INDEX, answers))
        for done, format in enumerate(FORMATS.values()):
            progress(done, len(FORMATS), f"Writing {format.label}")
            with tempfile.TemporaryFile() as out:
                try:
                    summary = format.render(heading, _spooled(spool), out)
                except UserError as error:
                    release.formats[format.name] = {"refused": str(error)}
                    continue
                out.seek(0)
                digest = hashlib.file_digest(out, "sha256").hexdigest()
                release.formats[format.name] = {"summary": summary.as_dict(), "sha256": digest}
                files += _slices(release, format.name, out)
    try:
        with transaction.atomic():
            release.save()
            ReleaseFile.objects.bulk_create(files, batch_size=10)
    except IntegrityError:
        check_name(code_list, name)
        raise
    return release


def copy(release: ListRelease, format: ExportFormat, out: IO[bytes]) -> ExportSummary:
    stored = release.formats.get(format.name, {"refused": "That format did not exist yet."})
    if "refused" in stored:
        raise UserError(f"Release {release.name} was frozen without {format.label}. {stored['refused']}")
    out.writelines(content(release, format.name))
    summary = ExportSummary(**stored["summary"])
    if dead := dead_codes(release):
        summary.notes["Warning: codes in this release whose target is no longer valid in the live vocabulary"] = dead
    return summary


def dead_codes(release: ListRelease) -> int:
    dead = 0
    for page in chunks((code for code in index(release) if code.status in MAPPED), snapshot.PAGE):
        live = LiveTargets((target for code in page for target in code.targets), release.code_list.project_id)
        dead += sum(live.valid(code.targets) is None for code in page)
    return dead


def _json_line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _flat(record: Record) -> list[Any]:
    row = [getattr(record.row, name) for name in CodeRow.__slots__]
    return [row if name == "row" else getattr(record, name) for name in Record.__slots__]


def _spooled(spool: IO[bytes]) -> Iterator[Record]:
    spool.seek(0)
    for line in spool:
        code, row, *rest = json.loads(line)
        record = Record(code, CodeRow(*row), *rest)
        record.targets = tuple(TargetSpec(*target) for target in record.targets)
        yield record


def _slices(release: ListRelease, name: str, file: IO[bytes]) -> Iterator[ReleaseFile]:
    """Each slice ends with a line, so the index can be read a slice at a time."""
    file.seek(0)
    for position in count():
        if not (data := file.read(SLICE_BYTES) + file.readline()):
            return
        yield ReleaseFile(release=release, format=name, position=position, data=zlib.compress(data))


def content(release: ListRelease, name: str) -> Iterator[bytes]:
    """A stored file, in slices that each end with a line."""
    for pk in list(release.files.filter(format=name).order_by("position").values_list("pk", flat=True)):
        yield zlib.decompress(ReleaseFile.objects.get(pk=pk).data)


def index(release: ListRelease) -> Iterator[Settled]:
    for data in content(release, _INDEX):
        for line in io.BytesIO(data):
            code = Settled(*json.loads(line))
            yield code._replace(targets=[TargetSpec(*target) for target in code.targets])
