"""The jobs that apply a large bulk action and take a batch back."""

from typing import Any

from mapper.codelists.models import Role
from mapper.jobs.runner import Run, handler
from review.batches import undoing
from review.decisions import batch_jobs, bulk_actions
from review.models import Batch


@handler(batch_jobs.APPLY_JOB, needs=Role.REVIEWER)
def bulk_action(run: Run) -> dict[str, Any]:
    batch = Batch.objects.get(pk=run.params["batch"])
    with batch_jobs.again_if_disk_full(run.job, batch):
        bulk_actions.finish(batch, run.progress)
    return {"batch": batch.pk, "size": batch.size, "skipped": batch.skipped}


@handler(batch_jobs.UNDO_JOB, needs=None)
@handler("unaccept", needs=None)  # Version 0.2.0 queued the undo of auto-accepts under this name.
def take_back(run: Run) -> dict[str, Any]:
    batch = Batch.objects.get(pk=run.params["batch"])
    with batch_jobs.again_if_disk_full(run.job, batch):
        return {"undone": undoing.finish(batch, run.job.user, run.progress)}
