"""These rank and train for real, on the sample vocabulary."""

import pytest
from django.core.management import call_command
from django.urls import reverse

from mapper.codelists.models import Membership, Role
from mapper.codelists.rows import CodeRow
from mapper.jobs import runner
from mapper.jobs.models import Job, JobStatus
from mapper.ranking import corpora
from mapper.ranking.models import Candidates, ModelVersion
from mapper.vocabulary import entries
from review.auto_accept import evidence
from review.browse import queue
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.selectors import states_of
from review.decisions.targets import targets_for
from review.imports import staging
from review.learning import rank_jobs, training_set, triggers
from review.lists import administration
from review.models import CodeState, Status, Training


@pytest.fixture
def run_jobs(run_jobs):
    """Also run the delayed jobs that those jobs queue."""

    def run():
        while Job.objects.filter(status=JobStatus.WAITING).exists():
            run_jobs()

    return run


@pytest.fixture
def concepts(vocabulary):
    return list(entries.stream(max(entries.partitions(), key=lambda partition: partition.size)))


@pytest.fixture
def approve(site_admin, django_capture_on_commit_callbacks):
    def approve(code_id, key):
        state = CodeState.objects.get(pk=code_id)
        answer = Answer(Status.APPROVED, targets_for([(key, "MAPS_TO")]))
        with django_capture_on_commit_callbacks(execute=True):
            return services.decide(state=state, user=site_admin, answer=answer, version=state.version)

    return approve


@pytest.fixture
def twins(concepts):
    """A list of three codes with one name that only a person can map."""
    code_list = staging.get_or_create_list("Local words")
    ids = staging.codes_add(code_list, [CodeRow(code, "Zorblat quux") for code in "ABC"])
    rank_jobs.rank_list_now(code_list, ids)
    return code_list, ids


@pytest.fixture
def taught(concepts, approve, monkeypatch):
    """A list with just enough approvals for a training."""
    monkeypatch.setattr(triggers, "FEWEST", 12)
    code_list = staging.get_or_create_list("Taught")
    ids = staging.codes_add(code_list, [CodeRow(f"T{n}", entry.name[:25]) for n, entry in enumerate(concepts[:12])])
    for code_id, entry in zip(ids, concepts, strict=False):
        assert triggers.training_due(corpora.of_list(code_list)) is None
        approve(code_id, entry.key)
    return code_list


def shown(code_id):
    return [key for key, *_ in Candidates.objects.get(pk=code_id).ranked[:5]]


def test_the_most_frequent_codes_are_reviewable_first_and_ranking_can_be_cancelled(code_list, held_jobs, monkeypatch):
    monkeypatch.setattr(rank_jobs, "FIRST_CHUNK", 5)
    job = rank_jobs.rank_list(code_list)
    runner.work_one("rank")
    runner.cancel(job)
    assert not runner.work_one("rank")
    states = list(states_of(code_list).order_by("-frequency", "pk"))
    assert [state.confidence is not None for state in states] == [True] * 5 + [False] * (len(states) - 5)


def test_ranking_in_the_background_reaches_every_code_and_then_auto_accept(code_list, held_jobs, run_jobs):
    rank_jobs.rank_list(code_list)
    run_jobs()
    assert not states_of(code_list).filter(confidence=None).exists()
    assert not Job.objects.exclude(status=JobStatus.DONE).exists()
    assert "accepted" in Job.objects.filter(kind="rank").first().result


def test_a_decision_helps_a_similar_code_and_stops_when_undone(
    twins, concepts, approve, run_jobs, site_admin, django_capture_on_commit_callbacks
):
    code_list, (decided, waiting, on_screen) = twins
    code_list.auto_accept = False
    code_list.save()
    key, before = next(entry.key for entry in concepts if entry.key not in shown(waiting)), shown(waiting)
    queue.claim(code_list, site_admin, [on_screen])
    state = approve(decided, key)
    run_jobs()
    assert shown(waiting)[0] == key
    assert shown(on_screen) == before

    with django_capture_on_commit_callbacks(execute=True):
        services.undo(state=state, user=site_admin)
    run_jobs()
    assert shown(waiting) == before


def test_a_list_that_is_kept_out_teaches_nothing(twins, concepts, approve, run_jobs):
    code_list, (decided, waiting, _) = twins
    code_list.trains = False
    code_list.save()
    before = shown(waiting)
    approve(decided, next(entry.key for entry in concepts if entry.key not in before))
    run_jobs()
    assert shown(waiting) == before


def test_a_burst_of_decisions_is_one_job_and_then_a_model_is_trained(taught, twins, run_jobs, site_admin):
    assert Job.objects.filter(kind="learn").count() == 1
    versions = set(Candidates.objects.values_list("version", flat=True))
    decided = list(states_of(taught).values_list("decision_id", flat=True))
    run_jobs()
    assert ModelVersion.objects.get().examples == 12
    assert ModelVersion.objects.get().active
    assert triggers.training_due(corpora.of_list(taught)) is None
    assert versions.isdisjoint(Candidates.objects.values_list("version", flat=True))
    assert list(states_of(taught).values_list("decision_id", flat=True)) == decided

    services.undo(state=states_of(taught).first(), user=site_admin)
    assert triggers.training_due(corpora.of_list(taught)) == triggers.FORGET_SECONDS


def test_the_model_forgets_a_list_that_leaves_training(taught, twins, run_jobs, site_admin):
    run_jobs()
    assert ModelVersion.objects.get().active
    administration.settings_change(taught, {"trains": False}, user=site_admin)
    run_jobs()
    assert not ModelVersion.objects.filter(active=True).exists()
    assert all(row.version.endswith("-0") for row in Candidates.objects.filter(pk__in=twins[1]))
    assert triggers.training_due(corpora.of_list(taught)) is None


def test_the_demo_trains_nothing_by_itself(taught, settings, run_jobs):
    settings.LEVERET_DEMO = True
    run_jobs()
    assert not Training.objects.exists()


def test_the_train_command_leaves_nothing_queued_and_an_admin_can_go_back(taught, client, site_admin, capsys):
    call_command("train")
    assert "trained on 12 approvals, is live" in capsys.readouterr().out
    assert not Job.objects.exclude(status=JobStatus.DONE).exists()

    version = ModelVersion.objects.get()
    client.force_login(site_admin)
    assert f"Model {version.pk}" in client.get(reverse("learning")).text
    client.post(reverse("learning-activate"), {"version": "shipped"})
    assert not ModelVersion.objects.get().active
    client.post(reverse("learning-activate"), {"version": version.pk})
    assert ModelVersion.objects.get().active
    assert client.post(reverse("learning-activate"), {"version": "x"}).status_code == 400


def test_train_with_no_approvals_says_so(db, capsys):
    call_command("train")
    assert "no approvals" in capsys.readouterr().out


def test_a_code_decided_before_it_was_ranked_says_nothing_about_confidence(taught):
    assert evidence.people_decided(taught).count() == 12
    assert evidence.trials(taught) == []


def test_a_bulk_answer_is_one_example_and_brings_no_training_nearer(concepts, approve, site_admin):
    code_list = staging.get_or_create_list("Odds and ends")
    single, *many = staging.codes_add(code_list, [CodeRow(f"M{n}", f"misc {n}") for n in range(61)])
    approve(single, concepts[0].key)
    answer = Answer(Status.APPROVED, targets_for([(concepts[0].key, "MAPS_TO")]))
    services.decide_many(
        code_list=code_list, states=states_of(code_list).filter(pk__in=many), user=site_admin, answer=answer
    )
    assert [example.id for example in training_set.examples()] == [single, many[0]]
    assert triggers.approvals_until_training(corpora.of_list(code_list)) == triggers.FEWEST - 2


@pytest.mark.parametrize("undone", [False, True])
def test_a_model_that_loses_its_trial_goes_live_only_to_forget(
    taught, concepts, approve, run_jobs, site_admin, monkeypatch, undone
):
    run_jobs()
    if undone:
        services.undo(state=states_of(taught).first(), user=site_admin)
    newer = concepts[12:15]
    ids = staging.codes_add(taught, [CodeRow(f"N{entry.key}", entry.name[:25]) for entry in newer])
    for code_id, entry in zip(ids, newer, strict=True):
        approve(code_id, entry.key)
    # The previous model is scored first.
    scores = iter([1.0])
    monkeypatch.setattr("mapper.ranking.training.fmean", lambda values: next(scores, 0.0))
    call_command("train")
    new, old = ModelVersion.objects.all()
    assert new.metrics["Mean reciprocal rank, new model"] < new.metrics["Mean reciprocal rank, previous model"]
    assert (new.active, old.active) == (undone, not undone)


@pytest.mark.parametrize("trained", [False, True])
def test_rank_answers_only_from_lists_that_the_caller_can_open(
    taught, twins, concepts, approve, run_jobs, client, outsider, monkeypatch, trained
):
    def ranked(name, ranker="ensemble"):
        body = {"terms": [{"name": name}], "ranker": ranker}
        return client.post(reverse("api-rank"), body, content_type="application/json").json()[0]["candidates"]

    def first(name):
        return ranked(name)[0]["concept"]["key"]

    private, (secret, *_) = twins
    (own,) = staging.codes_add(taught, [CodeRow("OWN", "Wibble frotz")])
    approve(own, concepts[-2].key)
    Membership.objects.create(code_list=taught, user=outsider, role=Role.VIEWER)
    client.force_login(outsider)
    if trained:
        run_jobs()
    before = ranked("Zorblat quux")
    approve(secret, concepts[-1].key)
    if trained:
        monkeypatch.setattr(triggers, "GROWTH", 0)
        monkeypatch.setattr(triggers, "FEWEST", 1)
        run_jobs()
    assert ranked("Zorblat quux") == before
    assert ranked("Zorblat quux", "whoosh") == []
    assert first("Wibble frotz") == concepts[-2].key

    Membership.objects.create(code_list=private, user=outsider, role=Role.VIEWER)
    assert first("Zorblat quux") == concepts[-1].key
    assert bool(ranked("Zorblat quux", "whoosh")) == trained
