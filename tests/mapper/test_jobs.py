import errno
import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import connection, transaction
from django.utils import timezone

from mapper.errors import DISK_FULL, UserError
from mapper.jobs import leases, runner
from mapper.jobs.models import Chunk, Job

pytestmark = pytest.mark.django_db


@pytest.fixture
def declare(monkeypatch):
    """Registers a handler for the kind "probe", for one test."""
    runner._import_handlers()
    monkeypatch.setattr(runner, "_handlers", dict(runner._handlers))
    monkeypatch.setattr(runner, "_finishers", dict(runner._finishers))
    return runner.handler("probe")


@pytest.fixture
def seen(declare):
    calls = []
    declare(lambda run: calls.append(run.chunk) or {"last": run.chunk})
    return calls


def fresh(job):
    return Job.objects.get(pk=job.pk)


def lose_a_worker():
    chunk = leases.claim(leases.due("default"))
    Chunk.objects.filter(pk=chunk.pk).update(lease_until=timezone.now() - timedelta(minutes=1))
    leases.sweep()
    return chunk


def test_chunks_run_in_order_and_then_the_finisher(seen):
    runner.finisher("probe")(lambda run: {"sum": sum(result["last"] for result in run.results)})
    job = runner.start("probe", {}, chunks=[1, 2, 3])
    assert seen == [1, 2, 3]
    assert (job.status, job.result, job.percent) == ("done", {"last": 3, "sum": 6}, 100)
    assert not Chunk.objects.exists()


def test_a_job_with_no_chunks_runs_only_its_finisher(seen):
    assert runner.start("probe", {}, chunks=[]).status == "done"
    runner.finisher("probe")(lambda run: {"finished": True})
    assert runner.start("probe", {}, chunks=[]).result == {"finished": True}
    assert seen == []


def test_a_task_delivered_again_does_nothing(seen, held_jobs):
    from mapper.jobs.worker import work

    runner.start("probe", {}, chunks=[1, 2])
    work.run("default")
    work.run("default")
    assert seen == [1, 2]


def test_a_new_job_does_not_wait_for_the_whole_of_a_long_one(seen, held_jobs, run_jobs):
    runner.start("probe", {}, chunks=["a0", "a1", "a2"])
    runner.start("probe", {}, chunks=["b0", "b1"])
    run_jobs()
    assert seen == ["a0", "b0", "a1", "b1", "a2"]


def test_a_stream_of_short_jobs_does_not_starve_a_long_one(seen, held_jobs):
    runner.start("probe", {}, chunks=[0, 1, 2])
    for _ in range(5):
        runner.start("probe", {}, unique="short")
        runner.work_one("default")
    assert seen == [0, None, 1, None, 2]


def test_a_dead_workers_chunk_runs_again_and_its_late_answer_is_ignored(seen, held_jobs, run_jobs):
    job = runner.start("probe", {}, chunks=[1, 2])
    lost = lose_a_worker()
    with pytest.raises(runner.Cancelled):
        runner.Run(lost).progress(1, 2)
    leases.complete(lost, {"late": True}, has_finisher=False)
    leases.fail(lost, "late")
    run_jobs()
    assert seen == [1, 2]
    assert (fresh(job).status, fresh(job).result) == ("done", {"last": 2})


def test_a_live_lease_is_left_alone(seen, held_jobs):
    runner.start("probe", {})
    leases.claim(leases.due("default"))
    leases.sweep()
    assert not runner.work_one("default")


def test_after_a_laptop_wakes_its_workers_get_time_to_renew(seen, held_jobs, monkeypatch):
    clock = SimpleNamespace(time=lambda: 0)
    monkeypatch.setattr(leases, "time", clock)
    sweeper = leases.Sweeper()
    runner.start("probe", {})
    leases.claim(leases.due("default"))
    Chunk.objects.update(lease_until=timezone.now() - timedelta(hours=1))
    losses = []
    for now in (3600, 3620, 3640):
        clock.time = lambda now=now: now
        sweeper.tick()
        losses.append(Chunk.objects.get().losses)
    assert losses == [0, 0, 1]


def test_a_job_that_keeps_killing_workers_fails_and_can_be_retried(seen, held_jobs, run_jobs):
    job = runner.start("probe", {})
    for _ in range(leases.MAX_LOSSES):
        lose_a_worker()
    assert fresh(job).status == "failed"
    assert "died 3 times" in fresh(job).error
    runner.retry(job)
    lose_a_worker()
    run_jobs()
    assert fresh(job).status == "done"


def test_cancel_stops_a_running_chunk_and_retry_does_only_what_is_left(declare):
    finished, cancel_at = [], {2}

    @declare
    def cancelling(run):
        if run.chunk in cancel_at:
            cancel_at.clear()
            runner.cancel(run.job)
        run.progress(0, 1, "Working")
        finished.append(run.chunk)

    job = runner.start("probe", {}, chunks=[1, 2, 3, 4])
    assert (job.status, job.percent, finished) == ("cancelled", 25, [1])
    runner.retry(job)
    assert (fresh(job).status, finished) == ("done", [1, 2, 3, 4])


def test_a_cancel_that_comes_too_late_does_not_hide_finished_work(declare):
    declare(lambda run: runner.cancel(run.job))
    assert runner.start("probe", {}).status == "done"


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (UserError("Line 3 has no code."), "Line 3 has no code."),
        (OSError(errno.ENOSPC, "No space left on device"), DISK_FULL),
        (KeyError("private detail"), "An unexpected error (KeyError)"),
    ],
)
def test_a_failure_is_shown_on_the_job(declare, error, shown):
    @declare
    def failing(run):
        raise error

    job = runner.start("probe", {})
    assert job.status == "failed"
    assert job.error.startswith(shown)
    assert "private" not in job.error


def test_unique_jobs_wait_as_one_and_never_overlap(seen, held_jobs):
    first = runner.start("probe", {}, unique="key")
    assert runner.start("probe", {}, unique="key") == first
    running = leases.claim(leases.due("default"))
    assert runner.start("probe", {}, unique="key") != first
    assert not runner.work_one("default")
    leases.complete(running, {}, has_finisher=False)
    assert runner.work_one("default")


def test_a_delayed_job_waits_unless_it_is_asked_for_now(seen):
    job = runner.start("probe", {}, unique="key", delay=600)
    assert not runner.work_one("default")
    assert runner.start("probe", {}, unique="key") == job
    assert fresh(job).status == "done"


def test_run_now_reports_progress_and_raises_the_handlers_error(declare, capsys):
    @declare
    def refusing(run):
        run.progress(1, 4, "Reading")
        raise UserError("The file is empty.")

    with pytest.raises(UserError, match="empty"):
        runner.run_now("probe", {})
    assert capsys.readouterr().err == "Reading (25%)\n"
    assert Job.objects.get().status == "failed"


def test_workers_do_not_take_over_from_a_killed_command(declare):
    @declare
    def killed(run):
        Chunk.objects.update(lease_until=timezone.now() - timedelta(minutes=1))
        leases.sweep()

    with pytest.raises(UserError, match="command that ran this job was stopped"):
        runner.run_now("probe", {})
    assert not runner.work_one("default")


@pytest.mark.django_db(transaction=True)
def test_a_job_starts_only_after_its_transaction_commits(seen):
    with transaction.atomic():
        runner.start("probe", {})
        assert seen == []
    assert seen == [None]


@pytest.mark.django_db(transaction=True)
def test_racing_workers_run_each_chunk_and_the_finisher_once(seen, held_jobs):
    runner.finisher("probe")(lambda run: seen.append(40))
    job = runner.start("probe", {}, chunks=list(range(40)))

    def worker():
        while runner.work_one("default"):
            pass
        connection.close()

    workers = [threading.Thread(target=worker) for _ in range(4)]
    for thread in workers:
        thread.start()
    for thread in workers:
        thread.join()
    assert sorted(seen) == list(range(41))
    assert fresh(job).status == "done"


@pytest.mark.django_db(transaction=True)
def test_the_heartbeat_renews_the_lease_of_a_silent_handler(declare, settings, monkeypatch):
    settings.LEVERET_LEASE_SECONDS = 0.04
    renewals, beaten, renew = [], threading.Event(), leases.renew
    monkeypatch.setattr(leases, "renew", lambda chunk: (renewals.append(renew(chunk)), beaten.set()))
    declare(lambda run: {"beaten": beaten.wait(30)})
    assert runner.start("probe", {}).result == {"beaten": True}
    assert renewals[0] is True
