"""The jobs that preview and import mappings, export a list, and freeze a release."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.urls import reverse

from mapper.codelists.models import CodeList, Role, Upload
from mapper.codelists.tables import SheetError
from mapper.errors import UserError
from mapper.jobs.models import Job
from mapper.jobs.runner import Run, finisher, handler
from review.exports import export, releases
from review.imports import codes, mappings
from review.imports.mappings import ImportOptions
from review.learning.rank_jobs import list_of
from review.lists import administration
from review.tasks.uploads import subject_of_upload, upload_of

EXPORTS_KEPT_SECONDS = 24 * 3600


@handler("preview_mappings", about=subject_of_upload)
def preview_mappings(run: Run) -> dict[str, Any]:
    upload, options = upload_of(run), ImportOptions(**run.params["options"])
    result = {"next_url": reverse("import-preview", args=[run.job.pk])}
    try:
        report = mappings.preview(path=upload.path, code_list=upload.code_list, options=options, progress=run.progress)
    except mappings.NeedsColumns as error:
        return result | {"refusal": str(error), "questions": error.questions}
    except SheetError as error:
        return result | {"refusal": str(error), "questions": {"sheets": error.sheets, "sheet": error.sheet}}
    except UserError as error:
        return result | {"refusal": str(error), "questions": {}}
    return result | {"report": report.as_dict(), "questions": report.questions}


@handler("import_mappings")
def import_mappings(run: Run) -> dict[str, Any]:
    upload = upload_of(run)
    report = mappings.import_into_named_list(
        path=upload.path,
        name=run.job.code_list.name if run.job.code_list else run.params["name"],
        project=run.job.code_list.project if run.job.code_list else run.job.project,
        user=run.job.user,
        options=ImportOptions(**run.params["options"]),
        file_name=upload.file_name,
        progress=run.progress,
    )
    Job.objects.filter(pk=run.job.pk).update(code_list=report.list_id)
    return {
        "lines": report.lines(),
        "batch": report.batch_id,
        "conflicts": report.conflicts,
        "warnings": [problem["line"] for problem in report.problems],
        "needs_ranking": bool(report.new_codes or report.suggested or report.recorded),
        "next_url": reverse("list-import", args=[report.list_id]),
    }


@finisher("import_mappings")
def after_import(run: Run) -> None:
    if run.results[0]["needs_ranking"]:
        administration.ranking_restart(CodeList.objects.get(jobs=run.job), user=run.job.user)
    for upload in Upload.objects.filter(pk=run.params["upload"]):
        codes.upload_discard(upload)


def export_path(job: Job) -> Path:
    return Path(settings.LEVERET_HOME, "exports", str(job.pk))


@handler("export", needs=Role.VIEWER)
def export_list(run: Run) -> dict[str, Any]:
    code_list, path, format = list_of(run), export_path(run.job), run.params["format"]
    path.parent.mkdir(exist_ok=True)
    for old in path.parent.iterdir():
        with suppress(FileNotFoundError):
            if old.is_file() and old.stat().st_mtime < time.time() - EXPORTS_KEPT_SECONDS:
                old.unlink()
    summary = export.export_to_path(
        code_list=code_list,
        format=format,
        path=path,
        release=releases.get(code_list, run.params["release"]) if run.params["release"] else None,
        unsettled=run.params["unsettled"],
        progress=run.progress,
    )
    return {
        "lines": summary.lines(),
        "file_name": export.file_name(code_list, format, summary.release_name),
        "next_url": reverse("list-export", args=[code_list.pk], query={"job": run.job.pk}),
    }


@handler("freeze")
def freeze(run: Run) -> None:
    code_list, name = list_of(run), run.params["name"]
    author = run.job.user.get_username() if run.job.user else ""
    if not code_list.releases.filter(name=name, created_by=author, created_at__gte=run.job.created_at).exists():
        releases.freeze(code_list=code_list, name=name, user=run.job.user, progress=run.progress)
