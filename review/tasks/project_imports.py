"""The jobs that make many of a project's lists from one upload, and that delete a confidential upload in time."""

from dataclasses import replace
from typing import Any

from mapper.codelists.models import CodeList, Project, Upload
from mapper.errors import UserError
from mapper.jobs import runner
from mapper.jobs.runner import Run, finisher, handler
from mapper.vocabulary import lookup
from review.imports import uploads, wizard
from review.learning import rank_jobs
from review.lists import administration


def import_lists(run: Run) -> dict[str, Any]:
    upload, project = uploads.of_job(run.job), Project.objects.get(jobs=run.job)
    kind = next(kind for kind in wizard.PROJECT_KINDS.values() if kind.job == run.job.kind)
    options = replace(wizard.options_of(upload), **run.params["options"])
    upload.user = run.job.user or upload.user  # Another admin may have taken the job over.
    try:
        return kind.run(upload, project, options, run.params["ticked"], run.progress)
    except UserError:
        if not runner.rights_for(run.job).lost(run.job):  # The fault is in the upload, so a retry cannot help.
            uploads.discard(upload)
        raise


def after_import(run: Run) -> None:
    for upload in Upload.objects.filter(pk=run.params["upload"]):
        uploads.discard(upload)
    changed = {each["list_id"]: each["changed"] for each in run.results[0]["lists"]}
    for code_list in CodeList.objects.filter(pk__in=changed) if lookup.live_release() else ():
        # A job that was stopped and retried finds its first lists unchanged, although they were never ranked.
        if changed[code_list.pk] or rank_jobs.rankable(code_list).filter(code__candidates=None).exists():
            administration.ranking_restart(code_list, user=run.job.user)


for job_kind in wizard.PROJECT_JOBS:
    handler(job_kind)(import_lists)
    finisher(job_kind)(after_import)


@handler(uploads.EXPIRY_JOB, needs=None)
def delete_upload(run: Run) -> None:
    for upload in Upload.objects.filter(pk=run.params["upload"]):
        uploads.discard(upload)
