"""Frozen releases of a list or a project. Each format is written once and kept, so it always gives the same bytes."""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from django.db import IntegrityError, transaction

from mapper.accounts.models import User
from mapper.bulk import chunks
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from mapper.progress import Progress, silent
from review.decisions.targets import LiveTargets, TargetSpec
from review.exports import consistent_read, stored
from review.exports.catalogue import FORMATS
from review.exports.stored import ListOrProject, Settled
from review.models import FrozenRelease, ReleaseFile
from review.records import snapshot
from review.records.types import MAPPED, ExportSummary, Record
from review.records.writing import ExportFormat

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,59}")


def check_name(subject: ListOrProject, name: str) -> None:
    if not NAME.fullmatch(name):
        raise UserError("A release's name is up to 60 letters, digits, dots, dashes and underscores, such as 2025-Q1.")
    if subject.releases.filter(name=name).exists():
        raise UserError(f"{subject} already has a release called {name}, and a release never changes.")


def get(subject: ListOrProject, name: str) -> FrozenRelease:
    release = subject.releases.filter(name=name).first() if NAME.fullmatch(name) else None
    if release is None:
        raise UserError(f"{subject} has no release called “{name[:60]}”.")
    return release


def freeze(
    *, subject: ListOrProject, name: str, user: User | None = None, progress: Progress = silent
) -> FrozenRelease:
    """Read every list once, write every format from that reading, and store them all in one step."""
    check_name(subject, name)
    with tempfile.TemporaryFile() as spool, tempfile.TemporaryFile() as answers:
        reading = consistent_read.reading(subject, progress, release_name=name, numbered=True, local_concepts=True)
        with reading as (heading, records):
            for record in records:
                spool.write(_json_line(_flat(record)))
                if record.settled:
                    answers.write(_json_line(Settled.of(record, heading.of(record))))
        release = FrozenRelease(
            **stored.owner(subject),
            name=name,
            created_by=user.get_username() if user else "",
            vocabulary_release=heading.vocabulary_release,
        )
        files = list(stored.slices(release, stored.INDEX, answers))
        for done, format in enumerate(FORMATS.values()):
            progress(done, len(FORMATS), f"Writing {format.label}")
            with tempfile.TemporaryFile() as out:
                try:
                    summary = format.render(replace(heading, files=release.formats), _spooled(spool), out)
                except UserError as error:
                    release.formats[format.name] = {"refused": str(error)}
                    continue
                out.seek(0)
                digest = hashlib.file_digest(out, "sha256").hexdigest()
                release.formats[format.name] = {"summary": summary.as_dict(), "sha256": digest}
                files += stored.slices(release, format.name, out)
    try:
        with transaction.atomic():
            release.save()
            ReleaseFile.objects.bulk_create(files, batch_size=10)
    except IntegrityError:
        check_name(subject, name)
        raise
    return release


def refusals(release: FrozenRelease) -> list[str]:
    """A sentence for each reason why the release lacks some formats."""
    labels: dict[str, list[str]] = {}
    for name, format in FORMATS.items():
        if reason := release.formats.get(name, {}).get("refused"):
            labels.setdefault(reason, []).append(format.label)
    return [f"Release {release} was frozen without {', '.join(each)}. {reason}" for reason, each in labels.items()]


def copy(release: FrozenRelease, format: ExportFormat, out: IO[bytes]) -> ExportSummary:
    kept = release.formats.get(format.name, {"refused": "That format did not exist yet."})
    if "refused" in kept:
        raise UserError(f"Release {release.name} was frozen without {format.label}. {kept['refused']}")
    out.writelines(stored.content(release, format.name))
    summary = ExportSummary(**kept["summary"])
    if dead := dead_codes(release):
        summary.notes["Warning: codes in this release whose target is no longer valid in the live vocabulary"] = dead
    return summary


def dead_codes(release: FrozenRelease) -> int:
    dead, project_id = 0, release.code_list.project_id if release.code_list else release.project_id
    for page in chunks((code for code in stored.index(release) if code.status in MAPPED), snapshot.PAGE):
        live = LiveTargets((target for code in page for target in code.targets), project_id)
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
