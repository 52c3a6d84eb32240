"""The one way out. Pages, the command and the API all call `export`."""

import json
import os
import tempfile
from pathlib import Path
from typing import IO

from django.http import FileResponse
from django.utils.text import slugify

from mapper.codelists.models import CodeList
from mapper.errors import UserError
from mapper.progress import Progress
from review.formats import releases, snapshot
from review.formats.catalogue import FORMATS, get_format
from review.formats.records import Summary
from review.models import ListRelease

__all__ = ["FORMATS", "download", "export", "export_to_path", "file_name"]


def export(
    *,
    code_list: CodeList,
    format: str,
    out: IO[bytes],
    release: ListRelease | None = None,
    unsettled: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Write the list, or a frozen release of it. `unsettled` lets unchecked auto-accepts into ETL formats."""
    chosen = get_format(format)
    if release:
        if unsettled:
            raise UserError("A frozen release always gives the same file, so unchecked auto-accepts cannot be added.")
        return releases.copy(release, chosen, out)
    return chosen.render(snapshot.heading(code_list), snapshot.records(code_list, progress), out, unsettled=unsettled)


def export_to_path(
    *,
    code_list: CodeList,
    format: str,
    path: Path,
    release: ListRelease | None = None,
    unsettled: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Write beside `path` and then replace it, so that a failure leaves the old file whole."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise UserError(f"Cannot write {path}: it is not a regular file.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as out:
                summary = export(
                    code_list=code_list, format=format, out=out, release=release, unsettled=unsettled, progress=progress
                )
                out.flush()
                os.fsync(out.fileno())
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
    return summary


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
