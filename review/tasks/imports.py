"""The jobs that preview and import a file, and that change a list's export codes."""

from dataclasses import asdict, replace
from typing import Any

from django.urls import reverse

from mapper.codelists.models import CodeList, Upload
from mapper.codelists.roles import Subject
from mapper.jobs.models import Job
from mapper.jobs.runner import Run, finisher, handler
from mapper.vocabulary import lookup
from mapper.wording import counted
from review.imports import codes, staging, uploads, wizard
from review.imports.previews import StalePreview
from review.learning.rank_jobs import list_of
from review.lists import administration
from review.models import Batch


def _subject_of_upload(job: Job) -> Subject:
    """A preview's job names no list, so that the list's other members cannot open it."""
    upload = Upload.objects.filter(pk=job.params["upload"]).first()
    return (upload.code_list or upload.project) if upload else None


@handler(wizard.PREVIEW_JOB, about=_subject_of_upload)
@handler("preview_mappings", about=_subject_of_upload)  # Version 0.2.0 queued these, with their options.
def preview_file(run: Run) -> dict[str, Any]:
    upload = uploads.of_job(run.job)
    if "options" in run.params:
        upload.choices = asdict(replace(wizard.options_of(upload), holds="mappings", **run.params["options"]))
        upload.save(update_fields=["choices"])
    wizard.make_preview(upload, run.progress)
    return {"next_url": reverse("upload", args=[upload.pk])}


def import_file(run: Run) -> dict[str, Any]:
    upload = uploads.of_job(run.job)
    if run.job.code_list is None:  # Version 0.2.0 left it to the job to create a list of mappings.
        run.job.code_list = staging.get_or_create_list(run.params["name"], project=run.job.project)
        run.job.save(update_fields=["code_list"])
    code_list, kind = list_of(run), next(kind for kind in wizard.KINDS.values() if kind.job == run.job.kind)
    options = replace(wizard.options_of(upload), **run.params.get("options", {}))
    upload.user = run.job.user or upload.user  # Another admin may have taken the job over.
    run.progress(0, 0, "Reading the file")
    try:
        result = kind.run(upload, code_list, options, run.progress)
    except StalePreview:
        wizard.make_preview(upload, run.progress)
        raise
    return result | {"next_url": reverse("list-import", args=[code_list.pk])}


def after_import(run: Run) -> None:
    if upload := Upload.objects.filter(pk=run.params["upload"]).first():
        if run.results[0].get("needs_ranking", True) and lookup.live_release():
            administration.ranking_restart(CodeList.objects.get(jobs=run.job), user=run.job.user)
        uploads.discard(upload)


for job_kind in wizard.IMPORT_JOBS:
    handler(job_kind)(import_file)
    finisher(job_kind)(after_import)


@handler("finish_upload")
def finish_upload(run: Run) -> None:
    staging.recover(list_of(run))


@handler("recode")
def recode(run: Run) -> dict[str, Any]:
    batch = Batch(author=run.job.user, note="New export codes")
    separator, short_codes = run.params["separator"], run.params["short_codes"]
    changed = codes.recode(
        list_of(run), separator=separator, short_codes=short_codes, batch=batch, progress=run.progress
    )
    return {"summary": f"{counted(changed, 'export code')} changed.", "batch": batch.pk}
