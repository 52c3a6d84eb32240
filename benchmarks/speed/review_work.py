"""The work that `benchmarks.speed.review` times. It runs in a process with Django set up on an empty database."""

import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client
from django.urls import reverse

from benchmarks import services
from mapper import bulk
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Membership, Role
from mapper.codelists.rows import CodeRow
from mapper.jobs.models import Job
from mapper.ranking.models import Candidates
from mapper.vocabulary import lookup, sample
from ml.types import MAPS_TO
from review import decisions, filters, intake, pipeline, progress
from review.answers import Answer, TargetSpec
from review.api import tokens
from review.models import Batch, Status

DECIDED_SHARE = 0.3
FILTERS: dict[str, dict[str, str]] = {
    "filter_none": {},
    "filter_status": {"status": "not_reviewed"},
    "filter_conflict": {"conflict": "true"},
    "filter_confidence": {"confidence_min": "0.8"},
    "filter_assignee": {"assignee": "me"},
    "filter_text": {"q": "serum"},
    "filter_column": {"column": "ward", "value": "ward 3"},
    "sort_confidence": {"sort": "-confidence"},
    "sort_name": {"sort": "name"},
    # These pass over the whole list.
    "scan_rare_text": {"q": "c0000777"},
    "scan_rare_column": {"column": "ward", "value": "nowhere"},
    "scan_sort_column": {"sort": "column:ward"},
}


def build(size: int) -> tuple[CodeList, User]:
    """A ranked list with Zipf frequencies, of which the most frequent part is decided and the rest shared out."""
    call_command("migrate", verbosity=0)
    sample.load_sample()
    chance = random.Random(0)
    concepts = [c for c in lookup.by_keys(row.id for row in sample.rows().values()).values() if c.is_target]
    code_list = intake.get_or_create_list("Speed")
    CodeList.objects.update(auto_accept=False)  # It would answer the codes that are timed.
    people = [User.objects.create_user(f"reviewer{n}") for n in (1, 2, 3)]
    for person in people:
        Membership.objects.create(code_list=code_list, user=person, role=Role.ADMIN)
    rows = [
        CodeRow(
            f"C{n:07}", f"{chance.choice(concepts).name} {n // 2}", "blood", "mg/dL", extra={"ward": f"Ward {n % 5}"}
        )
        for n in range(size)
    ]
    for rank, row in enumerate(chance.sample(rows, size), 1):
        row.frequency = 10_000_000 // rank
    ids = intake.codes_add(code_list, rows)
    code_list.refresh_from_db()

    rankings = [[concept.key for concept in chance.sample(concepts, 100)] for _ in range(50)]
    lists = [[[key, round(1 / rank, 3), round(0.5 / rank, 3)] for rank, key in enumerate(keys, 1)] for keys in rankings]
    for chunk in bulk.batches(ids):
        made = [
            {
                "code_id": pk,
                "ranked": (ranked := chance.choice(lists)),
                "mapping": [[ranked[0][0], MAPS_TO]],
                "confidence": chance.random(),
                "conflicts": ["unit"] if chance.random() < 0.1 else [],
            }
            for pk in chunk
        ]
        with transaction.atomic():
            bulk.insert(Candidates, made).execute()
    decisions.states_sync(ids)

    states = decisions.states_of(code_list)
    frequent = states.order_by("-frequency").values_list("pk", flat=True)[: int(size * DECIDED_SHARE)]
    given = [Answer(Status.APPROVED, (TargetSpec.of(concept),)) for concept in concepts]
    batch = Batch.objects.create(code_list=code_list, kind=Batch.Kind.IMPORT)
    decisions.record_many(
        batch=batch, rows=[decisions.Recorded(pk, chance.choice(given), "reviewer2") for pk in frequent]
    )
    decisions.share_out(code_list=code_list, states=states, reviewers=people, user=people[0])
    progress.of_list(code_list)
    if connection.vendor == "postgresql":  # What autovacuum does within a minute.
        connection.cursor().execute("VACUUM ANALYZE")
    return code_list, people[0]


def requests(code_list: CodeList, user: User, client: Client) -> dict[str, Callable[[], Any]]:
    def url(name: str, *arguments: int, **query: str) -> str:
        return reverse(name, args=[code_list.pk, *arguments], query=query)

    def ok(response: Any) -> Any:
        assert response.status_code == 200, response.content[:500]
        return response

    def getter(path: str, **headers: str) -> Callable[[], Any]:
        return lambda: ok(client.get(path, headers=headers))

    view = filters.view_of(code_list, user, {"status": ["not_reviewed"], "assignee": "me"})
    waiting = iter(view.page(size=1000).rows)
    approval = {"status": Status.APPROVED, "target": f"{sample.key('Asthma')}:{MAPS_TO}", "version": 0}

    def approve_and_next() -> None:
        ok(client.post(url("workbench-decide", next(waiting).pk), approval))
        ok(client.post(url("workbench-next")))

    bearer = f"Bearer {tokens.token_issue(user=user, name='speed', read_only=True)}"
    far = filters.view_of(code_list, user).page(size=int(progress.of_list(code_list).codes * 0.8)).next
    return {
        "approve_and_next": approve_and_next,
        "queue": lambda: ok(client.post(url("workbench-next"))),
        "queue_by_confidence": lambda: ok(client.post(url("workbench-next", sort="-confidence"))),
        **{name: getter(url("codes", **query)) for name, query in FILTERS.items()},
        "far_page": getter(url("codes", cursor=far)),
        "dashboard": getter(url("dashboard")),
        "api_list": getter(url("api-codes"), Authorization=bearer),
        "api_far_page": getter(url("api-codes", cursor=far), Authorization=bearer),
    }


def timed(work: Callable[[], Any]) -> tuple[float, float]:
    """Wall and processor seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def time_requests(name: str, work: Callable[[], Any], repeats: int) -> dict[str, float]:
    work()
    walls, cpus = zip(*(timed(work) for _ in range(repeats)), strict=True)
    return {
        f"{name}_p50_ms": 1000 * statistics.median(walls),
        f"{name}_p95_ms": 1000 * statistics.quantiles(walls, n=20)[-1],
        f"{name}_cpu_p50_ms": 1000 * statistics.median(cpus),
    }


def time_bulk(code_list: CodeList, user: User, rows: int) -> dict[str, float]:
    states = decisions.states_of(code_list)
    last = states.order_by("pk").values_list("pk", flat=True)[rows - 1]
    given = Answer(Status.APPROVED, (TargetSpec(concept_id=sample.key("Sepsis")),))
    chosen = states.filter(pk__lte=last)
    works: dict[str, Callable[[], Any]] = {
        "bulk": lambda: decisions.decide_many(code_list=code_list, states=chosen, user=user, answer=given),
        "undo": lambda: decisions.batch_undo(batch=code_list.batches.latest("pk"), user=user),
    }
    rounds = [{name: timed(work) for name, work in works.items()} for _ in range(3)]
    return {
        f"{name}_{rows}_{unit}": statistics.median(times[name][at] for times in rounds)
        for name in works
        for at, unit in enumerate(("seconds", "cpu_seconds"))
    }


def rank_for_ever() -> None:
    code_list = CodeList.objects.get()
    ids = list(code_list.codes().values_list("pk", flat=True))
    while True:
        pipeline.rank_list_now(code_list, ids)


@contextmanager
def ranking() -> Iterator[None]:
    """Another process is ranking the list, and has stored its first chunk."""
    script = f"import django; django.setup(); from {__name__} import rank_for_ever; rank_for_ever()"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.DEVNULL) as ranker:
        try:
            services.wait_for("ranking", Job.objects.filter(kind="rank", done__gt=0).exists)
            yield
        finally:
            ranker.kill()


def run(size: int, repeats: int) -> None:
    """Prints the figures, a session cookie and some paths, as JSON."""
    code_list, user = build(size)
    client = Client(SERVER_NAME="localhost")
    client.force_login(user)
    figures: dict[str, float] = {}
    works = requests(code_list, user, client)
    for name, work in works.items():
        figures |= time_requests(name, work, max(repeats // 4, 2) if name.startswith("scan") else repeats)
    with ranking():
        for name in ("approve_and_next", "filter_status", "dashboard", "api_list"):
            figures |= time_requests(f"{name}_during_ranking", works[name], repeats)
    for rows in (size // 100, size // 10):
        figures |= time_bulk(code_list, user, rows)
    cookie = f"{settings.SESSION_COOKIE_NAME}={client.cookies[settings.SESSION_COOKIE_NAME].value}"
    paths = [reverse(name, args=[code_list.pk]) for name in ("workbench", "codes", "dashboard", "api-codes")]
    print(json.dumps([figures, cookie, [*paths, reverse("api-concepts", query={"q": "glucose"})]]))
