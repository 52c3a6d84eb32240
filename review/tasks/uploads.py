"""The jobs that preview and import a code list's file."""

from typing import Any

from django.template.defaultfilters import pluralize

from mapper.codelists import files
from mapper.codelists.models import Upload
from mapper.codelists.roles import Subject
from mapper.errors import UserError
from mapper.jobs.models import Job
from mapper.jobs.runner import Run, finisher, handler
from mapper.vocabulary import lookup
from review.imports import codes, staging
from review.learning.rank_jobs import list_of
from review.lists import administration


def upload_of(run: Run) -> Upload:
    upload = Upload.objects.filter(pk=run.params["upload"]).first()
    if upload is None:
        raise UserError("The uploaded file is no longer here. Upload it again.")
    return upload


def subject_of_upload(job: Job) -> Subject:
    """A preview's job names no list, so that the list's other members cannot open it."""
    upload = Upload.objects.filter(pk=job.params["upload"]).first()
    return (upload.code_list or upload.project) if upload else None


@handler("preview_upload", about=subject_of_upload)
def preview_upload(run: Run) -> None:
    codes.upload_preview(upload_of(run), run.progress)


@handler("import_upload")
def import_upload(run: Run) -> dict[str, Any]:
    upload, code_list = upload_of(run), list_of(run)
    choices = files.Choices(**upload.choices)
    run.progress(0, 0, "Reading the file")
    with staging.staging(code_list, user=run.job.user):  # So that no other import changes the key meanwhile.
        file = files.read(choices.table(upload.path), choices, code_list)
        _, counts = codes.file_import(code_list, file, progress=run.progress)
    return {"counts": counts, "summary": codes.summary(counts), "warnings": list(map(str, file.problems.all()))}


@finisher("import_upload")
def after_import(run: Run) -> None:
    if upload := Upload.objects.filter(pk=run.params["upload"]).first():
        if lookup.live_release():
            administration.ranking_restart(list_of(run), user=run.job.user)
        codes.upload_discard(upload)


@handler("finish_upload")
def finish_upload(run: Run) -> None:
    staging.recover(list_of(run))


@handler("recode")
def recode(run: Run) -> dict[str, Any]:
    separator, short_codes = run.params["separator"], run.params["short_codes"]
    changed = codes.recode(list_of(run), separator=separator, short_codes=short_codes, progress=run.progress)
    return {"summary": f"{changed:,} export code{pluralize(changed)} changed."}
