"""What each list may learn from. The tests of candidates rank and train for real, on the sample vocabulary."""

import sqlite3
import zipfile
from contextlib import closing

import pytest
from django.core.management import call_command
from django.urls import reverse
from hypothesis import given, settings
from hypothesis import strategies as st

from mapper import backups, gate
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Membership, Project, ProjectMembership, Role, SourceCode
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from mapper.jobs import runner
from mapper.jobs.models import Job, JobStatus
from mapper.ranking import artifacts, corpora
from mapper.ranking.models import Candidates, ModelVersion
from mapper.vocabulary import sample
from review.decisions.answers import Answer
from review.learning import rank_jobs, ranker_cache, training_set, triggers
from review.lists import administration, archive, members, projects
from review.models import Status
from tests.mapper.work import RELEASES
from tests.review.decisions.helpers import C, answer, approval, new_list

SURNAME, SEPSIS = "Zorblat Quux", sample.key(C)


@pytest.fixture
def settle(held_jobs, run_jobs):
    def run():
        while Job.objects.filter(status=JobStatus.WAITING).exists():
            run_jobs()
        assert not Job.objects.filter(status=JobStatus.FAILED).exists()

    return run


@pytest.fixture
def private(north, site_admin, settle):
    """A list in which a patient's name gives away a diagnosis."""
    code_list, ids = new_list("Private", [CodeRow("1", SURNAME), CodeRow("2", "Wheeze")], project=north)
    answer(ids[0], site_admin, approval(C))
    answer(ids[1], site_admin, approval("Asthma"))
    return code_list


def asking(project):
    code_list, ids = new_list("Asking", [CodeRow("1", SURNAME)], project=project)
    rank_jobs.rank_list_now(code_list, ids)
    return code_list, ids[0]


def is_steered(code_id):
    return [row[0] for row in Candidates.objects.get(pk=code_id).ranked[:1]] == [SEPSIS]


def rank(client, user, **body):
    client.force_login(user)
    return client.post(reverse("api-rank"), {"terms": [{"name": SURNAME}]} | body, content_type="application/json")


def test_memory_and_models_stay_in_a_project_unless_it_is_shared(private, north, south, site_admin, settle):
    call_command("train")
    (_, inside), (elsewhere, outside) = asking(north), asking(south)
    untaught = Candidates.objects.get(pk=outside).ranked

    def evidence():
        found = training_set.evidence(site_admin, SourceCode.objects.get(pk=outside), [SEPSIS])
        return [(each.list_name, each.name) for each in found.get(SEPSIS, ())]

    def model():
        return artifacts.active_version(corpora.of_list(elsewhere))

    assert (is_steered(inside), is_steered(outside), model(), evidence()) == (True, False, None, [])
    with pytest.raises(UserError, match="patient's"):
        projects.project_share(north, shared=True, confirmed=False, user=site_admin)
    projects.project_share(north, shared=True, confirmed=True, user=site_admin)
    settle()
    assert (is_steered(outside), model(), evidence()) == (True, ModelVersion.objects.get(), [("North", SURNAME)])
    projects.project_share(north, shared=False, confirmed=False, user=site_admin)
    assert model() is None
    settle()
    assert Candidates.objects.get(pk=outside).ranked == untaught


def test_a_guest_is_not_shown_what_the_projects_other_lists_taught(client, private, north, lead, outsider, settle):
    call_command("train")
    code_list, code_id = asking(north)
    answer(code_id, lead, approval("Migraine"))
    members.member_set(code_list, member=outsider, role=Role.VIEWER, by=lead)
    settle()
    assert not is_steered(code_id) and artifacts.active_version(corpora.of_list(code_list)) is None
    client.force_login(lead)
    assert "that outsider1 cannot open" in client.get(reverse("list-settings", args=[code_list.pk])).text
    members.member_set(north, member=outsider, role=Role.VIEWER, by=lead)
    assert private.pk in corpora.of_list(code_list).lists


@pytest.mark.parametrize("change", ["untrained", "deleted", "archived learner", "upgrade"])
def test_answered_codes_forget_a_list_that_may_no_longer_teach(private, north, site_admin, outsider, settle, change):
    code_list, code_id = asking(north)
    answer(code_id, site_admin, Answer(Status.NO_MATCH))
    assert is_steered(code_id)
    if change == "untrained":
        administration.settings_change(private, {"trains": False}, user=site_admin)
    elif change == "deleted":
        archive.list_archive(private, user=site_admin)
        archive.list_delete(private, user=site_admin, confirmation="Private")
    elif change == "archived learner":
        members.member_set(code_list, member=outsider, role=Role.VIEWER, by=site_admin)
        archive.list_archive(code_list, user=site_admin)
    else:
        code_list.memberships.create(user=outsider, role=Role.VIEWER)
        runner.start("rank_within_access", {})
    settle()
    assert not is_steered(code_id)


def test_a_model_stops_at_once_when_a_list_that_taught_it_moves_away(private, north, south, site_admin, settle):
    call_command("train")
    _, code_id = asking(north)
    projects.list_move(private, to=south, user=site_admin)
    assert artifacts.active_version(corpora.of_user(site_admin, north)) is None
    settle()
    assert not is_steered(code_id) and not ModelVersion.objects.filter(corpus=str(north.pk), active=True).exists()


def test_rank_answers_inside_one_project(client, private, north, south, mapper, outsider):
    def first(user, **body):
        return [each["concept"]["key"] for each in rank(client, user, **body).json()[0]["candidates"][:1]]

    south.memberships.create(user=mapper, role=Role.VIEWER)
    assert first(mapper) == first(mapper, project_id=north.pk) == [SEPSIS]
    assert first(mapper, project_id=south.pk) == first(outsider) != [SEPSIS]
    assert rank(client, outsider, project_id=north.pk).status_code == 404


def test_each_project_trains_when_its_own_approvals_are_due(private, south, site_admin, settle, monkeypatch):
    monkeypatch.setattr(triggers, "FEWEST", 2)
    _, (code_id,) = new_list("Other", [CodeRow("1", "Headache")], project=south)
    answer(code_id, site_admin, approval("Migraine"))
    triggers.train_if_due()
    settle()
    assert [artifacts.lists_learnt(version) for version in ModelVersion.objects.all()] == [{private.pk}]


def test_ranking_many_lists_again_reads_the_corpus_once_while_people_approve(
    private, north, site_admin, settle, monkeypatch
):
    lists = [new_list(f"List {n}", [CodeRow("1", "Cough"), CodeRow("2", "Fever")], project=north) for n in range(4)]
    for code_list, ids in lists:
        rank_jobs.rank_list_now(code_list, ids)
    answer(lists[0][1][0], site_admin, approval(C))
    Job.objects.all().delete()
    rank_jobs.rank_all_again([code_list.pk for code_list, _ in lists])
    builds, build = [], ranker_cache._build
    monkeypatch.setattr(ranker_cache, "_build", lambda corpus: builds.append(corpus) or build(corpus))
    for (code_list, ids), job in zip(lists, Job.objects.order_by("code_list"), strict=True):
        ranker_cache.for_job(code_list, job)
        answer(ids[1], site_admin, approval(C))
    assert len(builds) == 1
    for code_list, _ in lists:
        ranker_cache.for_list(code_list)
    assert len(builds) == 2


@pytest.mark.parametrize("busy", [False, True])
def test_following_an_approval_waits_only_while_other_ranking_is_under_way(north, lead, held_jobs, monkeypatch, busy):
    monkeypatch.setattr(ranker_cache, "REST", 10**6)
    code_list, (decided, twin) = new_list("Ward", [CodeRow(code, SURNAME) for code in "AB"], project=north)
    rank_jobs.rank_list_now(code_list, [decided, twin])
    answer(decided, lead, approval(C))
    if busy:
        rank_jobs.rank_again(code_list)
    runner.run_now("learn", {}, code_list=code_list)
    assert is_steered(twin) != busy
    assert Job.objects.filter(kind="learn", status=JobStatus.WAITING).exists() == busy


@pytest.mark.django_db
@settings(max_examples=25)
@given(
    lists=st.lists(st.tuples(st.integers(0, 1), st.sets(st.integers(0, 2)), st.booleans()), min_size=1, max_size=4),
    joined=st.sets(st.tuples(st.integers(0, 1), st.integers(0, 2))),
    shared=st.booleans(),
)
def test_a_list_learns_from_exactly_the_lists_that_all_its_readers_may_know(lists, joined, shared):
    for model in (CodeList, Project, User):
        model.objects.all().delete()
    homes = [Project.objects.create(name="A", shared=shared), Project.objects.create(name="B")]
    people = [User.objects.create(username=str(n)) for n in range(3)]
    for home, person in joined:
        homes[home].memberships.create(user=people[person], role=Role.VIEWER)
    for number, (home, own, trains) in enumerate(lists):
        code_list = CodeList.objects.create(project=homes[home], name=str(number), trains=trains)
        Membership.objects.bulk_create(Membership(code_list=code_list, user=people[n], role=Role.VIEWER) for n in own)
    readers = {each: {person for person in people if gate.role_on(person, each)} for each in CodeList.objects.all()}
    for learner in readers:
        allowed = {
            teacher.pk
            for teacher in readers
            if teacher.trains
            and (
                teacher.project.shared or (teacher.project == learner.project and readers[learner] <= readers[teacher])
            )
        }
        corpus = corpora.of_list(learner)
        assert corpus.lists == allowed and learner.pk in corpora.every()[corpus]


@pytest.mark.django_db(transaction=True)
def test_an_install_from_before_projects_gains_no_reader_and_goes_on_learning(tmp_path, vocabulary):
    """The stored database has one list with one reviewer. Its twin has the same, and a third list has nobody."""
    with zipfile.ZipFile(RELEASES / "0.2.0.zip") as archive:
        archive.extractall(tmp_path)
    with closing(sqlite3.connect(tmp_path / backups.DATABASE)) as database, database:
        database.executescript("""
            CREATE TEMP TABLE copy AS SELECT * FROM codelists_codelist;
            UPDATE copy SET id = 101, name = 'Twin', visible_through = 0;
            INSERT INTO codelists_codelist SELECT * FROM copy;
            UPDATE copy SET id = 102, name = 'Private';
            INSERT INTO codelists_codelist SELECT * FROM copy;
            INSERT INTO codelists_membership (code_list_id, user_id, role)
                SELECT 101, user_id, 3 FROM codelists_membership;
            INSERT INTO ranking_modelversion (name, active, examples, fingerprint, metrics, created_at)
                VALUES ('old', 1, 1, '', '{}', '2026-01-01');
        """)
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        for name in (backups.MANIFEST, backups.DATABASE):
            archive.write(tmp_path / name, name)
        archive.writestr(f"{backups.FILES}/ranking/models/old/held-out-102.json", "[]")
    backups.restore(tmp_path / "old.zip")

    first, twin, private = CodeList.objects.order_by("pk")
    user, model = User.objects.get(username="reviewer1"), ModelVersion.objects.get()
    assert Project.objects.get().is_default and not ProjectMembership.objects.exists()
    assert [gate.role_on(user, each) for each in (first, twin, private)] == [Role.REVIEWER, Role.ADMIN, None]
    both = {first.pk, twin.pk}
    assert [corpora.of_list(each).lists for each in (first, twin, private)] == [both, both, both | {private.pk}]
    assert [artifacts.active_version(corpora.of_list(each)) for each in (twin, private)] == [None, model]
    assert model.corpus == corpora.of_list(private).key
    assert Job.objects.filter(kind="rank_within_access", status=JobStatus.WAITING, chunks__finished=False).exists()
