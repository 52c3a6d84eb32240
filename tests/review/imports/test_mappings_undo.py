"""Taking back an import of mappings, with the codes, suggestions and dates that it brought."""

import pytest

from mapper import bulk
from review.batches.undoing import take_back
from review.imports import upload_undo
from review.models import Batch, Replaced, Status
from tests.review.formats.helpers import TABLE, USAGI, A, B, bring, exported, rows, standing, titles

CODES = "code,name\n1,One\n2,Two\n"
EARLIER = f"{USAGI}2,Two,1,UNCHECKED,ann,{A},,\n"
WRONG = f"""sourceCode,sourceName,ADD_INFO:Ward,matchScore,mappingStatus,conceptId
1,One,East,0.5,APPROVED,{A}
2,Two,East,0.6,UNCHECKED,{B}
3,Three,West,0.7,APPROVED,{B}
4,Four,West,0.8,UNCHECKED,{A}
"""
DATED = (
    "source_code,source_concept_id,source_vocabulary_id,source_code_description,target_concept_id,valid_start_date,"
    f"valid_end_date\n1,2000000777,Lab,One,{A},2011-02-03,2018-04-05\n"
)


@pytest.fixture
def undo(site_admin, held_jobs):
    return lambda batch_id: take_back(Batch.objects.get(pk=batch_id), site_admin, wait=True).count


def exports():
    return [exported(format, "Lab")[0] for format in ("table", "stcm", "usagi", "lookup")]


def cdm_cells():
    return [(row["source_concept_id"], row["valid_start_date"], row["valid_end_date"]) for row in rows("stcm", "Lab")]


@pytest.mark.parametrize("chunk_size", [1, 1000])
def test_an_undo_restores_every_export(upload, undo, monkeypatch, chunk_size):
    monkeypatch.setattr(bulk, "CHUNK_SIZE", chunk_size)
    upload(CODES)
    bring(EARLIER, "Lab")
    before, batch_id = exports(), bring(WRONG, "Lab").batch_id
    assert Batch.objects.get(pk=batch_id).size == undo(batch_id) == 4
    assert exports() == before


def test_a_file_of_suggestions_has_an_undo_and_a_repeat_has_none(upload, undo):
    upload(CODES)
    before, batch_id = exports(), bring(WRONG, "Lab", suggestions=True).batch_id
    assert bring(WRONG, "Lab", suggestions=True).batch_id is None
    assert undo(batch_id) == 4
    assert exports() == before


def test_an_added_code_stays_if_somebody_has_answered_it(lab, approve, undo):
    batch_id = bring(WRONG, "Lab").batch_id
    lab.refresh_from_db()
    approve("4", "Migraine")
    undo(batch_id)
    assert standing("Lab") == {"4": (Status.APPROVED, [B])}


def test_what_later_imports_brought_is_left_alone(lab, upload, undo):
    batch_id = bring(WRONG, "Lab").batch_id
    lab.refresh_from_db()
    upload("code,name,count\n1,One,7\n")
    bring(EARLIER, "Lab")
    undo(batch_id)
    assert standing("Lab") == {code: (Status.NOT_REVIEWED, [A] * (code == "2")) for code in "1234"}


def test_an_undone_import_does_not_keep_the_codes_of_an_undone_upload(lab, upload, undo):
    upload(CODES)
    undo(bring(f"{TABLE}1,One,{A}\n", "Lab").batch_id)
    undo(upload_undo.standing(lab).get().pk)
    assert standing("Lab") == {}


@pytest.mark.parametrize(("concept", "overwrite"), [("Asthma", False), ("Migraine", True)])
def test_an_answered_code_takes_the_files_dates_and_source_concept(upload, approve, undo, concept, overwrite):
    upload(CODES)
    approve("1", concept)
    before, report = exports(), bring(DATED, "Lab", overwrite=overwrite)
    assert "Codes that take the file's source concept id or dates: 1." in report.lines()
    assert cdm_cells() == [("2000000777", "2011-02-03", "2018-04-05")]
    undo(report.batch_id)
    assert exports() == before


def test_a_file_that_agrees_never_replaces_or_drops_dates(lab, upload, approve):
    upload(CODES)
    approve("2")
    bring(DATED, "Lab")
    before = exports()
    assert "keeps those" in titles(bring(DATED.replace("2011", "2012"), "Lab"))[0]
    for same in (f"{TABLE}1,One,{A}\n", exported("stcm", "Lab")[0]):
        assert bring(same, "Lab").batch_id is None
    assert exports() == before


def test_old_values_are_dropped_once_they_are_undone_or_far_back(lab, upload, undo, monkeypatch):
    monkeypatch.setattr(upload_undo, "KEPT_IMPORTS", 2)
    for count in range(1, 6):
        upload(f"code,name,count\n1,One,{count}\n")
    assert upload_undo.standing(lab).count() == 3
    undo(undone := upload_undo.standing(lab).latest("pk").pk)
    upload(CODES)
    assert Replaced.objects.filter(batch=undone).count() == 1
