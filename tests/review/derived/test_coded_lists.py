import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from mapper.codelists.models import CodeList, SourceCode
from mapper.ranking import own_codes
from mapper.ranking.models import Candidates
from mapper.vocabulary import loading, lookup, releases, sample, source_codes
from review.auto_accept import eligibility
from review.batches import listing, undoing
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.targets import targets_for
from review.learning import rank_jobs, training_set, triggers
from review.lists import coded, upgrade
from review.models import Batch, Decision, Status
from tests.mapper.vocabulary.helpers import GLUCOSE, add, athena, retire
from tests.review.derived.conftest import csv_file, records, settled, state_of
from tests.review.imports import browsing

DIABETES, ICD = "Type 2 diabetes mellitus", ("--coded-in", "ICD10")
ZZ119 = "Type 2 diabetes mellitus without complications"


@pytest.fixture
def rows():
    rows = sample.rows()
    add(rows, "Diabetes category", "diagnosis code", code="ZZ11", links=[("Maps to", DIABETES)])
    add(rows, "Unmapped", "diagnosis code", code="ZZ70.1", links=[("Is a", "Asthma, unspecified")])
    for name in ("Old meaning", "New meaning"):
        add(rows, name, "diagnosis code", code="ZZ11.5", links=[("Maps to", "Asthma")])
    add(rows, "Hearing", "diagnosis code", code="389", links=[("Maps to", "Asthma")])
    add(rows, "Value alone", "diagnosis code", code="ZZ71", links=[("Maps to value", "Asthma")])
    return rows


@pytest.fixture
def load(db, rows, tmp_path_factory, held_jobs):
    """Call it again after changing `rows`."""

    def run(how=loading.load):
        return how([athena(tmp_path_factory.mktemp("athena") / "download", rows)])

    run()
    return run


def test_spellings_are_one_code_but_a_point_never_moves(load):
    same = ["ZZ11.9", "ZZ119", "zz11.9", "ZZ11.9*", " ZZ 11.9† "]
    found = source_codes.find("ICD10", [*same, "ZZ1.19", "38.9", "ZZ11.5", "ZZ11.-"])
    assert {code: concept.code for code, concept in found.items()} == dict.fromkeys(same, "ZZ11.9") | {"ZZ11.-": "ZZ11"}
    assert list(source_codes.find("UCUM", ["mg/dL", "MG/DL", "%*"])) == ["mg/dL"]


def test_codes_and_counts_are_named_settled_and_only_the_rest_ranked(load, map_codes, ranked, rows, tmp_path):
    content = "n,icd\n9,zz119\n8,ZZ85.3\n7,ZZ02.2\n6,ZZ10\n5,ZZ11.77\n4,ZZ70.1\n3,ZZ11.5\n2,ZZ71\n"
    first = map_codes(content, "--coded-in", "icd-10", "--top", "1", "--out", tmp_path / "out.csv")
    mapped = settled(first)
    assert list(mapped) == ["zz119", "ZZ85.3", "ZZ02.2", "ZZ10"]
    assert mapped["ZZ85.3"] == [("", "History of event"), ("VALUE", "Malignant tumor of breast")]
    assert {name for _, name in mapped["ZZ02.2"]} == {"Salmonella infection", "Iridocyclitis"}
    record = records(first)["zz119"]
    assert (record.name, record.row.frequency, record.author, record.machine) == (ZZ119, 9, "ICD10", True)
    assert records(first)["ZZ70.1"].source_concept_id == rows["Unmapped"].id
    left = {"ZZ11.77", "ZZ70.1", "ZZ11.5", "ZZ71"}
    assert {code.code for code in SourceCode.objects.filter(pk__in=ranked)} == left
    assert {state.code.code for state in rank_jobs.rankable(first)} == left
    assert not training_set.states().exists()
    out = [
        (r["rank"], r["role"], r["settled_by"]) for r in csv_file(tmp_path / "out.csv") if r["source_code"] == "ZZ85.3"
    ]
    assert out == [("1", "MAPS_TO", "ICD10"), ("2", "MAPS_TO_VALUE", "ICD10")]

    call_command("export_mappings", "--list", "First", "--format", "stcm", "--out", tmp_path / "stcm.csv")
    row = csv_file(tmp_path / "stcm.csv")[0]
    assert (row["source_code"], int(row["source_concept_id"])) == ("zz119", rows[ZZ119].id)


def test_the_rest_are_offered_their_nearest_parents_targets(load, map_codes, client, site_admin, tmp_path):
    parents = source_codes.nearest_parents("ICD10", ["ZZ11.77", "ZZ11.91", "ZZ70.1", "ZZ11.5", "ZZ11.9", "QQ1"])
    expected = {"ZZ11.77": "ZZ11", "ZZ11.91": "ZZ11.9", "ZZ70.1": "ZZ45.9", "ZZ11.5": "ZZ11"}
    assert {code: parent.concept.code for code, parent in parents.items()} == expected
    assert not source_codes.nearest_parents("LOINC", [sample.rows()[GLUCOSE].code + "1"])

    first = map_codes("code,name\nZZ70.1,Qwerty\nZZ11.77,\n", *ICD, "--out", tmp_path / "out.csv")
    offered = [(row["source_code"], row["concept_name"]) for row in csv_file(tmp_path / "out.csv")]
    assert ("ZZ70.1", "Asthma") in offered
    assert [name for code, name in offered if code == "ZZ11.77"] == [DIABETES]
    client.force_login(site_admin)
    assert "Parent code ZZ45.9" in client.post(reverse("workbench-next", args=[first.pk])).json()["options"]
    assert not settled(first)


def test_a_code_beats_its_name_and_the_machine_but_never_a_person(load, map_codes, ranked, decide, rows):
    glucose = rows[GLUCOSE].code
    content = f"code,name,unit\n{glucose},Sepsis,a\n{glucose},Sepsis,b\n{glucose},Sepsis,c\n{glucose},Sepsis,d\n"
    first = map_codes(content, "--key", "unit")
    assert "--coded-in LOINC" in map_codes.said.getvalue()
    guess = Answer(Status.AUTO_ACCEPTED, targets_for([(sample.key("Sepsis"), "MAPS_TO")]))
    batch = Batch.objects.create(code_list=first, kind=Batch.Kind.AUTO_ACCEPT)
    services.record_many(batch=batch, rows=[Recorded(state_of(first, f"{glucose}|a").pk, guess, machine=True)])
    decide(first, f"{glucose}|b", "Asthma")
    decide(first, f"{glucose}|c", status=Status.FLAGGED)
    map_codes(content, "--coded-in", "LOINC")
    decide(first, f"{glucose}|d", status=Status.NOT_REVIEWED)
    written = Decision.objects.count()
    map_codes(content)
    assert settled(first) == {f"{glucose}|a": [("", GLUCOSE)], f"{glucose}|b": [("", "Asthma")]}
    assert Decision.objects.count() == written


def test_a_renamed_code_stays_settled_and_a_file_without_names_keeps_them(load, map_codes, ranked):
    map_codes("code,name\nZZ10,High\n", *ICD)
    map_codes("code,name\nZZ10,Raised\n")
    first = map_codes("code,count\nZZ10,4\nZZ119,3\n")
    assert {code: r.name for code, r in records(first).items() if r.settled} == {"ZZ10": "Raised", "ZZ119": ZZ119}


def test_new_codes_in_a_file_of_mappings_are_settled(load, map_codes, ranked, tmp_path):
    first = map_codes("code\nZZ10\n", *ICD)
    (tmp_path / "more.csv").write_text(f"code,name,concept_id\nZZ45.9,Wheeze,\nZZ119,Sugar,{sample.key('Sepsis')}\n")
    call_command("import_mappings", tmp_path / "more.csv", "--list", "First")
    mapped = settled(first)
    assert (mapped["ZZ45.9"], mapped["ZZ119"]) == ([("", "Asthma")], [("", "Sepsis")])


def test_a_settled_code_that_is_cleared_gets_candidates(load, map_codes, decide, run_jobs):
    first = map_codes("code,name\nZZ45.9,Sepsis\nZZ10,High\n", *ICD)
    decide(first, "ZZ45.9", status=Status.NOT_REVIEWED)
    triggers.follow_soon(first.pk)
    run_jobs()
    run_jobs()
    (row,) = Candidates.objects.all()
    assert row.mapping == [[sample.key("Asthma"), "MAPS_TO"]]
    assert not state_of(first, "ZZ45.9").settled


def test_without_the_setting_a_code_still_comes_before_its_name(load, map_codes, rows):
    first = map_codes("code,name\nZZ45.9,Sepsis\nzz85.3,Migraine\nZZ11.9,Type 2 diabetes mellitus\nLOCAL,Sepsis\n")
    found = {row.code.code: row for row in Candidates.objects.all()}
    assert found["ZZ45.9"].ranked[0][0] == sample.key("Asthma")
    assert [role for _, role in found["zz85.3"].mapping] == ["MAPS_TO", "MAPS_TO_VALUE"]
    assert [code for code in sorted(found) if "own_code" in found[code].doubts] == ["ZZ45.9", "zz85.3"]
    for typed in (None, eligibility.Typed("lexical", 0.01)):
        free = eligibility.options(first, typed, as_waiting=[row.pk for row in found.values()]).free
        assert {option.code_id for option in free} - {found["ZZ11.9"].pk} == {found["LOCAL"].pk}


@pytest.mark.parametrize(
    ("content", "vocabulary"),
    [
        ("ZZ459,Wheezy asthma\nZZ119,Diabetes\nX,Sepsis\n", "ICD10"),
        ("ZZ459,Sodium\nZZ119,Potassium\n389,Urea\n", ""),
        ("ZZ45.9,Sepsis\nX,Asthma\n", ""),
    ],
)
def test_local_codes_that_look_like_a_vocabularys_are_not_taken_for_them(load, map_codes, ranked, content, vocabulary):
    assert own_codes.vocabulary_of(map_codes(f"code,name\n{content}")) == vocabulary


def test_each_release_is_followed(load, map_codes, ranked, decide, rows):
    first = map_codes("code\nZZ45.9\nZZ10\nZZ90.0\nZZ99\nZZ11.9\n", *ICD)
    decide(first, "ZZ11.9", "Sepsis")
    retire(rows, "Multiple myeloma", ("Maps to", "Sepsis"))
    rows["Kahler disease"].links = rows[ZZ119].links = [("Maps to", "Iridocyclitis")]
    rows["Essential (primary) hypertension"].links = []
    add(rows, "New code", "diagnosis code", code="ZZ99", links=[("Maps to", "Sepsis")])
    before = settled(first)
    staged = load(loading.stage)
    assert upgrade.outcome(staged).queued == {first.pk: 1}
    loading.switch(staged.name)
    names = {"ZZ45.9": "Asthma", "ZZ90.0": "Iridocyclitis", "ZZ99": "Sepsis", "ZZ11.9": "Sepsis"}
    assert settled(first) == {code: [("", name)] for code, name in names.items()}
    assert state_of(first, "ZZ10").status == Status.NOT_REVIEWED
    loading.switch(releases.previous().name)
    assert settled(first) == before


def test_a_download_without_the_vocabulary_withdraws_nothing(load, map_codes, ranked, rows):
    first = map_codes("code\nZZ45.9\n", *ICD)
    for name in [name for name, row in rows.items() if row.vocabulary == "ICD10"]:
        del rows[name]
    load()
    assert not lookup.by_codes(["ZZ45.9"])
    assert settled(first) == {"ZZ45.9": [("", "Asthma")]}


def test_one_undo_takes_back_every_import_and_the_setting(load, map_codes, ranked, decide, site_admin):
    map_codes("code\nZZ10\nZZ45.9\n", *ICD)
    first = map_codes("code\nZZ119\n")
    decide(first, "ZZ10", "Sepsis")
    batch = listing.undoable_by(first, site_admin).get(kind=Batch.Kind.VOCABULARY)
    assert listing.summary(first, batch, site_admin) == "Settled by ICD10: 3 codes"
    assert undoing.take_back(batch, site_admin).count == 2
    assert (map_codes("code\nZZ119\n").coded_in, list(settled(first))) == ("", ["ZZ10"])
    assert len(settled(map_codes("code\nZZ119\n", *ICD))) == 3


def test_undoing_the_import_removes_its_settled_codes(load, map_codes, ranked, site_admin):
    first = map_codes("code\nZZ10\n", *ICD)
    undoing.take_back(first.batches.get(kind=Batch.Kind.UPLOAD), site_admin)
    assert not first.codes().exists()


def test_the_api_changes_the_setting(load, map_codes, ranked, client, site_admin, run_jobs, monkeypatch):
    monkeypatch.setattr(rank_jobs, "rank_list", lambda code_list, user: code_list.jobs.first())
    first = map_codes("code,name\nZZ10,High\n")
    client.force_login(site_admin)
    for vocabulary, status, count in (("ICD10", 200, 1), ("ICD11", 400, 1), ("LOINC", 200, 0)):
        url = reverse("api-list", args=[first.pk])
        assert client.patch(url, {"coded_in": vocabulary}, content_type="application/json").status_code == status
        run_jobs()
        assert coded.settled(first).count() == count


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("code\nZZ10\n", ("--coded-in", "ICD11"), "not one of the loaded vocabularies: .*ICD10"),
        ("what,n\nx,1\n", ICD, "No column was recognised as ICD10 codes"),
        ("code,count\nZZ10,1\n", (), "codes' names.*add --coded-in ICD10"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(load, map_codes, content, options, message):
    with pytest.raises(CommandError, match=message):
        map_codes(content, *options)
    assert not CodeList.objects.exists()


@pytest.mark.parametrize("header", ["loinc,count", "atc,count", "diagnosis,count", "source_concept_id,count"])
def test_the_preview_offers_the_vocabulary_whatever_the_header(load, rows, client, site_admin, header):
    client.force_login(site_admin)
    page = browsing.send(client, f"{header}\n{rows[GLUCOSE].code},4\n")
    assert "Yes, these codes are LOINC" in page.text
    preview = browsing.choose(client, page, coded_in="LOINC").context["preview"]
    assert (preview["ready"], preview["shown"]["new"]) == (True, [[rows[GLUCOSE].code, GLUCOSE, ""]])
