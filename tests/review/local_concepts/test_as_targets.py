"""A local concept is found, approved, corrected, retired and kept like any other target, inside its project only."""

import io
import json
import zipfile

import pytest
from django.core.management import call_command
from django.urls import reverse

from mapper import backups
from mapper.codelists.models import Policy, Project
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from mapper.vocabulary import sample
from review.decisions.answers import Answer
from review.decisions.targets import TargetSpec
from review.exports.export import export
from review.imports.mappings import ImportOptions, import_mappings
from review.learning import training_set
from review.lists import projects
from review.local_concepts import cdm_tables, services, usage
from review.models import Status
from review.records import snapshot, source_ids
from review.workbench import local_candidates, search
from tests.mapper.vocabulary.helpers import retire
from tests.review.decisions.helpers import NO_MATCH, answer, approval, bulk, new_list, numbered, state, undo, use_policy
from tests.review.local_concepts.conftest import FIRST, NAME, to_local

USAGI = "sourceCode,sourceName,mappingStatus,statusSetBy,conceptId,conceptName\n"


def exported(code_list, format):
    export(subject=code_list, format=format, out=(out := io.BytesIO()))
    return out.getvalue()


def found(code_list, text):
    options = search.find(code_list, text, vocabularies=[search.LIST_TARGETS]).options
    return [option.concept.name for option in options]


def test_it_is_searched_beside_the_standard_concepts(add, ward):
    add(code="WS-1")
    ward[0].target_vocabularies = ["SNOMED"]
    hits = found(ward[0], "asthma")
    assert hits[0] == "Asthma" and NAME in hits
    assert [found(ward[0], text)[0] for text in (str(FIRST), "WS-1", NAME.upper(), "war sca")] == [NAME] * 4
    assert NAME not in found(ward[0], "%")
    assert not search.find(ward[0], "ward scale", domains=["Drug"]).options


def test_another_project_neither_sees_it_nor_loses_its_id(add, ward, project, site_admin, client, outsider):
    add()
    other = Project.objects.create(name="Other")
    theirs, ids = new_list("Theirs", numbered(1), project=other)
    assert NAME not in found(theirs, NAME)
    with pytest.raises(UserError, match="has no concept"):
        answer(ids[0], site_admin, to_local(project, FIRST))
    assert add("Their own", to=other) == FIRST
    answer(ids[0], site_admin, Answer(Status.APPROVED, (TargetSpec(concept_id=FIRST),)))
    assert [record.targets[0].name for record in snapshot.records(theirs)] == ["Their own"]

    client.force_login(outsider)
    assert NAME not in [hit["concept"]["name"] for hit in client.get(reverse("api-concepts"), {"q": NAME}).json()]
    assert client.get(reverse("api-concepts"), {"q": NAME, "project_id": project.pk}).status_code == 404
    assert client.get(reverse("api-concept", args=[FIRST])).status_code == 404


def test_the_api_defines_finds_and_approves_it(ward, project, project_admin, client):
    client.force_login(project_admin)
    body = {"name": NAME, "parents": [sample.key("Asthma")]}
    made = client.post(reverse("api-local-concepts", args=[project.pk]), body, "application/json").json()["concept"]
    assert (made["concept_id"], made["domain"], made["code"]) == (FIRST, "Condition", str(FIRST))
    assert client.get(reverse("api-local-concepts", args=[project.pk]), {"q": "ward"}).json()["results"] == [made]
    inside = {"project_id": project.pk}
    assert client.get(reverse("api-concepts"), inside | {"q": NAME}).json()[0]["concept"]["key"] == FIRST
    assert client.get(reverse("api-concept", args=[FIRST]), inside).json()["parents"][0]["name"] == "Asthma"
    assert client.get(reverse("api-concept", args=[sample.key("Asthma")]), inside).json()["children"][0]["key"] == FIRST
    decision = {"status": "approved", "targets": [{"concept_id": FIRST}], "version": 0}
    client.post(reverse("api-decide", args=[ward[0].pk, ward[1][0]]), decision, "application/json")
    assert state(ward[1][0]).settled


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"concept_id": 2_000_000_000}, "from 2000000001 to 2147483647"),
        ({"concept_id": 2**31}, "from 2000000001 to 2147483647"),
        ({"concept_id": FIRST}, "is taken"),
        ({"parents": [], "domain": "Condition"}, "Give the concept a parent"),
        ({"parents": [123]}, "not a valid standard concept"),
        ({"concept_id": FIRST + 1, "parents": [FIRST + 1], "domain": "Condition"}, "its own ancestor"),
        ({"domain": "Diagnosis"}, "domain must be one of"),
        ({"vocabulary": "snomed"}, "standard vocabulary"),
        ({"code": str(FIRST)}, "same vocabulary id and code"),
        ({"name": "x" * 256}, "1 to 255"),
        ({"name": NAME.lower()}, "already has"),
    ],
)
def test_a_wrong_definition_is_refused(add, project, fields, message):
    add()
    with pytest.raises(UserError, match=message):
        add(**{"name": "Second"} | fields)
    assert project.local_concepts.count() == 1


@pytest.mark.parametrize("format", ["usagi", "stcm", "table", "sssom", "fhir"])
def test_it_survives_a_round_trip_through_each_format(add, ward, project, site_admin, tmp_path, format):
    answer(ward[1][0], site_admin, to_local(project, add(code="WS-1")))
    (tmp_path / "file").write_bytes(exported(ward[0], format))
    again, _ = new_list("Again", [])
    import_mappings(path=tmp_path / "file", code_list=again)
    again.refresh_from_db()
    record = next(snapshot.records(again))
    assert (record.status, record.settled, record.targets[0].concept_id) == (Status.APPROVED, True, FIRST)


def test_sssom_and_fhir_do_not_pass_its_id_off_as_athenas(add, ward, project, site_admin):
    answer(ward[1][0], site_admin, to_local(project, add()))
    answer(ward[1][1], site_admin, approval("Sepsis"))
    Project.objects.filter(pk=project.pk).update(name="St Anne")
    text = exported(ward[0], "sssom").decode()
    assert '#  leveret: "urn:leveret:St%20Anne:concept:"' in text
    assert [line.split("\t")[3] for line in text.splitlines()[-2:]] == [
        f"leveret:{FIRST}",
        f"OMOP:{sample.key('Sepsis')}",
    ]
    groups = json.loads(exported(ward[0], "fhir"))["group"]
    systems = {group["element"][0]["target"][0]["code"]: group["target"] for group in groups}
    assert systems[str(FIRST)] == "urn:leveret:St%20Anne:concept"


def test_imported_mappings_wait_for_it_and_then_recover(add, ward, project, write):
    rows = [
        f"C0,Test 0,APPROVED,nurse1,{FIRST},Scale",
        f"C1,Another test altogether,APPROVED,nurse1,{FIRST},Scale",
        f"C2,Test 2,INVALID_TARGET,nurse1,{FIRST},Scale",
        f"C3,Test 3,APPROVED,auto,{FIRST},Scale",
        f"C4,Test 4,UNCHECKED,,{FIRST + 1},Only suggested",
    ]
    import_mappings(path=write(USAGI + "\n".join(rows)), code_list=ward[0], options=ImportOptions(hold_machines=True))
    assert [each[:2] for each in usage.awaited(project)] == [(FIRST, "Scale")]
    assert add("Something else") == FIRST + 2
    assert state(ward[1][0]).status == Status.INVALID_TARGET

    add(concept_id=FIRST)
    ward[0].refresh_from_db()
    assert [(record.status, record.settled) for record in snapshot.records(ward[0])] == [
        (Status.APPROVED, True),
        (Status.INVALID_TARGET, False),
        (Status.INVALID_TARGET, False),
        (Status.AUTO_ACCEPTED, False),
        (Status.NOT_REVIEWED, False),
    ]
    assert state(ward[1][0]).decision.author_name == "nurse1"


def test_its_id_is_never_that_of_a_source_code(add, ward, project, write):
    awaited, numbered_next = (source_ids.OFFSET + pk for pk in ward[1][:2])
    import_mappings(path=write(f"{USAGI}C0,Test 0,APPROVED,nurse1,{awaited},Scale\n"), code_list=ward[0])
    add("Defined first", concept_id=numbered_next)
    exported(ward[0], "concept")
    add(concept_id=awaited)
    of_a_code = source_ids.Numbering(ward[0]).id_of(ward[1][0])
    with pytest.raises(UserError, match="source codes"):
        add("Too late", concept_id=of_a_code)
    assert add(to=Project.objects.create(name="Other"), concept_id=of_a_code) == of_a_code
    tables = zipfile.ZipFile(io.BytesIO(exported(ward[0], "concept")))
    ids = [line.split(b",")[0] for line in tables.read("CONCEPT.csv").splitlines()[1:]]
    assert len(set(ids)) == len(ids) == 4
    assert f"{sample.key('Asthma')},{awaited},1,1".encode() in tables.read("CONCEPT_ANCESTOR.csv")


def test_a_correction_reaches_exports_and_does_not_split_two_reviewers(add, ward, project, site_admin, project_admin):
    use_policy(ward[0], Policy.DUAL)
    answer(ward[1][0], site_admin, to_local(project, add()))
    services.concept_change(project, FIRST, user=site_admin, code="WS-2")
    assert answer(ward[1][0], project_admin, to_local(project, FIRST)).settled
    services.concept_change(project, FIRST, user=site_admin, name="Ward asthma score")
    assert b"Ward asthma score" in exported(ward[0], "table")


def test_the_code_table_shows_a_new_name_and_the_history_keeps_the_old(add, ward, project, site_admin, client):
    answer(ward[1][0], site_admin, to_local(project, add("Wheeze scale")))
    services.concept_change(project, FIRST, user=site_admin, name="Ward asthma score")
    client.force_login(site_admin)
    page = client.get(reverse("codes", args=[ward[0].pk])).text
    assert "Ward asthma score" in page and "Wheeze scale" not in page
    assert state(ward[1][0]).decision.targets.get().name == "Wheeze scale"


@pytest.mark.parametrize(
    ("change", "back"), [({"retired": True}, {"retired": False}), ({"domain": "Observation"}, {"domain": "Condition"})]
)
def test_retiring_or_moving_it_sends_its_codes_back_until_that_is_reversed(
    add, ward, project, site_admin, change, back
):
    bulk(ward[0], ward[1][:2], site_admin, to_local(project, add()))
    assert services.concept_change(project, FIRST, user=site_admin, **change) == (2, 0)
    assert str(FIRST).encode() not in exported(ward[0], "stcm")
    assert services.concept_change(project, FIRST, user=site_admin, name="Renamed") == (0, 0)
    assert services.concept_change(project, FIRST, user=site_admin, **back) == (0, 2)
    assert exported(ward[0], "stcm").count(str(FIRST).encode()) == 2


def test_a_retired_one_cannot_be_found_approved_or_returned_to(add, ward, project, site_admin):
    given = to_local(project, add())
    for each in (given, NO_MATCH):
        answer(ward[1][0], site_admin, each)
    assert undo(ward[1][0], site_admin).settled
    answer(ward[1][0], site_admin, NO_MATCH)
    services.concept_change(project, FIRST, user=site_admin, retired=True)
    assert NAME not in found(ward[0], NAME)
    assert undo(ward[1][0], site_admin).status == Status.INVALID_TARGET
    with pytest.raises(UserError, match="cannot be approved"):
        answer(ward[1][1], site_admin, given)


def test_only_one_that_was_never_used_can_be_deleted(add, ward, project, site_admin):
    used, parent = add("Used"), add("Parent")
    child = add("Child", parents=[parent])
    answer(ward[1][0], site_admin, to_local(project, used))
    undo(ward[1][0], site_admin)
    for kept in (used, parent):
        with pytest.raises(UserError, match="retired but not deleted"):
            services.concept_delete(project, kept, user=site_admin)
    services.concept_delete(project, child, user=site_admin)
    assert set(services.stored(project)) == {used, parent}


def test_the_review_screen_offers_it_for_the_same_term_and_where_a_file_suggests_it(add, ward, project, site_admin):
    answer(ward[1][0], site_admin, to_local(project, add()))
    rows = [CodeRow("1", "test 0"), CodeRow("2", "Test 0", unit="mg"), CodeRow("3", "New", suggested=[str(FIRST)])]
    code_list, _ = new_list("Next", rows)
    offered = [local_candidates.around([], code_list, code, site_admin) for code in code_list.codes().order_by("pk")]
    assert [[(option.origin, option.concept.name) for option in options] for options in offered] == [
        [("Approved for this term", NAME)],
        [],
        [("Suggested by a file", NAME)],
    ]


@pytest.mark.django_db(transaction=True)
def test_a_restore_brings_it_back_with_its_codes(add, ward, project, site_admin, settings, tmp_path):
    answer(ward[1][0], site_admin, to_local(project, add()))
    before = services.stored(project)
    backups.backup(tmp_path / "backup.zip")
    call_command("flush", interactive=False)
    settings.LEVERET_HOME = tmp_path / "new"
    settings.LEVERET_HOME.mkdir()
    backups.restore(tmp_path / "backup.zip")
    assert services.stored(project) == before
    assert str(FIRST).encode() in exported(ward[0], "stcm")


def test_an_upgrade_and_training_leave_its_codes_alone(add, ward, project, site_admin, tmp_path):
    answer(ward[1][0], site_admin, to_local(project, add()))
    answer(ward[1][1], site_admin, approval("Sepsis"))
    retire(rows := sample.rows(), "Asthma")
    call_command("load_vocabulary", sample.write_athena(tmp_path / "new", rows), stdout=io.StringIO())
    assert state(ward[1][0]).settled
    assert [row[:2] for row in cdm_tables.rows(project.pk)["CONCEPT_ANCESTOR"]] == [(FIRST, FIRST)]
    call_command("train", stdout=io.StringIO())
    assert [example.term.name for example in training_set.examples()] == ["Test 1"]


def test_a_list_moves_only_where_its_local_ids_mean_the_same(add, ward, project, site_admin):
    answer(ward[1][0], site_admin, to_local(project, add()))
    other = Project.objects.create(name="Other")
    add("Their own", to=other)
    with pytest.raises(UserError, match=f"do not define alike: {FIRST}"):
        projects.list_move(ward[0], to=other, user=site_admin)
    services.concept_change(other, FIRST, user=site_admin, name=NAME)
    projects.list_move(ward[0], to=other, user=site_admin)
    assert other.lists.get() == ward[0]
