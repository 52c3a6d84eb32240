"""A project of many lists: its overview and queue, and ranking them all again while people approve."""

import random
import statistics
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from benchmarks.speed import homes, timing

if TYPE_CHECKING:
    from mapper.accounts.models import User

LISTS, CODES, APPROVED = 20, 100, 75
# Counted in processor time, so that a busy machine does not change how many approvals there are.
SECONDS_BETWEEN_APPROVALS = 0.5
REQUESTS = 15


def measure(postgres: bool) -> dict[str, float]:
    def run(lists: int) -> dict[str, float]:
        with homes.fresh(postgres) as variables:
            return timing.call(variables, f"{__name__}.work", lists)

    return timing.growth(run, LISTS)


def work(lists: int) -> dict[str, float]:
    user = _build(lists)
    return _pages(user) | timing.spent("rank_again", lambda: _rank_again_while_approving(user))


def _build(lists: int) -> "User":
    from mapper.accounts.models import User
    from mapper.codelists.models import CodeList, Project, Role
    from mapper.codelists.rows import CodeRow
    from mapper.jobs.models import Job
    from mapper.ranking.models import Candidates
    from mapper.vocabulary import lookup, sample
    from review.decisions import services
    from review.decisions.answers import Answer
    from review.decisions.builders import Recorded
    from review.decisions.targets import TargetSpec
    from review.imports import staging
    from review.learning import rank_jobs
    from review.models import Batch, Status

    chance, user = random.Random(0), User.objects.create_user("reviewer1")
    Project.default().memberships.create(user=user, role=Role.REVIEWER)
    concepts = [c for c in lookup.by_keys(row.id for row in sample.rows().values()).values() if c.is_target]
    for number in range(lists):
        code_list, meant = staging.get_or_create_list(f"List {number}"), chance.choices(concepts, k=CODES)
        rows = [
            CodeRow(f"C{n}", f"{concept.name} {chance.randrange(10**4)}", frequency=chance.randrange(10**6) // (n + 1))
            for n, concept in enumerate(meant)
        ]
        ids = staging.codes_add(code_list, rows)
        Candidates.objects.bulk_create(Candidates(code_id=pk) for pk in ids[APPROVED:])
        answers = (Answer(Status.APPROVED, (TargetSpec.of(concept),)) for concept in meant[:APPROVED])
        batch = Batch.objects.create(code_list=code_list, kind=Batch.Kind.IMPORT)
        services.record_many(
            batch=batch, rows=[Recorded(*pair, "reviewer2") for pair in zip(ids, answers, strict=False)]
        )
    CodeList.objects.update(auto_accept=False)  # It would answer the codes that are to be ranked.
    rank_jobs.rank_list_now(code_list, ids[-1:])  # Prepares the vocabulary and loads the ranker.
    Job.objects.all().delete()
    return user


def _pages(user: "User") -> dict[str, float]:
    from django.test import Client
    from django.urls import reverse

    from mapper.codelists.models import Project

    client, project = Client(headers={"Host": "localhost"}), Project.default()
    client.force_login(user)

    def median_ms(request: Callable[[str], object], page: str) -> float:
        spent = []
        for _ in range(REQUESTS):
            start, reply = time.process_time(), request(reverse(page, args=[project.pk]))
            spent.append(1000 * (time.process_time() - start))
            assert getattr(reply, "status_code", None) == 200, reply
        return statistics.median(spent)

    return {
        "overview_cpu_ms": median_ms(client.get, "project"),
        "next_code_cpu_ms": median_ms(client.post, "project-review-next"),
    }


def _rank_again_while_approving(user: "User") -> None:
    """This process is the worker, and between its chunks it is also the reviewer."""
    from mapper.codelists.models import CodeList
    from mapper.jobs import runner
    from mapper.jobs.models import ACTIVE, Job, JobStatus
    from mapper.vocabulary import sample
    from review.decisions import services
    from review.decisions.answers import Answer
    from review.decisions.selectors import states_of
    from review.decisions.targets import targets_for
    from review.learning import rank_jobs
    from review.models import Status

    chance, lists = random.Random(0), list(CodeList.objects.all())
    answer, due = Answer(Status.APPROVED, targets_for([(sample.key("Asthma"), "MAPS_TO")])), time.process_time()
    rank_jobs.rank_all_again([code_list.pk for code_list in lists])
    while Job.objects.filter(kind="rerank", status__in=ACTIVE).exists():
        if time.process_time() >= due:
            state = states_of(chance.choice(lists)).filter(status=Status.NOT_REVIEWED)[0]
            services.decide(state=state, user=user, answer=answer, version=state.version)
            due = time.process_time() + SECONDS_BETWEEN_APPROVALS
        runner.work_one("rank")
    assert not Job.objects.filter(status=JobStatus.FAILED).exists()
