"""`rank/` through its real process, which the other tests replace with a plain call."""

import os
from multiprocessing import active_children
from urllib.parse import urlsplit

import pytest
from django.db import connection

from mapper.ranking_process import RankingProcess


@pytest.fixture
def real_process(transactional_db, leveret_home, monkeypatch):
    """The process reads its settings from the environment, so that is pointed at this test's data."""
    server = os.environ["DATABASE_URL"] or "sqlite://"
    monkeypatch.setenv(
        "DATABASE_URL", f"{server.removesuffix(urlsplit(server).path)}/{connection.settings_dict['NAME']}"
    )
    monkeypatch.setenv("LEVERET_HOME", str(leveret_home))
    monkeypatch.setattr("review.api.concepts.RANKING", RankingProcess())
    others = set(active_children())

    def kill():
        (process,) = set(active_children()) - others
        process.kill()
        process.join()

    yield kill
    kill()


def test_it_prepares_a_new_vocabulary_by_itself_and_outlives_a_kill(real_process, api, viewer):
    program = api(viewer, read_only=True)

    def best(name):
        (ranked,) = program.post("/api/v1/rank/", {"terms": [{"name": name}], "top": 3}).json()
        return ranked["term"]["name"], ranked["candidates"][0]["concept"]["name"]

    assert best("asthma") == ("asthma", "Asthma")
    real_process()
    assert best("migrane") == ("migrane", "Migraine")
