"""Each scenario causes one fault, asserts what must hold, and returns a line about what it saw."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

from django.conf import settings
from django.urls import reverse

from benchmarks.faults.crowd import Crowd
from benchmarks.faults.work import Admin, check_ranked, ended, finished, under_way
from benchmarks.services import wait_for
from mapper import celery
from mapper.codelists.models import CodeList
from mapper.errors import DISK_FULL
from mapper.jobs.models import ACTIVE, Job, JobStatus
from mapper.ranking.models import ModelVersion
from mapper.vocabulary import releases
from review.models import Decision

CODES, LARGE_LIST, CONCEPTS, MAPPINGS = 1300, 30_000, 100_000, 300


def _review_list(admin: Admin, size: int = CODES, *, trains: bool = False) -> CodeList:
    """Returns when review can begin."""
    code_list = admin.new_list(trains=trains)
    job = admin.start_ranking(code_list, size)
    wait_for("the first codes", Job.objects.filter(pk=job.pk).exclude(status__in=ACTIVE, done=0).exists)
    return code_list


def _manage(*arguments: object) -> None:
    command = [sys.executable, str(settings.BASE_DIR / "manage.py"), *map(str, arguments)]
    subprocess.run(command, check=True)


def main_job(admin: Admin) -> str:
    if admin.site.redis:
        _manage("check", "--deploy", "--fail-level=WARNING")
    code_list = admin.new_list()
    job = admin.start_ranking(code_list, CODES)
    if admin.site.redis:
        wait_for("two workers on one list", lambda: job.chunks.exclude(holder="").count() == 2, every=0.02)
    finished(job)
    check_ranked(code_list, CODES)
    with (crowd := Crowd(admin.site, code_list, 2)).working():
        _manage("backup", admin.site.scratch / "backup.zip")
    exported = admin.call("GET", reverse("api-export", args=[code_list.pk, "usagi"])).text
    assert exported.count(",APPROVED,") == len(crowd.acknowledged)
    return f"{CODES:,} codes ranked, {len(crowd.acknowledged)} reviewed during a backup and exported"


def kill_ranking(admin: Admin) -> str:
    code_list = admin.new_list(auto_accept=True)
    admin.kill_workers_of(job := admin.start_ranking(code_list, CODES))
    finished(job)
    check_ranked(code_list, CODES)
    return "the lost chunk ran again, and every code is ranked"


def stop_worker(admin: Admin) -> str:
    code_list = admin.new_list()
    under_way(job := admin.start_ranking(code_list, CODES))
    admin.site.kill("worker rank", signal.SIGTERM)
    finished(job)
    check_ranked(code_list, CODES)
    return "the job went on after SIGTERM"


def kill_importing(admin: Admin) -> str:
    code_list = admin.new_list()
    admin.kill_workers_of(job := admin.upload(code_list, LARGE_LIST // 3, mapped=True))
    finished(job)
    code_list.refresh_from_db()
    stored = Decision.objects.filter(code__code_list=code_list).count()
    assert code_list.codes().count() == stored == LARGE_LIST // 3, f"{stored} decisions"
    return f"{stored:,} mappings are stored once"


def kill_training(admin: Admin) -> str:
    code_list, versions = admin.new_list(trains=True), ModelVersion.objects.count()
    finished(admin.upload(code_list, MAPPINGS, mapped=True))
    admin.call("POST", reverse("learning-train"))
    admin.kill_workers_of(job := Job.objects.filter(kind="train", user__isnull=False).latest("pk"))
    under_way(job)
    # The train worker is frozen in mid-training, so nothing below can pass by waiting for it.
    with admin.site.frozen("worker train"):
        finished(admin.start_ranking(other := admin.new_list(), 50))
        admin.call("POST", reverse("list-export", args=[other.pk]), data={"format": "usagi"})
        finished(other.jobs.get(kind="export"))
    finished(job)
    assert ModelVersion.objects.count() > versions
    assert ModelVersion.objects.get(active=True).folder.exists()
    return "training ran again and its model is live; an upload, ranking and an export did not wait for it"


def kill_loading(admin: Admin) -> str:
    live = releases.require().name
    admin.kill_workers_of(job := admin.start_loading(CONCEPTS))
    admin.check_search()
    finished(job)
    staged = releases.staged()
    assert releases.require().name == live
    assert staged and staged.counts["concepts"] > CONCEPTS
    admin.call("POST", reverse("vocabulary-discard"), data={"release": staged.name})
    return "the old release kept serving, and the load finished"


def kill_web(admin: Admin) -> str:
    with (crowd := Crowd(admin.site, _review_list(admin), 10)).working(expected=(0,)):
        for _ in range(3):
            admin.site.kill("web")
            crowd.wait_for_saves(30)
    assert 0 in crowd.troubles
    return f"killed three times; {crowd.summary()}"


def restart_redis(admin: Admin) -> str:
    assert admin.site.redis
    under_way(running := admin.start_ranking(first := admin.new_list(), CODES))
    admin.site.redis.kill()
    queued = admin.upload(second := admin.new_list(), 50)
    with (crowd := Crowd(admin.site, first, 5)).working():
        crowd.wait_for_saves(20)
    admin.site.redis.start()
    finished(queued)
    finished(running)
    finished(second.jobs.filter(kind="rank").earliest("pk"))
    check_ranked(second, 50)
    return f"a running job and one queued meanwhile both finished; {crowd.summary()}"


def deliver_twice(admin: Admin) -> str:
    job = admin.upload(code_list := admin.new_list(), MAPPINGS, mapped=True)
    for queue in ("default", "rank") * 5:
        celery.wake(queue)
    finished(job)
    celery.wake("default")
    finished(admin.upload(admin.new_list(), 5))  # Behind the repeats in the queue.
    assert Decision.objects.filter(code__code_list=code_list).count() == MAPPINGS
    assert code_list.batches.count() == 1
    return "eleven extra deliveries; the import is stored once"


def full_disk(admin: Admin) -> str:
    """LEVERET_HOME is a small file system of its own here."""
    assert os.path.ismount(settings.LEVERET_HOME)
    live, ballast = releases.require().name, settings.LEVERET_HOME / "ballast"
    with (crowd := Crowd(admin.site, _review_list(admin), 5)).working(expected=(507,)):
        under_way(job := admin.start_loading(CONCEPTS))
        try:
            deadline = time.monotonic() + 3 * settings.LEVERET_LEASE_SECONDS
            while time.monotonic() < deadline:  # Whatever a failing job frees is taken too.
                with suppress(OSError), ballast.open("ab", buffering=0) as file:
                    file.write(bytes(shutil.disk_usage(ballast.parent).free))
                time.sleep(0.05)
            admin.check_search()
            _manage("backup", admin.site.scratch / "backup.zip")
        finally:
            ballast.unlink()
        crowd.wait_for_saves(20)
    failed = ended(job).status == JobStatus.FAILED
    for stopped in Job.objects.filter(status=JobStatus.FAILED):
        assert stopped.error == DISK_FULL, f"{stopped}: {stopped.error}"
        admin.retry(stopped)
        if stopped.kind != "learn":  # Its row is deleted once it is done.
            finished(stopped)
    finished(job)
    assert releases.require().name == live
    outcome = "failed with the reason and passed on retry" if failed else "went on when there was room"
    return f"the load {outcome}; {crowd.summary()}"


def many_reviewers(admin: Admin) -> str:
    code_list, large = _review_list(admin, 4000, trains=True), admin.new_list()
    with (crowd := Crowd(admin.site, code_list, 50 if admin.site.redis else 10)).working():
        under_way(admin.start_ranking(large, LARGE_LIST), done=3)
        finished(admin.upload(admin.new_list(), LARGE_LIST // 3, mapped=True))
    assert not crowd.troubles, "Two reviewers were given one code"
    return f"{crowd.summary()}, while {LARGE_LIST:,} codes and then mappings were imported and ranking ran"
