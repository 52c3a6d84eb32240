"""Writing an export. Pages, the command and the API all call `export`."""

import json
import tempfile
from pathlib import Path
from typing import IO

from django.http import FileResponse
from django.utils.text import slugify

from mapper.codelists.models import CodeList
from mapper.errors import UserError
from mapper.files import replacing
from mapper.progress import Progress, silent
from review.exports import consistent_read, releases
from review.exports.catalogue import FORMATS, get_format
from review.models import ListRelease
from review.records.types import ExportSummary

__all__ = ["FORMATS", "download", "export", "export_to_path", "file_name"]


def export(
    *,
    code_list: CodeList,
    format: str,
    out: IO[bytes],
    release: ListRelease | None = None,
    unsettled: bool = False,
    progress: Progress = silent,
) -> ExportSummary:
    """Write the list, or a frozen release of it. `unsettled` lets unchecked auto-accepts into ETL formats."""
    chosen = get_format(format)
    if release:
        if unsettled:
            raise UserError("A frozen release always gives the same file, so unchecked auto-accepts cannot be added.")
        return releases.copy(release, chosen, out)
    with consistent_read.reading(code_list, progress, drafts=not chosen.etl) as (heading, records):
        return chosen.render(heading, records, out, unsettled=unsettled)


def export_to_path(
    *,
    code_list: CodeList,
    format: str,
    path: Path,
    release: ListRelease | None = None,
    unsettled: bool = False,
    progress: Progress = silent,
) -> ExportSummary:
    """A failure leaves the file that was there whole."""
    with replacing(path) as out:
        return export(
            code_list=code_list, format=format, out=out, release=release, unsettled=unsettled, progress=progress
        )


def file_name(code_list: CodeList, format: str, release_name: str = "") -> str:
    parts = (slugify(code_list.name)[:80] or "list", slugify(release_name))
    return "-".join(filter(None, parts)) + get_format(format).suffix


def download(
    *, code_list: CodeList, format: str, release: ListRelease | None = None, unsettled: bool = False
) -> FileResponse:
    """Stream an export from a temporary file, so that a refusal comes before the first byte."""
    out = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    try:
        summary = export(code_list=code_list, format=format, out=out, release=release, unsettled=unsettled)
    except BaseException:
        out.close()
        raise
    out.seek(0)
    return FileResponse(
        out,
        as_attachment=True,
        filename=file_name(code_list, format, summary.release_name),
        content_type=FORMATS[format].content_type,
        headers={"X-Leveret-Summary": json.dumps(summary.as_dict())},
    )
