"""The jobs that export a list and freeze a release."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.urls import reverse

from mapper.codelists.models import Role
from mapper.jobs.models import Job
from mapper.jobs.runner import Run, handler
from review.exports import export, releases
from review.learning.rank_jobs import list_of

EXPORTS_KEPT_SECONDS = 24 * 3600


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
