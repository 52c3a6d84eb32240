import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mapper import bulk
from mapper.codelists import changes, files
from mapper.codelists.keys import Keying
from mapper.codelists.models import PendingChange, SourceCode
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from mapper.jobs.models import Job
from mapper.vocabulary import sample
from review.browse import stats
from review.decisions.selectors import states_of
from review.exports import code_files, export
from review.imports import codes, staging
from review.models import CodeState, Decision, Status

FIRST = "code,name,unit,specimen,frequency\nGLU,Glucose,mg/dL,Serum,10\nNA,Sodium,mmol/L,Serum,20\n"
LONG = "a very long local code that goes on and on, well past fifty characters"


class Killed(BaseException):
    """Like a kill, it lets no clean-up run."""


def exported(code_list, format):
    export.export(subject=code_list, format=format, out=(out := io.BytesIO()))
    return list(csv.reader(io.StringIO(out.getvalue().decode("utf-8-sig"))))


def stcm(code_list):
    return sorted((row[0], int(row[4])) for row in exported(code_list, "stcm")[1:])


def contents(code_list):
    code_list.refresh_from_db()
    return list(code_list.codes().order_by("id").values_list("export_code", "name", "frequency", "vanished"))


def test_the_sample_loads_once(code_list):
    assert staging.load_sample_list().codes().count() == code_list.codes().count() > 55
    assert "Sample" in code_list.name


def test_ids_come_back_in_row_order_and_old_codes_stay(lab):
    first = staging.codes_add(lab, [CodeRow("A", "a"), CodeRow("B", "b")])
    again = staging.codes_add(lab, [CodeRow("C", "c"), CodeRow("A", "renamed"), CodeRow("C", "c")])
    assert again[1] == first[0] and again[0] == again[2] not in first
    assert [name for _, name, *_ in contents(lab)] == ["a", "b", "c"]
    assert states_of(lab).count() == 3


def test_lists_get_distinct_vocabulary_ids_that_fit(db):
    names = ("Laboratoire de l'hôpital nord", "Laboratoire de l'hôpital sud", "検査")
    ids = [staging.get_or_create_list(name).source_vocabulary_id for name in names]
    assert ids == ["Laboratoire_de_l_hop", "Laboratoire_de_l_h_2", "Local"]


def test_the_same_file_again_changes_nothing(upload, approve, state):
    upload(FIRST)
    approve("GLU")
    assert codes.summary(upload(FIRST)) == "2 codes read: nothing changed."
    assert (state("GLU").status, Decision.objects.count()) == (Status.APPROVED, 1)


def test_next_quarter_keeps_decisions_and_refreshes_counts(lab, upload, approve, state):
    upload(FIRST)
    approve("GLU")
    approve("NA", "Sepsis")
    counts = upload("code,name,unit,specimen,frequency\nGLU,GLUCOSE,mg/dL,serum,99\nK,Potassium,mmol/L,Serum,1\n")
    assert codes.summary(counts) == "2 codes read: 1 new, 1 changed, 1 with a new frequency, 1 vanished."
    assert (state("GLU").status, state("GLU").frequency, state("NA").code.vanished) == (Status.APPROVED, 99, True)
    assert stcm(lab) == [("GLU", sample.key("Asthma")), ("NA", sample.key("Sepsis"))]
    assert stats.of_list(lab).records == 120
    assert upload(FIRST)["returned"] == 1 and not state("NA").code.vanished


@pytest.mark.parametrize(("old", "new"), [("Glucose", "Lactate"), ("mg/dL", "mmol/L"), ("dL,Serum", "dL,Urine")])
def test_a_changed_meaning_reopens_the_code(lab, upload, approve, state, old, new):
    upload(FIRST)
    approve("GLU", comment="Checked with the lab.")
    assert upload(FIRST.replace(old, new))["reopened"] == 1
    reopened = state("GLU")
    assert (reopened.status, reopened.settled, stcm(lab)) == (Status.REOPENED, False, [])
    assert [target.name for target in reopened.decision.targets.all()] == ["Asthma"]
    assert new.split(",")[-1] in reopened.last.comment and "Checked with the lab." in reopened.decision.comment
    assert new.split(",")[-1].casefold() in reopened.search_text


def test_corrected_columns_are_remembered(upload):
    upload("Nr,Tekst,id\nGLU,Glucose,1\n", columns={"code": "Nr", "name": "Tekst"})
    assert upload("Nr,Tekst,id\nGLU,Glucose,2\n")["new"] == 0


def test_an_undecided_code_changes_without_being_reopened(upload, state):
    upload(FIRST)
    assert upload(FIRST.replace("Glucose", "Lactate"))["reopened"] == 0
    assert (state("GLU").status, state("GLU").code.name) == (Status.NOT_REVIEWED, "Lactate")


@pytest.mark.parametrize(
    "again", ["code,name\nGLU,Glucose\n", "code,frequency\nGLU,10\n", "code,name,unit,specimen\nGLU,Glucose,,\n"]
)
def test_a_missing_column_reopens_and_erases_nothing(upload, approve, state, again):
    upload(FIRST)
    approve("GLU")
    upload(again)
    code = state("GLU").code
    assert (state("GLU").status, code.name, code.unit, code.frequency) == (Status.APPROVED, "Glucose", "mg/dL", 10)


def test_other_extra_columns_keep_the_work_and_the_exports_square(lab, upload, approve, state):
    upload("code,name,unit,site\nGLU,Glucose,mg/dL,North\nNA,Sodium,mmol/L,North\nK,Potassium,mmol/L,North\n")
    approve("GLU")
    counts = upload(
        "code,name,unit,specimen,low,high\nGLU,Glucose,mg/dL,Serum,70,110\nNA,Sodium,mmol/L,Serum,135,145\n"
    )
    assert (counts["new"], counts["reopened"], state("GLU").status) == (0, 0, Status.APPROVED)
    assert lab.extra_columns == ["site", "low", "high"]
    assert state("GLU").code.extra == {"site": "North", "low": "70", "high": "110"}
    for format in ("usagi", "table"):
        rows = exported(lab, format)
        assert len(rows) == 4 and len({len(row) for row in rows}) == 1
        assert any("low" in header for header in rows[0])


def test_one_code_with_several_names_keeps_each_decision(lab, upload, approve, state):
    upload("code,name\nEDU,12 years\nEDU,16 years\n")
    approve("EDU|12 years", "Asthma")
    approve("EDU|16 years", "Sepsis")
    upload("code,name\nEDU,18 years\nEDU,16 years\nEDU,12 years\n")
    assert state("EDU|18 years").status == Status.NOT_REVIEWED
    assert stcm(lab) == [("EDU|12 years", sample.key("Asthma")), ("EDU|16 years", sample.key("Sepsis"))]


def test_a_chosen_key_keeps_the_work_and_can_go_back(lab, upload, approve, state):
    upload(FIRST)
    approve("GLU")
    approve("NA", "Sepsis")
    two_units = FIRST.replace("frequency\n", "frequency\nGLU,Glucose,mmol/L,Serum,3\n")
    counts = upload(two_units, key=["unit"])
    assert (counts["new"], counts["recoded"], counts["vanished"], lab.keying.pattern) == (1, 2, 0, "{code}|{unit}")
    assert stcm(lab) == [("GLU|mg/dL", sample.key("Asthma")), ("NA|mmol/L", sample.key("Sepsis"))]
    with pytest.raises(UserError, match="no column for: unit"):
        upload("code,name\nGLU,Glucose\n")
    assert upload(two_units, key=[])["new"] == 0
    assert stcm(lab) == [("GLU|mg/dL", sample.key("Asthma")), ("NA", sample.key("Sepsis"))]


def test_a_key_column_that_the_list_never_had_keeps_the_work(upload, approve, state):
    upload("code,name\nNA,Sodium\n")
    approve("NA")
    upload("code,name,unit\nNA,Sodium,mmol/L\nGLU,Glucose,mg/dL\nGLU,Glucose,mmol/L\n", key=["unit"])
    assert state("NA|mmol/L").status == Status.APPROVED


@given(st.lists(st.tuples(*[st.text("a|", max_size=3)] * 2), unique=True), st.booleans())
def test_two_keys_never_share_an_export_code(pairs, short_codes):
    rows = [CodeRow(code * 20, "name", unit=unit) for code, unit in pairs] + [CodeRow(c, "n", unit=u) for c, u in pairs]
    new = changes.plan(None, rows, Keying(("unit",), "|", short_codes)).new
    assert len({code.export_code for code in new}) == len({(row.code, row.unit) for row in rows})
    assert not short_codes or all(len(code.export_code) <= 50 for code in new)


def test_a_later_upload_cannot_take_an_export_code(lab, upload):
    upload("code,name,unit\nA|B,first,C\n", key=["unit"])
    upload("code,name,unit\nA,second,B|C\nA|B,first,C\n")
    assert [(code[:2], name) for code, name, *_ in contents(lab)] == [("A|", "first"), ("LV", "second")]


def test_a_long_code_is_reported_never_cut_and_can_go_short(lab, read, upload, approve):
    content = f'code,name\n"{LONG}",Long\nOK,Short\n'
    (file := read(content)).plan(None)
    assert [(problem.title, problem.rows) for problem in file.problems.all()] == [(files.OVER_LONG, [(2, LONG)])]
    upload(content)
    approve(LONG)
    assert codes.recode(lab, separator="|", short_codes=True) == 1
    ((short, _),) = stcm(lab)
    assert short == read(content, short_codes=True).plan(None).new[0].export_code and len(short) <= 50
    upload(content)
    code_files.write_look_up(out := io.BytesIO(), lab)
    assert list(csv.reader(io.StringIO(out.getvalue().decode())))[1:] == [[short, "Lab", LONG], ["OK", "Lab", "OK"]]


def test_one_bad_row_stops_the_whole_file(lab, upload):
    upload(FIRST)
    before = contents(lab)
    with pytest.raises(UserError, match="line 3"):
        upload("code,name,frequency\nK,Potassium,1\nGLU,Lactate,lots\n")
    assert contents(lab) == before


def numbered(count, name):
    return "code,name,frequency\n" + "".join(f"C{n},{name} {n},{len(name)}\n" for n in range(count))


@pytest.mark.parametrize("stop", [Killed, RuntimeError])
@pytest.mark.parametrize("after", [1, 2, 3])
def test_an_import_that_stops_shows_nothing_and_can_be_repeated(lab, read, upload, monkeypatch, stop, after):
    monkeypatch.setattr(bulk, "CHUNK_SIZE", 2)
    upload(numbered(4, "old"))
    before, calls = contents(lab), []

    def interrupt(*_):
        assert contents(lab) == before
        calls.append(1)
        if len(calls) > after:
            raise stop

    with pytest.raises(stop):
        codes.file_import(lab, read(numbered(8, "newer"), lab), progress=interrupt)
    assert contents(lab) == before and stats.of_list(lab).codes == 4
    assert stop is Killed or SourceCode.objects.count() == 4
    upload(numbered(5, "old"))
    assert contents(lab) == [*before, ("C4", "old 4", 3, False)]
    assert (SourceCode.objects.count(), CodeState.objects.count(), PendingChange.objects.count()) == (5, 5, 0)


def test_an_import_killed_after_its_commit_is_finished_by_a_job(lab, upload, approve, state, monkeypatch, run_jobs):
    monkeypatch.setattr(bulk, "CHUNK_SIZE", 2)
    upload(numbered(5, "old"))
    approve("C4")
    apply, calls = staging._apply_batch, []

    def dies_second_time(code_list, size):
        calls.append(1)
        if len(calls) == 2:
            raise Killed
        return apply(code_list, size)

    monkeypatch.setattr(staging, "_apply_batch", dies_second_time)
    with pytest.raises(Killed):
        upload(numbered(6, "newer"))
    assert (state("C4").code.name, state("C4").status) == ("old 4", Status.APPROVED)
    run_jobs()
    assert contents(lab) == [(f"C{n}", f"newer {n}", 5, False) for n in range(6)]
    assert (state("C4").status, lab.changes_committed) == (Status.REOPENED, False)


def test_a_finished_import_leaves_no_job_behind(upload, monkeypatch):
    monkeypatch.setattr(bulk, "CHUNK_SIZE", 2)
    upload(numbered(5, "old"))
    upload(numbered(5, "newer"))
    assert not Job.objects.filter(kind="finish_upload").exists()
