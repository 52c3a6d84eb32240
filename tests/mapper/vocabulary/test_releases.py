import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mapper.errors import UserError
from mapper.vocabulary import entries, loading, lookup, releases
from mapper.vocabulary.sample import key
from mapper.vocabulary.search.service import search
from tests.mapper.vocabulary.helpers import athena

KILLED_LOAD = """
import os, sys, django
django.setup()
from mapper.vocabulary import loading
loading.load(sys.argv[1:], lambda done, total, message: "search index" in message and os._exit(9))
"""


def asthma():
    return lookup.by_keys([key("Asthma")])[key("Asthma")].name


@pytest.fixture
def old(tmp_path):
    return loading.load([athena(tmp_path / "old")])


@pytest.fixture
def newer(tmp_path, rows):
    rows["Asthma"].name = "Wheezing disease"
    return athena(tmp_path / "new", rows, "v5.0 30-AUG-25")


def test_the_old_release_serves_throughout_a_load_and_other_threads_see_the_switch(old, newer):
    with ThreadPoolExecutor(1) as other:
        during = set()
        loading.load([newer], lambda *_: during.add(other.submit(asthma).result()))
        assert during == {"Asthma"}
        assert other.submit(asthma).result() == "Wheezing disease"
    assert search("wheez")[0].concept.key == key("Asthma")


def test_a_killed_load_leaves_the_old_release_and_the_next_load_clears_up(old, newer, settings):
    environment = os.environ | {"LEVERET_HOME": str(settings.LEVERET_HOME), "DJANGO_SETTINGS_MODULE": "mapper.settings"}
    killed = subprocess.run([sys.executable, "-c", KILLED_LOAD, newer], env=environment, cwd=settings.BASE_DIR)
    assert killed.returncode == 9
    assert len(list(old.folder.parent.iterdir())) == 2
    assert search("asthma")[0].concept.name == "Asthma"
    new = loading.load([newer])
    assert set(old.folder.parent.iterdir()) == {old.folder, new.folder}


def test_two_loads_never_run_together(old, newer):
    with releases.writing(), pytest.raises(UserError, match="Another vocabulary is being loaded"):
        loading.load([newer])


def test_readers_that_began_on_a_release_finish_on_it(old, newer):
    stream = entries.stream(next(part for part in entries.partitions() if part.domain == "Condition"))
    next(stream)
    loading.load([newer])
    assert "Asthma" in {entry.name for entry in stream}
    with releases.pinned(old):
        assert asthma() == "Asthma"
    assert asthma() == "Wheezing disease"


def test_an_old_release_is_deleted_after_its_grace_but_the_previous_one_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(releases, "GRACE_SECONDS", 0)
    loaded = [loading.load([athena(tmp_path / version, version=version)]) for version in ("v1", "v2", "v3")]
    assert [release.folder.exists() for release in loaded] == [False, True, True]


def test_a_staged_release_waits_for_the_switch_that_names_it(old, newer):
    staged = loading.stage([newer])
    assert asthma() == "Asthma"
    loading.discard(staged.name)
    assert not staged.folder.exists()
    with pytest.raises(UserError, match="no longer waiting"):
        loading.switch(staged.name)
    loading.switch(loading.stage([newer]).name)
    assert (asthma(), releases.staged()) == ("Wheezing disease", None)
    with pytest.raises(UserError, match="already in use"):
        loading.discard(releases.live().name)
    loading.stage([newer])
    assert releases.staged() is None


def test_a_home_can_be_moved_anywhere(old, tmp_path, settings):
    hidden = shutil.ignore_patterns(".*", "lock")
    settings.LEVERET_HOME = shutil.copytree(settings.LEVERET_HOME, tmp_path / "50% ä? #1", ignore=hidden)
    shutil.rmtree(old.folder)
    assert search("asthma")[0].concept.name == "Asthma"
