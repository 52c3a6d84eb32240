"""Made-up files, and the admin who sends them."""

import csv
import io
import itertools
import random
import shutil
from dataclasses import replace

from django.db.models import Max
from django.urls import reverse

from benchmarks.faults.site import Browser, Site
from benchmarks.services import wait_for
from mapper.accounts import people
from mapper.codelists.models import CodeList
from mapper.jobs.models import ACTIVE, Chunk, Job, JobStatus
from mapper.ranking.models import Candidates
from mapper.vocabulary import inbox, sample
from review.imports import staging


def codes_file(size: int, *, mapped: bool = False) -> dict[str, tuple[str, str]]:
    """Garbled names of the sample's concepts."""
    chance, out = random.Random(size), io.StringIO()
    concepts = [row for row in sample.rows().values() if row.standard == "S"]
    writer = csv.writer(out)
    writer.writerow(["source_code", "source_name", "frequency", *["target_concept_id"] * mapped])
    for number in range(size):
        concept = chance.choice(concepts)
        name = " ".join(word[: chance.randint(3, 12)] for word in concept.name.split())
        writer.writerow([f"C{number}", f"{name} {number}", size - number, *[concept.id] * mapped])
    return {"file": ("codes.csv", out.getvalue())}


class Admin(Browser):
    def __init__(self, site: Site) -> None:
        super().__init__(site, people.first_admin())
        self.site = site
        self._numbers = itertools.count(1)

    def new_list(self, *, trains: bool = False, auto_accept: bool = False) -> CodeList:
        code_list = staging.get_or_create_list(f"List {next(self._numbers)}")
        CodeList.objects.filter(pk=code_list.pk).update(trains=trains, auto_accept=auto_accept)
        return code_list

    def upload(self, code_list: CodeList, size: int, *, mapped: bool = False) -> Job:
        path = reverse("api-imports" if mapped else "api-uploads", args=[code_list.pk])
        return Job.objects.get(pk=self.call("POST", path, files=codes_file(size, mapped=mapped)).json()["id"])

    def start_ranking(self, code_list: CodeList, size: int) -> Job:
        finished(self.upload(code_list, size))
        return code_list.jobs.filter(kind="rank").earliest("pk")

    def start_loading(self, size: int) -> Job:
        """A release of the sample and `size` more concepts."""
        rows, number = sample.rows(), next(self._numbers)
        for extra, row in zip(range(size), itertools.cycle(list(rows.values()))):
            name = f"{row.name} variant {extra}"
            rows[name] = replace(row, id=sample.FIRST_ID + 10_000 + extra, name=name, code=f"X{extra}", links=[])
        folder = sample.write_athena(self.site.scratch / "athena", rows, f"{sample.LABEL} {number}")
        shutil.make_archive(str(inbox.folder() / f"athena{number}"), "zip", folder)
        self.call("POST", reverse("vocabulary"), data={"inbox": f"athena{number}.zip"})
        return Job.objects.filter(kind="load_vocabulary").latest("pk")

    def check_search(self) -> None:
        assert "Asthma" in self.call("GET", reverse("api-concepts"), params={"q": "asthma"}).text

    def kill_workers_of(self, job: Job) -> None:
        """Returns when the sweeper has freed a chunk, which proves that the kill hit the job."""
        under_way(job)
        losses = job.chunks.aggregate(most=Max("losses"))["most"]
        self.site.kill(f"worker {job.queue}")
        self.check_search()
        wait_for(f"the sweeper to free {job}", job.chunks.filter(losses__gt=losses).exists, 120, every=0.05)

    def retry(self, job: Job) -> None:
        self.call("POST", reverse("job-retry", args=[job.pk]))


def ended(job: Job) -> Job:
    return wait_for(f"{job} to end", Job.objects.filter(pk=job.pk).exclude(status__in=ACTIVE).first, 900)


def finished(job: Job) -> Job:
    job = ended(job)
    assert job.status == JobStatus.DONE, f"{job} is {job.status}: {job.error}"
    return job


def under_way(job: Job, *, done: int = 1) -> None:
    """Wait until the job has made some progress and a worker holds one of its chunks."""
    held = Chunk.objects.filter(job=job, job__done__gte=done).exclude(holder="")
    over = Job.objects.filter(pk=job.pk).exclude(status__in=ACTIVE)
    wait_for(f"{job} to get going", lambda: held.exists() or over.exists(), every=0.02)
    assert not over.exists(), f"{job} ended before the fault: {over.get().error}"


def check_ranked(code_list: CodeList, size: int) -> None:
    ranked = Candidates.objects.filter(code__code_list=code_list).count()
    code_list.refresh_from_db()
    assert code_list.codes().count() == ranked == size, f"{code_list.codes().count()} codes, {ranked} ranked of {size}"
