"""Reviewers who work through the review screen's own requests, and remember what was acknowledged."""

import random
import re
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import requests
from django.urls import reverse

from benchmarks.faults.site import Browser, Site
from benchmarks.services import wait_for
from benchmarks.speed.timing import p95
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Membership, Role
from mapper.vocabulary import sample
from review.models import CodeState, Decision, Status

THINK_SECONDS = 0.5


class Crowd:
    def __init__(self, site: Site, code_list: CodeList, size: int) -> None:
        self.code_list, self.prefix = code_list, uuid.uuid4().hex[:8]
        self.browsers = []
        for number in range(1, size + 1):
            user = User.objects.get_or_create(username=f"reviewer{number}")[0]
            Membership.objects.get_or_create(code_list=code_list, user=user, defaults={"role": Role.REVIEWER})
            self.browsers.append(Browser(site, user))
        # (request id, code id, status)
        self.acknowledged: list[tuple[str, int, str]] = []
        # The status of each refusal, and 0 for each lost connection.
        self.troubles: list[int] = []
        self.save_seconds: list[float] = []
        self._over = threading.Event()

    @contextmanager
    def working(self, *, expected: tuple[int, ...] = ()) -> Iterator[None]:
        """On leaving, the stored decisions must equal the acknowledged ones, with no trouble but the `expected`."""
        with ThreadPoolExecutor(len(self.browsers)) as pool:
            self._reviewers = [pool.submit(self._review, browser) for browser in self.browsers]
            try:
                self.wait_for_saves(len(self.browsers))
                yield
            finally:
                self._over.set()
        for reviewer in self._reviewers:
            reviewer.result()
        mine = Decision.objects.filter(request_id__startswith=self.prefix)
        stored = sorted(mine.values_list("request_id", "code_id", "status"))
        assert stored == sorted(self.acknowledged), f"{len(stored)} stored, {len(self.acknowledged)} acknowledged"
        assert CodeState.objects.filter(decision__in=mine).count() == len(stored), "A decision is not in force"
        # 409 tells a reviewer that a colleague was first.
        assert set(self.troubles) <= {409, *expected}, f"Reviewers met errors: {Counter(self.troubles)}"

    def wait_for_saves(self, more: int) -> None:
        goal = len(self.acknowledged) + more
        wait_for("saves", lambda: len(self.acknowledged) >= goal or all(job.done() for job in self._reviewers))

    def summary(self) -> str:
        slow = p95(self.save_seconds)
        return (
            f"{len(self.browsers)} reviewers, {len(self.acknowledged):,} decisions acknowledged and stored once, "
            f"95% of saves within {slow * 1000:,.0f} ms, troubles {dict(Counter(self.troubles))}"
        )

    def _review(self, browser: Browser) -> None:
        chance = random.Random(self.browsers.index(browser))
        while not self._over.wait(chance.uniform(0, 2 * THINK_SECONDS)):
            screen = self._post(browser, reverse("workbench-next", args=[self.code_list.pk]), {})
            shown = screen and re.search(r'data-id="(\d+)" data-version="(\d+)"', screen["code"])
            if not screen or not shown:
                return
            first = re.search(r'data-key="(\d+)"', screen["options"])
            status = chance.choice([Status.APPROVED, Status.APPROVED, Status.NO_MATCH]).value
            form = {
                "status": status,
                "target": f"{first[1] if first else sample.key('Asthma')}:MAPS_TO",
                "version": shown[2],
                "request_id": self.prefix + uuid.uuid4().hex,
            }
            started = time.monotonic()
            if self._post(browser, reverse("workbench-decide", args=[self.code_list.pk, shown[1]]), form):
                self.save_seconds.append(time.monotonic() - started)
                self.acknowledged.append((form["request_id"], int(shown[1]), status))

    def _post(self, browser: Browser, path: str, form: dict[str, str]) -> dict[str, Any] | None:
        """A request that got no answer is sent again as it was. One that was refused is not."""
        for _ in range(600):
            try:
                response = browser.send("POST", path, data=form)
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                self.troubles.append(0)
                time.sleep(0.5)
                continue
            if response.status_code == 200:
                return response.json()
            self.troubles.append(response.status_code)
            if form:
                return None
            time.sleep(0.5)
        raise TimeoutError(f"{path} never answered")
