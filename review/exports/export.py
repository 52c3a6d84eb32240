"""Writing an export of a list or a project. Pages, the command and the API all call `export`."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.http import FileResponse
from django.utils.text import slugify

from mapper.accounts.models import User
from mapper.codelists.models import Project
from mapper.errors import UserError
from mapper.files import replacing
from mapper.progress import Progress, silent
from review.browse.filters import CodeFilter
from review.exports import consistent_read, decision_log, releases
from review.exports.catalogue import FORMATS, get_format
from review.exports.stored import ListOrProject
from review.models import FrozenRelease
from review.records.types import ExportSummary

__all__ = ["FORMATS", "VIEW_FORMATS", "download", "download_log", "export", "export_to_path", "file_name"]

# Only formats for people can hold part of a list. An ETL that got one would silently lose the other codes' rows.
VIEW_FORMATS = ("xlsx", "table", "usagi")


def export(
    *,
    subject: ListOrProject,
    format: str,
    out: IO[bytes],
    release: FrozenRelease | None = None,
    view: CodeFilter | None = None,
    unsettled: bool = False,
    progress: Progress = silent,
) -> ExportSummary:
    """Write the list or project, a frozen release of it, or a view of the list.

    `unsettled` lets unchecked auto-accepts into ETL formats.
    """
    chosen = get_format(format)
    if release:
        if unsettled:
            raise UserError("A frozen release always gives the same file, so unchecked auto-accepts cannot be added.")
        return releases.copy(release, chosen, out)
    only = None if view is None else _codes_in(view, format)
    with consistent_read.reading(
        subject,
        progress,
        drafts=not chosen.etl,
        numbered=chosen.needs_source_ids,
        local_concepts=chosen.holds_local_concepts,
        only=only,
    ) as (heading, records):
        return chosen.render(heading, records, out, unsettled=unsettled)


def _codes_in(view: CodeFilter, format: str) -> Sequence[int]:
    if format not in VIEW_FORMATS:
        raise UserError(f"A view holds only some of the codes, so it is exported as {', '.join(VIEW_FORMATS)}.")
    return list(view.sortable(view.qs).order_by(*view.order).values_list("pk", flat=True))


def export_to_path(
    *,
    subject: ListOrProject,
    format: str,
    path: Path,
    release: FrozenRelease | None = None,
    view: CodeFilter | None = None,
    unsettled: bool = False,
    progress: Progress = silent,
) -> ExportSummary:
    """Export to a file. If that fails, any file that was already there is left as it was."""
    with replacing(path) as out:
        return export(
            subject=subject, format=format, out=out, release=release, view=view, unsettled=unsettled, progress=progress
        )


def _is_zipped(subject: ListOrProject, format: str) -> bool:
    return isinstance(subject, Project) and get_format(format).zipped_for_project


def _stem(subject: ListOrProject, part: str = "") -> str:
    return "-".join(filter(None, (slugify(subject.name)[:80] or "mappings", slugify(part))))


def file_name(subject: ListOrProject, format: str, part: str = "") -> str:
    """`part` is the name of a release, or another word that tells the file from the whole as it stands."""
    name = _stem(subject, part) + get_format(format).suffix
    return str(Path(name).with_suffix(".zip")) if _is_zipped(subject, format) else name


def content_type(subject: ListOrProject, format: str) -> str:
    return "application/zip" if _is_zipped(subject, format) else get_format(format).content_type


def download(
    *,
    subject: ListOrProject,
    format: str,
    release: FrozenRelease | None = None,
    view: CodeFilter | None = None,
    unsettled: bool = False,
) -> FileResponse:
    with _for_download() as out:
        summary = export(subject=subject, format=format, out=out, release=release, view=view, unsettled=unsettled)
    return FileResponse(
        out,
        as_attachment=True,
        filename=file_name(subject, format, summary.release_name if view is None else "view"),
        content_type=content_type(subject, format),
        headers={"X-Leveret-Summary": json.dumps(summary.as_dict())},
    )


def download_log(*, subject: ListOrProject, user: User) -> FileResponse:
    with _for_download() as out:
        decision_log.write(subject=subject, user=user, out=out)
    name = _stem(subject) + decision_log.SUFFIX
    return FileResponse(out, as_attachment=True, filename=name, content_type=FORMATS["table"].content_type)


@contextmanager
def _for_download() -> Iterator[IO[bytes]]:
    """A temporary file to write whole and then stream, so that a refusal comes before the first byte."""
    out = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    try:
        yield out
    except BaseException:
        out.close()
        raise
    out.seek(0)
