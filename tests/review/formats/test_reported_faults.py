"""Faults that users of other mapping tools have reported."""

import csv
import io

import pytest
from django.core.management import CommandError, call_command

from mapper.codelists import reading
from mapper.codelists.rows import CodeRow
from review.decisions.answers import Answer
from review.imports import staging
from review.lists import upgrade
from review.models import Status
from review.records import cdm
from tests.review.decisions.helpers import answer, new_list, state
from tests.review.formats.helpers import (
    STCM,
    TABLE,
    UNIT,
    USAGI,
    A,
    B,
    C,
    approval,
    bring,
    exported,
    records,
    retire_asthma,
    rows,
    standing,
    text_of,
    titles,
)

pytestmark = pytest.mark.usefixtures("vocabulary")


def test_one_code_with_several_names_keeps_an_answer_for_each():
    earlier = f"{USAGI}EDU,12 years,1,APPROVED,,{A},,\nEDU,16 years,1,APPROVED,,{B},,\n"
    bring(earlier)
    bring(f"{earlier}EDU,18 years,1,UNCHECKED,,0,,\n")
    assert standing() == {
        "EDU|12 years": ("approved", [A]),
        "EDU|16 years": ("approved", [B]),
        "EDU|18 years": ("not_reviewed", []),
    }
    assert [row["source_code"] for row in rows("stcm")] == ["EDU|12 years", "EDU|16 years"]
    new_list("By code", [CodeRow("EDU", "12 years")])
    bring(earlier, "By code")
    assert standing("By code") == {"EDU": ("approved", [A]), "EDU|16 years": ("approved", [B])}


def test_a_unit_never_becomes_an_event(site_admin):
    _, (pk,) = new_list("Ward", [CodeRow("TEMP", "Temperature")])
    answer(pk, site_admin, approval(A, (UNIT, "MAPS_TO_UNIT")))
    assert [row["target_concept_id"] for row in rows("stcm")] == [str(A)]
    assert "Left out, MAPS_TO_UNIT targets, for which this format has no place: 1." in exported("stcm")[1].lines()
    assert f"{UNIT},Maps to unit" in text_of("concept")


def test_a_retired_target_loses_neither_the_decision_nor_the_old_file(site_admin, tmp_path, monkeypatch):
    _, ids = new_list("Ward", [CodeRow("C1", "One"), CodeRow("C2", "Two")])
    answer(ids[0], site_admin, approval(A, comment="Per the lab"))
    answer(ids[1], site_admin, approval(C))
    retire_asthma(tmp_path)
    kept = rows("usagi")[0]
    assert (kept["mappingStatus"], kept["conceptId"], kept["comment"]) == ("INVALID_TARGET", str(A), "Per the lab")
    assert [heir.concept.key for heir in upgrade.proposals(Answer.of(state(ids[0]).decision).targets)[0]] == [B]
    out = tmp_path / "out" / "map.csv"
    out.parent.mkdir()
    out.write_text("old")
    call_command("export_mappings", list="Ward", format="stcm", out=out)
    written = out.read_text()
    assert (str(A) in written, str(C) in written) == (False, True)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(cdm, "description", full)
    with pytest.raises(CommandError, match="disk is full"):
        call_command("export_mappings", list="Ward", format="stcm", out=out)
    assert [path.read_text() for path in out.parent.iterdir()] == [written]


@pytest.mark.parametrize("format", ["usagi", "table"])
def test_rows_with_other_extra_columns_have_equal_cell_counts(format):
    code_list, _ = new_list("Ward", [CodeRow("1", "One", unit="mg")])
    staging.codes_add(code_list, [CodeRow("2", "Two", extra={"low": "1", "high": "2"})])
    bring(f"code,name,unit,ward,concept_id\n1,One,mg,East,{A}\n3,Three,,West,\n")
    table = list(csv.reader(io.StringIO(text_of(format))))
    assert (len(table), len(set(map(len, table)))) == (4, 1)
    assert standing()["1"] == ("approved", [A])


def test_an_equivalence_is_exported_only_where_it_was_stated(site_admin):
    _, ids = new_list("Ward", [CodeRow(f"C{n}", "Name") for n in (1, 2, 3)])
    for pk, given in zip(ids, (approval(A, equivalence="WIDER"), approval(A), Answer(Status.FLAGGED)), strict=True):
        answer(pk, site_admin, given)
    assert [row["equivalence"] for row in rows("usagi")] == ["WIDER", "UNREVIEWED", "UNREVIEWED"]


def test_an_earlier_source_to_concept_map_applies_and_gives_both_counts():
    new_list("Ward", [CodeRow("A", "Alpha"), CodeRow("B", "Beta")])
    lines = bring(f"{STCM}A,OLD,Alpha test,{A},\n").lines()
    assert standing() == {"A": ("approved", [A]), "B": ("not_reviewed", [])}
    assert "Answers taken from the file: 1 (Approved: 1)." in lines
    assert "Codes of the list that are not in the file (1 not reviewed): 1." in lines


def test_a_padded_code_is_the_same_code():
    assert reading.TRIMMED in titles(bring(f"{TABLE}GLU ,Glucose,{A}\nGLU,Glucose,{A}\n"))
    assert standing() == {"GLU": ("approved", [A])}


@pytest.mark.parametrize("format", ["usagi", "table", "xlsx"])
def test_no_match_not_clinical_and_several_targets_come_back_as_themselves(mixed, format):
    bring(exported(format)[0], "Copy")
    assert standing("Copy") == standing()
    assert [records("Copy")[code].status for code in ("NONE", "JUNK")] == ["no_match", "not_clinical"]
