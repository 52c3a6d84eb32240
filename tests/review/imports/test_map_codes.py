import csv
import io

import pytest
from django.core.management import CommandError, call_command

from mapper.codelists.models import CodeList
from mapper.vocabulary import sample
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.builders import Recorded
from review.decisions.targets import targets_for
from review.exports import code_files
from review.models import Batch, CodeState, Status

HEADER = ["source_code", "rank", "concept_id", "score", "confidence", "auto_accepted", "concept_code"]


@pytest.fixture
def map_codes(saved, tmp_path):
    """Run the command on this content, and return the rows of --out by code."""

    def run(content, *options):
        out = tmp_path / "out.csv"
        call_command("map_codes", saved(content), "--list", "Lab", "--out", out, *options, stderr=run.said)
        by_code = {}
        with out.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                by_code.setdefault(row["source_code"], []).append(row)
        return by_code

    run.said = io.StringIO()
    return run


def test_out_holds_the_files_codes_with_their_candidates(vocabulary, map_codes):
    found = map_codes('source_code,source_name\n007,Asthma\n"-a,""b",=Migraine with aura\n', "--top", 2)
    assert list(found) == ["007", '-a,"b']
    assert list(found["007"][0])[:7] == HEADER
    assert [row["rank"] for row in found['-a,"b']] == ["1", "2"]
    assert found["007"][0]["concept_id"] == str(sample.key("Asthma"))
    assert 0 <= float(found["007"][0]["confidence"]) <= 1
    assert found['-a,"b'][0]["source_name"] == "'=Migraine with aura"
    code_list = CodeList.objects.get()
    assert code_list.target_domains == code_list.target_vocabularies == []

    assert list(map_codes("source_code,source_name\n008,Sepsis\n", "--ranker", "lexical")) == ["008"]
    assert CodeList.objects.get().codes().filter(vanished=False).count() == 3


def test_an_accepted_candidate_is_marked(lab, map_codes):
    map_codes("code,name\nA,Migraine\n")
    (code_id,) = CodeState.objects.values_list("pk", flat=True)
    answer = Answer(Status.AUTO_ACCEPTED, targets_for([(sample.key("Migraine"), "MAPS_TO")]))
    batch = Batch.objects.create(code_list=lab, kind=Batch.Kind.AUTO_ACCEPT)
    services.record_many(batch=batch, rows=[Recorded(code_id, answer, machine=True)])
    code_files.write_candidates(out := io.BytesIO(), [code_id], 2)
    assert [row["auto_accepted"] for row in csv.DictReader(io.StringIO(out.getvalue().decode()))] == ["1", "0"]


def test_options_name_the_columns_key_and_targets(vocabulary, map_codes):
    options = [
        "--code-column",
        "k",
        "--name-column",
        "t",
        "--key",
        "site",
        "--domain",
        "condition",
        "--vocabulary",
        "SNOMED",
    ]
    map_codes("k;t;site;source_name_local\n1;Asthma;North;Astma\n", *options)
    code_list = CodeList.objects.get()
    assert (code_list.target_domains, code_list.target_vocabularies) == (["Condition"], ["SNOMED"])
    assert list(code_list.codes().values_list("export_code", "local_name")) == [("1|North", "Astma")]


def test_a_target_column_is_offered_but_decides_nothing(vocabulary, map_codes):
    found = map_codes(f"code,name,target_concept_id\nA,Blood poisoning,{sample.key('Sepsis')}\n", "--top", 5)
    assert str(sample.key("Sepsis")) in [row["concept_id"] for row in found["A"]]
    assert CodeState.objects.get().status == Status.NOT_REVIEWED


def test_supplied_concepts_narrow_and_an_unknown_one_is_named(vocabulary, map_codes):
    rows = f"1234,Multiple myeloma,{sample.key('Kahler disease')}\n2,Asthma,424242\n3,Tablet 850 mg,Z10BA02\n"
    found = map_codes("code,name,concept_ids\n" + rows)
    assert [found[code][0]["concept_name"] for code in ("1234", "2")] == ["Multiple myeloma", "Asthma"]
    assert found["3"][0]["concept_name"] == "metformin 850 MG Oral Tablet"
    assert "line 3: 424242" in map_codes.said.getvalue()


def test_the_key_of_a_list_in_use_widens_only_when_asked(lab, upload, map_codes):
    upload("code,name,unit\nGLU,Glucose,mg/dL\n")
    two_units = "code,name,unit\nGLU,Glucose,mg/dL\nGLU,Glucose,mmol/L\n"
    assert {row["export_code"] for row in map_codes(two_units)["GLU"]} == {"GLU", "GLU|mmol/L"}
    found = map_codes(two_units, "--key", "unit")
    assert {row["export_code"] for row in found["GLU"]} == {"GLU|mg/dL", "GLU|mmol/L"}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "empty"),
        ('code,name,n\nA,a,"two\nlines"\n', [], "line 2"),
        ("code,name\nA,a\n", ["--domain", "Conditions"], "not one of the loaded domains: Condition"),
        ("code,name\nA,a\n", ["--top", "0"], "--top"),
        ("code,name\nA,a\n", ["--out", "no/such/folder.csv"], "folder is missing"),
        ("code,name\nA,a\n", ["--list", " "], "name must be"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(vocabulary, map_codes, tmp_path, content, options, message):
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(CommandError, match=message) as raised:
        map_codes(content, *options)
    assert "\n" not in str(raised.value)
    assert not CodeList.objects.exists() and (tmp_path / "out.csv").read_text() == "earlier"


def test_it_needs_a_vocabulary(db, map_codes):
    with pytest.raises(CommandError, match="load_vocabulary"):
        map_codes("code,name\nA,a\n")
    assert not CodeList.objects.exists()
