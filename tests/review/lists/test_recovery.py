"""Decisions come back when their targets do, and the page says beforehand which."""

import pytest
from django.core.management import call_command
from django.urls import reverse

from mapper.codelists.models import CodeList
from mapper.errors import UserError
from mapper.vocabulary import loading, releases, sample
from mapper.vocabulary.sample import key
from review.batches import undoing
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.selectors import states_of
from review.imports.staging import load_sample_list
from review.models import Status
from tests.mapper.vocabulary.helpers import athena
from tests.review.lists.test_upgrade import approve, etl_targets, now  # noqa: F401


@pytest.fixture
def load_without(rows, tmp_path_factory):
    def load(*names):
        kept = {name: row for name, row in rows.items() if name not in names}
        return loading.load([sample.write_athena(tmp_path_factory.mktemp("athena"), kept)])

    return load


def check_targets(client, release):
    return client.get(reverse("vocabulary-upgrade"), {"release": release.name}).text


def test_going_back_is_previewed_in_both_directions(approve, load_without, site_admin, client, reviewer):  # noqa: F811
    returning = [approve("Asthma"), approve("Asthma")]
    old = load_without("Migraine")
    load_without("Asthma")
    leaving = approve("Migraine")
    client.force_login(site_admin)
    assert f"?release={old.name}" in client.get(reverse("vocabulary")).text
    page = check_targets(client, old)
    assert "1 code will go back to review" in page
    assert "2 codes will get their decision back" in page
    assert "No decision is affected" not in page

    assert client.post(reverse("vocabulary-discard"), {"release": old.name}).status_code == 400
    client.post(reverse("vocabulary-switch"), {"release": old.name})
    assert releases.live().name == old.name
    assert [now(state)[0] for state in (*returning, leaving)] == [Status.APPROVED] * 2 + [Status.INVALID_TARGET]
    assert returning[0].decision.author == reviewer
    assert "1 code will get its decision back" in check_targets(client, loading.way_back())


def test_real_work_cannot_go_back_to_the_sample(vocabulary, tmp_path):
    loading.load([athena(tmp_path)])
    with pytest.raises(UserError):
        loading.switch(vocabulary.name)


def test_an_approval_that_an_undo_found_invalid_comes_back(approve, load_without, reviewer):  # noqa: F811
    state = approve("Asthma")
    services.decide(state=state, user=reviewer, answer=Answer(Status.NO_MATCH), version=state.version)
    load_without("Asthma")
    services.undo(state=state, user=reviewer)
    assert now(state) == (Status.INVALID_TARGET, False)
    load_without()
    assert (now(state), state.decision.author_name) == ((Status.APPROVED, True), "reviewer1")


def test_a_list_that_came_before_the_first_vocabulary_is_ranked(db, held_jobs):
    code_list = load_sample_list()
    sample.load_sample()
    chunks = code_list.jobs.get(kind="rank").chunks.values_list("payload", flat=True)
    assert sum(map(len, chunks)) == states_of(code_list).count()


@pytest.fixture
def imported_early(load_without, site_admin, client, tmp_path, held_jobs):
    load_without("Asthma", "Sepsis")
    (path := tmp_path / "early.csv").write_text(
        "source_code,source_name,target_concept_id,mapping_status,reviewer\n"
        f"W1,Wheeze,{key('Asthma')},approved,nurse1\n"
        f"W2,Tight chest,{key('Asthma')},invalid_target,nurse1\n"
        f"S1,Septic,{key('Sepsis')},approved,nurse1\n"
    )
    call_command("import_mappings", path, "--list", "Early")
    client.force_login(site_admin)
    return CodeList.objects.get(name="Early")


def test_the_import_can_still_be_undone_whole(imported_early, load_without, site_admin):
    load_without()
    batch = imported_early.batches.get(kind="import")
    assert batch.size == 3
    undoing.take_back(batch=batch, user=site_admin)
    assert etl_targets(imported_early) == []
    assert not states_of(imported_early).filter(status__in=(Status.APPROVED, Status.INVALID_TARGET)).exists()
