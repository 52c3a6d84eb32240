"""Exports while other connections write. These tests commit, so that each thread sees what it would in use."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

from mapper.codelists.models import CodeList
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from review.batches import undoing
from review.decisions import services
from review.decisions.selectors import states_of
from review.exports import consistent_read, releases
from review.exports.export import export
from review.local_concepts.services import concept_add, concept_change
from review.models import PendingAction
from review.records import snapshot
from tests.review.decisions.helpers import new_list
from tests.review.formats.helpers import A, B, approval, exported, members, retire_asthma, rows_of
from tests.review.local_concepts.conftest import to_local

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def ward(vocabulary, site_admin, monkeypatch):
    monkeypatch.setattr(snapshot, "PAGE", 2)
    code_list, _ = new_list("Ward", [CodeRow(str(n), f"Name {n}") for n in range(6)])
    map_all(code_list, site_admin, A)
    return code_list


def map_all(code_list, user, concept):
    return services.decide_many(code_list=code_list, states=states_of(code_list), user=user, answer=approval(concept))


def elsewhere(work):
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        pool.submit(connections.close_all)
    return done.result()


def after_first_page(work):
    return lambda done, total, message: done == 2 and message == "Reading the list" and elsewhere(work)


def targets(data):
    return [int(row["target_concept_id"]) for row in rows_of(data)]


def test_an_export_neither_sees_nor_blocks_what_is_saved_meanwhile(ward, site_admin):
    progress = after_first_page(lambda: map_all(ward, site_admin, B))
    assert targets(exported("stcm", progress=progress)[0]) == [A] * 6
    assert targets(exported("stcm")[0]) == [B] * 6


def test_a_release_holds_one_moment(ward, site_admin):
    progress = after_first_page(lambda: map_all(ward, site_admin, B))
    release = releases.freeze(subject=ward, name="v1", progress=progress)
    assert targets(exported("table", release=release)[0]) == [A] * 6


def test_a_release_holds_the_local_concepts_of_its_moment(ward, site_admin):
    key, _ = concept_add(ward.project, user=site_admin, name="Ward score", parents=[A])
    services.decide_many(code_list=ward, states=states_of(ward), user=site_admin, answer=to_local(ward.project, key))
    progress = after_first_page(lambda: concept_change(ward.project, key, user=site_admin, retired=True))
    files = members(exported("concept", release=releases.freeze(subject=ward, name="v1", progress=progress))[0])
    assert [row["concept_id"] for row in rows_of(files["CONCEPT.csv"]) if row["standard_concept"] == "S"] == [str(key)]


def test_an_export_keeps_to_one_vocabulary(ward, tmp_path):
    assert targets(exported("stcm", progress=after_first_page(lambda: retire_asthma(tmp_path)))[0]) == [A] * 6
    assert targets(exported("stcm")[0]) == []


def test_progress_may_write_and_may_cancel(ward):
    def progress(done, total, message):
        CodeList.objects.filter(pk=ward.pk).update(ranker=f"page {done}")
        if done:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        export(subject=ward, format="stcm", out=io.BytesIO(), progress=progress)
    assert CodeList.objects.get(pk=ward.pk).ranker == "page 2"


def test_an_export_waits_for_an_undo_that_is_half_done(ward, site_admin, monkeypatch):
    batch = map_all(ward, site_admin, B)
    services.undo_begin(batch)
    services.answers_undo(batch, among=list(states_of(ward).values_list("pk", flat=True)[:3]))
    monkeypatch.setattr(consistent_read.time, "sleep", lambda seconds: seconds == 1 and undoing.finish(batch, None))
    assert targets(exported("stcm")[0]) == [A] * 6


def test_a_bulk_action_that_stays_half_done_stops_a_freeze(ward, site_admin, monkeypatch):
    PendingAction.objects.create(batch=map_all(ward, site_admin, B), action={}, code_ids=[])
    monkeypatch.setattr(consistent_read, "ATTEMPTS", 1)
    with pytest.raises(UserError, match="still being applied"):
        releases.freeze(subject=ward, name="v1")
    assert not ward.releases.exists()


def test_a_projects_release_holds_one_moment_of_all_its_lists(ward, site_admin):
    later, _ = new_list("Later", [CodeRow("1", "One")])
    map_all(later, site_admin, A)
    changed = []

    def progress(done, total, message):
        if (done, message) == (0, "Reading the lists") and not changed:
            changed.append(elsewhere(lambda: map_all(later, site_admin, B)))

    release = releases.freeze(subject=ward.project, name="v1", progress=progress)
    export(subject=ward.project, format="lookup", out=(out := io.BytesIO()), release=release)
    assert targets(out.getvalue()) == [A] * 7
    assert targets(exported("lookup", "Later")[0]) == [B]
