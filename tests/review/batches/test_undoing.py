import sqlite3
from importlib import import_module

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.urls import reverse
from django.utils import timezone

from mapper.jobs import runner
from mapper.jobs.models import Job, JobStatus
from review.batches.undoing import TakenBack, take_back
from review.decisions import services
from review.decisions.selectors import half_applied, states_of
from review.models import Batch, Status
from tests.review.decisions.helpers import A, approval, auto_accept, new_list
from tests.review.formats import helpers as files


class Killed(BaseException):
    pass


@pytest.fixture
def batch(code_list, reviewer):
    return services.decide_many(code_list=code_list, states=states_of(code_list), user=reviewer, answer=approval(A))


def approved(code_list):
    return states_of(code_list).filter(status=Status.APPROVED).count()


def test_a_small_batch_goes_back_at_once_and_leaves_no_job(code_list, batch, reviewer):
    assert take_back(batch, reviewer) == TakenBack(63)
    assert (batch.undo_label, approved(code_list)) == ("Undone", 0)
    assert not Job.objects.filter(kind="take_back") and not half_applied(code_list)


def test_an_undo_whose_process_dies_is_not_called_undone_until_a_worker_finishes_it(
    code_list, batch, reviewer, interrupt, run_jobs
):
    interrupt(Killed())
    with pytest.raises(Killed):
        take_back(batch, reviewer, wait=True)
    assert (half_applied(code_list).get().undo_label, approved(code_list)) == ("Being undone", 13)
    run_jobs()
    batch.refresh_from_db()
    assert (batch.undo_label, approved(code_list)) == ("Undone", 0)


def test_a_large_undo_is_a_job_that_resumes_after_a_full_disk(code_list, batch, reviewer, interrupt, run_jobs):
    interrupt(sqlite3.OperationalError("database or disk is full"))
    job = take_back(batch, reviewer).job
    run_jobs()
    job.refresh_from_db()
    assert (job.status, approved(code_list)) == (JobStatus.FAILED, 13) and half_applied(code_list)
    run_jobs()
    assert approved(code_list) == 0 and not half_applied(code_list)


def test_only_an_admin_takes_back_what_is_not_their_own_bulk_action(code_list, batch, reviewer2, list_admin):
    with pytest.raises(PermissionDenied):
        take_back(batch, reviewer2)
    assert take_back(batch, list_admin).count == 63


def test_an_undo_queued_by_the_previous_version_still_runs(code_list, list_admin, run_jobs):
    accepted = auto_accept(code_list, states_of(code_list).values_list("pk", flat=True)[:5])
    runner.start("unaccept", {"batch": accepted.pk}, user=list_admin, code_list=code_list)
    run_jobs()
    accepted.refresh_from_db()
    assert accepted.undone_at and not states_of(code_list).filter(status=Status.AUTO_ACCEPTED)


def test_an_undo_that_the_previous_version_left_half_done_is_finished_after_the_upgrade(code_list, batch, run_jobs):
    services.answers_undo(batch, among=states_of(code_list).values_list("pk", flat=True)[:20])
    Batch.objects.update(undone_at=timezone.now())
    import_module("review.migrations.0004_finish_interrupted_undos").finish_interrupted_undos(apps, None)
    assert half_applied(code_list).get().undo_label == "Being undone"
    run_jobs()
    assert approved(code_list) == 0 and not half_applied(code_list)


@pytest.mark.parametrize("status", ["APPROVED", "UNCHECKED"])
def test_an_imports_undo_asks_first_and_takes_back_its_assignments(client, code_list, reviewer, list_admin, status):
    ward, _ = new_list("Ward", [], code_list)
    header = "sourceCode,sourceName,mappingStatus,conceptId,assignedReviewer"
    files.bring(f"{header}\n1,One,UNCHECKED,0,\n")
    files.bring(f"{header}\n1,One,{status},{files.A},reviewer1\n")
    ward.refresh_from_db()
    client.force_login(list_admin)
    url = reverse("batch-undo", args=[ward.pk, ward.batches.latest("pk").pk])
    assert "Undo this change?" in client.get(url).text
    assert states_of(ward).get().assignee == reviewer
    client.post(url)
    assert states_of(ward).values_list("status", "assignee").get() == (Status.NOT_REVIEWED, None)
