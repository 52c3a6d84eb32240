"""Seeing that the work on a batch, which spans many transactions, gets finished whatever interrupts it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.urls import reverse

from mapper import bulk
from mapper.accounts.models import User
from mapper.errors import is_disk_full
from mapper.jobs import runner
from mapper.jobs.models import Job, JobStatus
from review.models.decisions import Batch

RESUME_SECONDS = 60
JOBS = APPLY_JOB, UNDO_JOB = "bulk_action", "take_back"


def is_small(codes: int) -> bool:
    """Whether the work fits one transaction, so that a page can wait for it."""
    return codes <= bulk.CHUNK_SIZE


def queue(kind: str, batch: Batch, user: User | None, *, title: str, next_url: str = "", standby: bool = False) -> Job:
    """Queue the job that does the work. A `standby` job starts late, in case the process that does the work dies."""
    report_url = reverse("batch-report", args=[batch.code_list_id, batch.pk], query={"next": next_url})
    return _start(kind, {"batch": batch.pk, "title": title, "next_url": report_url}, batch, user, standby)


def latest_job(batch: Batch) -> Job | None:
    return Job.objects.filter(code_list=batch.code_list_id, kind__in=JOBS, params__batch=batch.pk).order_by("pk").last()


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
