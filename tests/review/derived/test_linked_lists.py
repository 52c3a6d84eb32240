import io

import pytest
from django.core.exceptions import PermissionDenied
from django.core.management import CommandError, call_command
from django.urls import reverse

from mapper import gate
from mapper.accounts.models import User
from mapper.codelists.models import CodeList, Policy, Project, Role
from mapper.errors import UserError
from mapper.ranking import corpora
from mapper.ranking.models import Candidates
from mapper.vocabulary import sample
from review.auto_accept import eligibility
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.targets import targets_for
from review.imports import linking
from review.learning import training_set
from review.lists import archive, projects
from review.models import Batch, Decision, Status
from tests.mapper.vocabulary.helpers import GLUCOSE
from tests.review.derived.conftest import csv_file, settled, state_of
from tests.review.exports.test_report import table

MG, MMOL = "milligram per deciliter", "millimole per liter"
LABS = "code,name,unit,count\nA,Glucose,mg/dl,5\nB,Sugar,mg/dl,7\nC,Other,mU,1\nD,More,MU,2\nE,Plain,,9\n"
SURVEY = "code,name,answer,count\nQ1,Smoker,yes,5\nQ1,Smoker,no,7\nQ2,Clerk,yes,1\n"

pytestmark = pytest.mark.usefixtures("vocabulary", "ranked")


def link(column, holds):
    call_command("link_column", "--list", "First", "--column", column, "--holds", holds, stdout=io.StringIO())
    return CodeList.objects.get(name=f"First: {holds}s")


def frequencies(code_list):
    code_list.refresh_from_db()
    return {code.code: code.frequency for code in code_list.codes().filter(vanished=False)}


@pytest.fixture
def labs(map_codes):
    return map_codes(LABS), link("Unit", "unit")


def test_the_values_follow_each_import(labs, map_codes, decide):
    first, units = labs
    assert (frequencies(units), units.target_domains) == ({"mg/dl": 12, "mU": 1, "MU": 2}, ["Unit"])
    decide(units, "mg/dl", MG)
    map_codes("code,name,unit,count\nA,Glucose,mg/dl,50\nF,New,mg/dl,1\nC,Other,%,3\n")
    assert frequencies(units) == {"mg/dl": 58, "MU": 2, "%": 3}
    decide(first, "F", GLUCOSE)
    assert settled(first) == {"F": [("", GLUCOSE), ("UNIT", MG)]}


def test_a_unit_reaches_exports_and_pages_unless_a_person_set_one(labs, decide, client, site_admin, tmp_path):
    first, units = labs
    decide(first, "A", GLUCOSE)
    decide(first, "B", GLUCOSE, (MMOL, "MAPS_TO_UNIT"))
    decide(units, "mg/dl", MG)
    decide(units, "mU", MG)
    assert settled(first) == {"A": [("", GLUCOSE), ("UNIT", MG)], "B": [("", GLUCOSE), ("UNIT", MMOL)]}
    call_command("export_mappings", "--list", "First", "--format", "usagi", "--out", tmp_path / "out.csv")
    assert [r["mappingType"] for r in csv_file(tmp_path / "out.csv") if r["conceptName"] == MG] == ["MAPS_TO_UNIT"]

    client.force_login(site_admin)
    assert client.get(reverse("codes", args=[first.pk])).text.count(MG) == 1
    found = client.get(reverse("api-code", args=[first.pk, state_of(first, "A").pk])).json()
    assert [(target["role"], target["name"]) for target in found["linked_targets"]] == [("MAPS_TO_UNIT", MG)]
    screen = client.post(reverse("workbench-next", args=[first.pk]), {"code": state_of(first, "B").pk}).json()
    assert "not used for this code" in screen["code"]


def test_only_settled_answers_count(labs, decide, client, site_admin):
    first, units = labs
    decide(first, "A", GLUCOSE)
    decide(first, "C", GLUCOSE)
    CodeList.objects.filter(pk=units.pk).update(policy=Policy.DUAL)
    decide(units, "mg/dl", MG)
    batch = Batch.objects.create(code_list=units, kind=Batch.Kind.AUTO_ACCEPT)
    guess = Answer(Status.AUTO_ACCEPTED, targets_for([(sample.key(MMOL), "MAPS_TO")]))
    services.record_many(batch=batch, rows=[Recorded(state_of(units, "mU").pk, guess, machine=True)])
    assert settled(first) == {"A": [("", GLUCOSE)], "C": [("", GLUCOSE)]}
    client.force_login(site_admin)
    screen = client.post(reverse("workbench-next", args=[first.pk]), {"code": state_of(first, "A").pk}).json()
    assert "not settled yet" in screen["code"]
    assert MG not in screen["code"]
    services.settle(batch=batch)
    assert settled(first)["C"] == [("", GLUCOSE), ("UNIT", MMOL)]


def test_questions_and_answers_combine(map_codes, decide, site_admin, django_capture_on_commit_callbacks):
    first = map_codes(SURVEY, "--key", "answer")
    questions, answers = link("code", "question"), link("answer", "answer")
    assert [(code.name, code.frequency) for code in questions.codes().order_by("pk")] == [("Smoker", 12), ("Clerk", 1)]
    with django_capture_on_commit_callbacks(execute=True):
        decide(questions, "Q1", "History of event")
        decide(questions, "Q2", status=Status.NO_MATCH)
        decide(answers, "yes", "Positive")
    expected = {"Q1|yes": [("", "History of event"), ("VALUE", "Positive")], "Q2|yes": []}
    assert settled(first) == expected

    assert first.jobs.filter(kind=linking.QUESTIONS_JOB).count() == 1
    linking.follow_questions(first)
    statuses = [state_of(first, code).status for code in ("Q1|yes", "Q1|no", "Q2|yes")]
    assert (statuses, settled(first)) == (["approved", "not_reviewed", "no_match"], expected)
    assert not training_set.states().filter(code_list=first).exists()

    decide(first, "Q2|yes", "Asthma")
    services.undo(state=state_of(questions, "Q1"), user=site_admin)
    assert settled(first) == {"Q2|yes": [("", "Asthma"), ("VALUE", "Positive")]}
    linking.follow_questions(first)
    assert state_of(first, "Q1|yes").status == Status.NOT_REVIEWED


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (["Asthma"], {}),
        (["History of event", ("Asthma", "MAPS_TO_VALUE")], {}),
        (["History of event"], {"status": Status.NO_MATCH}),
        (["History of event"], {"status": Status.NOT_CLINICAL}),
    ],
)
def test_a_question_that_would_lose_its_answer_is_left_to_a_person(map_codes, decide, question, answer):
    first = map_codes(SURVEY, "--key", "answer")
    questions, answers = link("code", "question"), link("answer", "answer")
    decide(questions, "Q1", *question)
    decide(answers, "no", *([] if answer else ["Negative"]), **answer)
    linking.follow_questions(first)
    assert (settled(first), state_of(first, "Q1|no").status) == ({}, Status.NOT_REVIEWED)


def test_an_answer_does_not_replace_the_vocabularys_value(map_codes, decide):
    first = map_codes("code,answer\nZZ85.3,yes\n", "--coded-in", "ICD10")
    decide(link("answer", "answer"), "yes", "Positive")
    assert settled(first) == {"ZZ85.3": [("", "History of event"), ("VALUE", "Malignant tumor of breast")]}


def test_only_a_test_may_be_auto_accepted_whatever_its_answer(map_codes):
    first = map_codes("code,name,answer\nQ1,Asthma,no\nQ2,Glucose,high\n")
    for code, concept in (("Q1", "Asthma"), ("Q2", GLUCOSE)):
        mapping = [[sample.key(concept), "MAPS_TO"]]
        Candidates.objects.create(code_id=state_of(first, code).pk, mapping=mapping, confidence=0.99)
    assert len(eligibility.options(first).free) == 2
    link("answer", "answer")
    assert [option.code_id for option in eligibility.options(first).free] == [state_of(first, "Q2").pk]


def test_a_project_counts_linked_records_once_and_asks_the_questions_first(map_codes, client, site_admin, tmp_path):
    first = map_codes(SURVEY, "--key", "answer")
    link("code", "question"), link("answer", "answer")
    client.force_login(site_admin)
    assert "13 of 13 records" in client.get(reverse("home")).text
    waiting = client.get(reverse("api-project-queue", args=[first.project_id])).json()
    assert [each["list_id"] == first.pk for each in waiting] == [False] * 4 + [True] * 3
    call_command("export_mappings", "--project", first.project.name, "--format", "report", "--out", tmp_path / "r")
    assert [row[6] for row in table((tmp_path / "r").read_text(), "lists")] == ["13"] * 4


def test_unlinking_takes_back_what_the_link_gave(map_codes, decide):
    first, questions = map_codes(SURVEY, "--key", "answer"), link("code", "question")
    decide(questions, "Q1", "Asthma")
    linking.follow_questions(first)
    assert len(settled(first)) == 2
    call_command("link_column", "--list", "First", "--holds", "question", "--unlink", stdout=io.StringIO())
    assert (settled(first), list(settled(questions))) == ({}, ["Q1"])


def test_whoever_gets_the_answers_may_open_their_list_and_not_the_reverse(labs, map_codes, client):
    first, units = labs
    private = map_codes(LABS, name="Private")
    of_first, of_units = User.objects.create_user("reviewer1"), User.objects.create_user("reviewer2")
    first.memberships.create(user=of_first, role=Role.ADMIN)
    assert gate.role_on(of_first, units) == Role.VIEWER
    assert set(gate.lists_for(of_first)) == {first, units}
    assert list(gate.lists_for(of_first, Role.REVIEWER)) == [first]
    assert private.pk not in corpora.of_list(units).lists
    with pytest.raises(PermissionDenied):
        linking.link(first, column="name", holds="question", user=of_first)

    units.memberships.create(user=of_units, role=Role.ADMIN)
    assert list(gate.lists_for(of_units)) == [units]
    client.force_login(of_units)
    assert "a column of another list" in client.get(reverse("list-settings", args=[units.pk])).text


def test_linked_lists_are_archived_and_brought_back_with_their_list(labs, decide, site_admin, client):
    first, units = labs
    decide(first, "A", GLUCOSE)
    client.force_login(site_admin)
    assert "archived and brought back with it" in client.get(reverse("list-settings", args=[first.pk])).text
    archive.list_archive(first, user=site_admin)
    with pytest.raises(PermissionDenied):
        decide(units, "mg/dl", MG)
    refused = client.post(reverse("list-bring-back", args=[units.pk]), follow=True)
    assert "Bring that back, and both return" in refused.text
    archive.list_bring_back(first, user=site_admin)
    decide(units, "mg/dl", MG)
    assert settled(first) == {"A": [("", GLUCOSE), ("UNIT", MG)]}


def test_a_link_is_never_broken_unnoticed(labs, site_admin):
    _, units = labs
    for each in labs:
        with pytest.raises(UserError, match="Unlink"):
            projects.list_move(each, to=Project.objects.get_or_create(name="Other")[0], user=site_admin)
    archive.list_archive(units, user=site_admin)
    with pytest.raises(UserError, match="Unlink"):
        archive.list_delete(units, user=site_admin, confirmation=units.name)


@pytest.mark.parametrize(
    ("column", "holds", "message"),
    [("colour", "answer", "no column “colour”. It has: code, name, unit"), ("name", "unit", "already takes its units")],
)
def test_refusals(labs, column, holds, message):
    with pytest.raises(CommandError, match=message):
        link(column, holds)
    assert CodeList.objects.count() == 2


def test_answers_that_an_import_has_joined_are_refused(map_codes):
    map_codes(SURVEY)
    with pytest.raises(CommandError, match="several values in “answer”, such as “yes; no”"):
        link("answer", "answer")


def test_exports_from_before_and_after_the_link_import_as_unchanged(map_codes, decide, tmp_path):
    first = map_codes("code,name,unit\nA,Glucose,mg/dl\nZZ85.3,Past,\n", "--coded-in", "ICD10")
    decide(first, "A", GLUCOSE)
    call_command("export_mappings", "--list", "First", "--format", "usagi", "--out", tmp_path / "before.csv")
    decide(link("unit", "unit"), "mg/dl", MG)
    call_command("export_mappings", "--list", "First", "--format", "usagi", "--out", tmp_path / "after.csv")
    written = Decision.objects.count()
    for name in ("before.csv", "after.csv"):
        call_command("import_mappings", tmp_path / name, "--list", "First", "--overwrite", stdout=io.StringIO())
    assert Decision.objects.count() == written
