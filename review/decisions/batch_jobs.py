"""Seeing that the work on a batch, which spans many transactions, gets finished whatever interrupts it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.urls import reverse

from mapper import bulk
from mapper.accounts.models import User
from mapper.codelists.models import CodeList
from mapper.errors import UserError, is_disk_full
from mapper.jobs import runner
from mapper.jobs.models import STOPPED, Job, JobStatus
from review.decisions.selectors import half_applied
from review.models.decisions import Batch

RESUME_SECONDS = 60
JOBS = APPLY_JOB, UNDO_JOB = "bulk_action", "take_back"
# What the job's own page says once it has been cancelled or has failed.
IF_STOPPED = {
    APPLY_JOB: "Stopping does not put back the codes that were already changed. Retry this, or undo it under Changes.",
    UNDO_JOB: "Stopping leaves an undo half done. Retry it to take back the rest.",
}


class Stalled(NamedTuple):
    """A half-applied batch whose job was cancelled or has failed, so that waiting will not help."""

    batch: Batch
    job: Job

    def __str__(self) -> str:
        what, remedy = ("An undo", "finish") if self.batch.undo_started_at else ("A bulk action", "retry or undo")
        return (
            f"{what} on {self.batch.code_list.name} was stopped before it finished, and the list cannot be exported or "
            f"archived like that. Whoever started it, or a list admin, must {remedy} it on the list's Changes page."
        )


def is_small(codes: int) -> bool:
    """Whether the work fits one transaction, so that a page can wait for it."""
    return codes <= bulk.CHUNK_SIZE


def queue(kind: str, batch: Batch, user: User | None, *, title: str, next_url: str = "", standby: bool = False) -> Job:
    """Queue the job that does the work. A `standby` job starts late, in case the process that does the work dies."""
    report_url = reverse("batch-report", args=[batch.code_list_id, batch.pk], query={"next": next_url})
    params = {"batch": batch.pk, "title": title, "next_url": report_url, "if_stopped": IF_STOPPED[kind]}
    return _start(kind, params, batch, user, standby)


def latest_job(batch: Batch) -> Job | None:
    return Job.objects.filter(code_list=batch.code_list_id, kind__in=JOBS, params__batch=batch.pk).order_by("pk").last()


def stalled(code_list: CodeList) -> list[Stalled]:
    jobs = ((batch, latest_job(batch)) for batch in half_applied(code_list))
    return [Stalled(batch, job) for batch, job in jobs if job and job.status in STOPPED]


def refuse_if_stalled(code_list: CodeList) -> None:
    if found := stalled(code_list):
        raise UserError(str(found[0]))


def _start(kind: str, params: dict[str, Any], batch: Batch, user: User | None, standby: bool) -> Job:
    delay = RESUME_SECONDS if standby else 0
    return runner.start(kind, params, user=user, code_list=batch.code_list, unique=str(batch.pk), delay=delay)


def dismiss(job: Job) -> None:
    """Drop a standby job that was not needed."""
    Job.objects.filter(pk=job.pk, status=JobStatus.WAITING).delete()


@contextmanager
def again_if_disk_full(job: Job, batch: Batch) -> Iterator[None]:
    """The job fails with the usual message, and another one tries again later, when there may be room."""
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            _start(job.kind, job.params, batch, job.user, standby=True)
        raise
