"""The confidence and the conflict belong to the mapping that a code shows, however it got there."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Lower
from django.urls import reverse

from mapper.codelists.models import SourceCode
from mapper.codelists.rows import CodeRow
from ml.types import Term
from review.browse import filters
from review.decisions import assessment, services
from review.decisions.builders import Recorded
from review.imports import staging
from review.lists import administration
from review.models import Batch, CodeState
from tests.review.decisions.helpers import approval, auto_accept, undo
from tests.review.views.helpers import MOLAR_GLUCOSE, SERUM_GLUCOSE, add_codes, answer, rank, set_policy, state


@pytest.fixture
def glucose(code_list):
    return lambda count, **options: add_codes(code_list, count, name="Glucose", unit="mg/dL", **options)


def found(code_list, user, **params):
    return [row.pk for row in filters.view_of(code_list, user, params).page().rows]


def figures(code_list, user, code_id):
    (shown,) = assessment.show(code_list, user, [state(code_id)])
    return shown.confidence, shown.has_conflict


def imported(code_list, code_ids):
    batch = Batch.objects.create(code_list=code_list, kind=Batch.Kind.IMPORT)
    services.record_many(batch=batch, rows=[Recorded(pk, approval(MOLAR_GLUCOSE)) for pk in code_ids])


def test_the_figures_follow_each_answer_and_its_undo(client, code_list, reviewer, glucose):
    ids = second, unlisted, unmatched, untouched = glucose(4)
    answer(reviewer, second, MOLAR_GLUCOSE)
    answer(reviewer, unlisted, "Sepsis")
    answer(reviewer, unmatched, status="no_match")
    code_list.target_domains = []
    code_list.save(update_fields=["target_domains"])
    expected = [(0.2, True), (None, False), (None, False), (0.8, False)]
    client.force_login(reviewer)
    for query in ({}, {"sort": "-confidence", "q": "glucose"}):
        rows = client.get(reverse("codes", args=[code_list.pk], query=query)).context["rows"]
        shown = {row["shown"].code.pk: (row["shown"].confidence, row["shown"].has_conflict) for row in rows}
        assert [shown[pk] for pk in ids] == expected
    assert found(code_list, reviewer, confidence_min=0.5) == [untouched]
    assert found(code_list, reviewer, conflict=True) == [second]

    rank([second])
    assert found(code_list, reviewer, conflict=True) == [second]
    undo(second, reviewer)
    assert (found(code_list, reviewer, conflict=True), figures(code_list, reviewer, second)) == ([], (0.8, False))


def test_an_imported_target_is_checked_though_the_code_was_never_ranked(code_list, reviewer, glucose):
    ids = glucose(1, ranked=False)
    imported(code_list, ids)
    assert found(code_list, reviewer, conflict=True) == ids


def test_a_job_finishes_a_large_backlog_and_the_table_says_so(
    client, code_list, reviewer, glucose, monkeypatch, run_jobs
):
    monkeypatch.setattr(assessment, "FEW", 2)
    ids = glucose(3)
    imported(code_list, ids)
    client.force_login(reviewer)
    address = reverse("codes", args=[code_list.pk], query={"conflict": "true"})
    assert "still checking" in client.get(address).text
    run_jobs()
    assert "still checking" not in client.get(address).text
    assert found(code_list, reviewer, conflict=True) == ids


def test_a_blind_answer_changes_the_figures_only_for_its_author(code_list, reviewer, reviewer2, list_admin, glucose):
    set_policy(code_list, "dual")
    (code_id,) = glucose(1)
    answer(reviewer, code_id, MOLAR_GLUCOSE)
    assert found(code_list, reviewer2, conflict=True) == []
    assert [figures(code_list, user, code_id) for user in (reviewer, reviewer2)] == [(0.2, True), (0.8, False)]
    administration.settings_change(code_list, {"policy": "second"}, user=list_admin, reveal=True)
    assert found(code_list, reviewer2, conflict=True) == [code_id]


def test_an_auto_accept_keeps_its_own_confidence_until_it_is_taken_back(code_list, reviewer, glucose):
    (code_id,) = glucose(1)
    batch = auto_accept(code_list, [code_id], SERUM_GLUCOSE)
    rank([code_id], [MOLAR_GLUCOSE, SERUM_GLUCOSE])
    assert figures(code_list, reviewer, code_id) == (0.2, False)
    services.answers_undo(batch)
    assert figures(code_list, reviewer, code_id)[0] == 0.8


def test_a_program_or_a_bulk_action_never_gets_an_incomplete_view(code_list, reviewer, glucose, monkeypatch, held_jobs):
    monkeypatch.setattr(assessment, "FEW", 1)
    monkeypatch.setattr(assessment, "AT_A_TIME", 2)
    ids = glucose(3)
    imported(code_list, ids)
    assert found(code_list, reviewer, conflict=True) == ids


def test_a_corrected_unit_ends_the_conflict(code_list, reviewer, glucose, held_jobs):
    (code_id,) = glucose(1)
    imported(code_list, [code_id])
    assert found(code_list, reviewer, conflict=True) == [code_id]
    staging.codes_add(code_list, [CodeRow(state(code_id).code.code, "Glucose", unit="mmol/L")], refresh=["unit"])
    assert found(code_list, reviewer, conflict=True) == []


def test_targets_are_checked_before_their_codes_are_stored(code_list):
    targets = approval(MOLAR_GLUCOSE).targets
    found = assessment.target_conflicts([(Term("Glucose", unit=unit), targets) for unit in ("mg/dL", "mmol/L")])
    assert [len(conflicts) for conflicts in found] == [1, 0]
    assert "not reported in mg/dL" in found[0][0].message


def test_the_migration_brings_older_states_into_line(code_list, reviewer, glucose):
    ids = glucose(11)
    imported(code_list, ids[:1])
    states = CodeState.objects.filter(pk__in=ids)
    states.update(outdated=False, code_key=Lower(Subquery(SourceCode.objects.filter(pk=OuterRef("pk")).values("code"))))
    migration = import_module("review.migrations.0007_assess_shown_mappings")
    migration.refresh_states(apps, SimpleNamespace(connection=connection))
    assert found(code_list, reviewer, conflict=True) == ids[:1]
    assert all(row.code_key == CodeState.copies(row.code)["code_key"] for row in states)
