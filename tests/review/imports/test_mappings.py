import pytest

from mapper.codelists import ambiguous
from mapper.codelists.models import CodeList, Membership, Role, SourceCode
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from mapper.jobs.models import Job
from mapper.vocabulary import sample
from review.decisions import services
from review.exports import releases
from review.imports import diff, mappings, matching, readers, staging
from review.learning import training_set
from review.models import Batch, CodeState, Decision
from tests.review.decisions.helpers import answer, auto_accept, new_list
from tests.review.formats.helpers import (
    GLUCOSE,
    NON_STANDARD,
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
    rows,
    standing,
    the_list,
    titles,
)

pytestmark = pytest.mark.usefixtures("vocabulary")


def test_a_plain_table_approves_each_row_that_has_a_target():
    bring(
        "source_code,source_name,unit,frequency,target_concept_id,target_code,target_name,ward\n"
        f"007,Both,mg,12,{A},,Asthma,East\n2,Open,,,,,,\n007,Both,mg,12,{B},,Migraine,East\n"
        f"3,Zero,,,0,,,\n4,By code,,,,{GLUCOSE.code},,\n5,As Excel has it,,,{C}.0,,,\n"
    )
    assert standing() == {
        "007": ("approved", [A, B]),
        "2": ("not_reviewed", []),
        "3": ("no_match", []),
        "4": ("approved", [GLUCOSE.id]),
        "5": ("approved", [C]),
    }
    row = records()["007"].row
    assert (row.frequency, row.unit, row.extra) == (12, "mg", {"ward": "East"})
    assert [example.concepts for example in training_set.examples()] == [(A, B), (GLUCOSE.id,), (C,)]


def test_a_number_in_a_column_of_codes_is_not_taken_for_an_id():
    bring(f"code,name,target_code\n1,One,{A}\n2,Two,{sample.rows()['Migraine'].code}\n")
    assert standing() == {"1": ("invalid_target", [None]), "2": ("approved", [B])}


def test_a_status_column_counts_unless_the_user_says_that_there_is_none():
    bring(f"code,name,concept_id,status\n1,One,{A},Approved\n2,Two,{A},ask Monday\n")
    assert [status for status, _ in standing().values()] == ["approved", "not_reviewed"]
    bring(f"code,name,concept_id,status\n1,One,{A},Active\n", "Other", columns={"status": ""})
    assert records("Other")["1"].status == "approved"
    assert records("Other")["1"].row.extra == {"status": "Active"}


def test_unchecked_rows_and_targets_called_suggestions_decide_nothing():
    bring(f"{USAGI}1,One,5,UNCHECKED,,{A},MAPS_TO,\n2,Two,5,AUTO_MAPPED_TO_1,,{B},MAPS_TO,\n")
    bring(f"{TABLE}3,Three,{C}\n", suggestions=True)
    assert [record.row.suggested for record in records().values()] == [[str(A)], [str(B)], [str(C)]]
    assert not Decision.objects.exists()
    assert rows("stcm") == []


def test_a_comment_on_an_unchecked_row_is_in_the_history_once():
    for _ in range(2):
        bring(f"{USAGI}1,One,5,UNCHECKED,reviewer1,{A},MAPS_TO,Ask the lab\n")
    row = Decision.objects.get()
    assert (row.status, row.comment, row.targets.count()) == ("not_reviewed", "Ask the lab", 0)
    assert [(row["conceptId"], row["comment"]) for row in rows("usagi")] == [(str(A), "Ask the lab")]


def test_a_file_of_ranked_candidates_approves_none_of_them():
    bring(
        "source_code,rank,concept_id,score,confidence,auto_accepted\n"
        f"1,1,{A},0.9,0.9,1\n1,2,{B},0.1,0.1,0\n2,1,{B},0.5,0.4,0\n2,2,{C},0.4,0.3,0\n"
    )
    assert standing() == {"1": ("auto_accepted", [A]), "2": ("not_reviewed", [B])}
    assert rows("stcm") == []


@pytest.mark.parametrize(
    ("machines", "trained"), [(None, [(A,), (B,)]), (["HUS"], [(A,), (C,)]), ([], [(A,), (B,), (C,)])]
)
def test_machines_rows_never_train(machines, trained):
    authors = {"reviewer1": A, "HUS": B, "Automatic update": C, "<auto>": GLUCOSE.id}
    text = "".join(f"{key},Name,1,APPROVED,{author},{key},MAPS_TO,\n" for author, key in authors.items())
    bring(USAGI + text, machines=machines)
    assert [example.concepts for example in training_set.examples()] == trained
    assert len(rows("stcm")) == 4


def test_machines_rows_can_be_held_back_from_the_etl():
    bring(f"{USAGI}1,One,1,APPROVED,etl,{A},MAPS_TO,\n", hold_machines=True)
    assert rows("stcm") == []
    assert len(rows("stcm", unsettled=True)) == 1


@pytest.mark.parametrize("format", ["usagi", "table", "xlsx", "stcm"])
@pytest.mark.parametrize("settled", [True, False])
def test_auto_accepts_that_come_back_are_still_the_machines(format, settled):
    code_list, ids = new_list("Ward", [CodeRow("1", "One")])
    batch = auto_accept(code_list, ids)
    if settled:
        services.settle(batch=batch)
    data, _ = exported(format, unsettled=True)
    assert bring(data).unchanged == 1
    bring(data, "Copy")
    copy = records("Copy")["1"]
    assert (copy.status, copy.machine, copy.settled) == ("auto_accepted", True, settled)
    assert training_set.examples() == []


def test_unknown_and_non_standard_targets_are_kept_marked_and_left_out():
    report = bring(f"{TABLE}1,One,{A}\n1,One,424242\n2,Two,{NON_STANDARD}\n3,Three,ask\n4,Four,{B}\n")
    assert titles(report) == [diff.UNKNOWN_TARGET, diff.NOT_STANDARD]
    assert standing()["1"] == ("invalid_target", [A, 424242])
    assert standing()["2"] == ("invalid_target", [NON_STANDARD])
    assert records()["3"].targets[0].code == "ASK"
    assert [row["source_code"] for row in rows("stcm", unsettled=True)] == ["4"]
    assert len(training_set.examples()) == 1


@pytest.mark.parametrize("format", ["usagi", "table", "xlsx", "stcm"])
def test_importing_a_file_again_changes_nothing(mixed, format):
    data, _ = exported(format)
    bring(data, "Copy")
    before = (records(), records("Copy"), Decision.objects.count(), Batch.objects.count())
    for name in ("Copy", "Ward"):
        report = bring(data, name, overwrite=True)
        assert (report.new_codes, report.recorded, report.conflict_count, report.suggested) == (0, {}, 0, 0)
    assert before[2:] == (Decision.objects.count(), Batch.objects.count())
    assert before[1] == records("Copy")
    assert exported(format)[0] == data


def test_a_conflict_is_shown_and_the_list_wins_unless_told_otherwise(site_admin):
    _, ids = new_list("Ward", [CodeRow("1", "One"), CodeRow("2", "Two"), CodeRow("3", "Three")])
    for pk in ids:
        answer(pk, site_admin, approval(A))
    text = f"{TABLE}1,One,{B}\n2,Two,{B}\n3,Three,\n"
    report = bring(text)
    assert [(c["code"], c["here"]["author"], c["file"]["targets"]) for c in report.conflicts] == [
        (code, "admin1", [f"{B} Migraine"]) for code in "12"
    ]
    assert [targets for _, targets in standing().values()] == [[A], [A], [A]]
    bring(text, take=[report.conflicts[1]["token"]])
    assert [targets for _, targets in standing().values()] == [[A], [B], [A]]
    bring(text, overwrite=True)
    assert [targets for _, targets in standing().values()] == [[B], [B], [A]]


def test_an_answer_given_after_the_preview_is_never_overwritten(site_admin):
    _, (pk,) = new_list("Ward", [CodeRow("1", "One")])
    answer(pk, site_admin, approval(A))
    seen = bring(f"{TABLE}1,One,{B}\n")
    answer(pk, site_admin, approval(C))
    assert bring(f"{TABLE}1,One,{B}\n", take=[seen.conflicts[0]["token"]]).overwritten == 0
    with pytest.raises(UserError, match="changed since the preview"):
        bring(f"{TABLE}1,One,{B}\n", overwrite=True, conflicts_seen=seen.conflicts_digest)
    assert standing() == {"1": ("approved", [C])}


def test_an_answer_for_another_name_or_unit_comes_in_reopened():
    new_list("Ward", [CodeRow("1", "Sodium"), CodeRow("2", "Glucose", unit="mg/dL"), CodeRow("3", "UREA")])
    bring(f"{USAGI}1,Potassium,1,APPROVED,reviewer1,{A},MAPS_TO,\n3,Urea,1,APPROVED,reviewer1,{A},MAPS_TO,\n")
    bring(f"code,name,unit,concept_id\n2,Glucose,mmol/L,{A}\n")
    assert [status for status, _ in standing().values()] == ["reopened", "reopened", "approved"]
    assert records()["1"].name == "Sodium"


def test_a_file_without_the_keys_other_columns_matches_only_where_that_is_certain():
    bring("code,name,unit,concept_id\nGLU,Glucose,mg/dL,\nGLU,Glucose,mmol/L,\nNA,Sodium,mmol/L,\n")
    report = bring(f"{TABLE}GLU,Glucose,{A}\nNA,Sodium,{B}\n")
    assert titles(report) == [ambiguous.UNPLACED]
    assert [targets for _, targets in standing().values()] == [[], [], [B]]
    bring(f"{STCM}GLU|mmol/L,Ward,Glucose,{C},\n")
    assert standing()["GLU|mmol/L"] == ("approved", [C])


def test_one_code_in_two_panels_keeps_two_answers():
    bring(f"code,name,panel,concept_id\nPH,pH,Arterial,{A}\nPH,pH,Venous,{B}\n")
    assert standing() == {"PH|Arterial": ("approved", [A]), "PH|Venous": ("approved", [B])}


@pytest.mark.parametrize(
    "second", [f"1,One,1,UNCHECKED,,{B},MAPS_TO,\n", f"2,Two,1,UNCHECKED,,0,,\n1,One,1,APPROVED,,{B},MAPS_TO,\n"]
)
def test_a_code_that_the_file_answers_in_two_ways_is_flagged(second):
    report = bring(f"{USAGI}1,One,1,APPROVED,,{A},MAPS_TO,\n{second}")
    assert standing()["1"] == ("flagged", [A, B])
    assert matching.DISAGREE in titles(report)


def test_source_to_concept_map_skips_retired_rows_and_never_mixes_vocabularies():
    text = f"{STCM}1,LAB,One,{A},D\n1,LAB,One,{B},\n1,ICU,Other,{C},\n"
    with pytest.raises(UserError, match=r"several source vocabularies.*Choose the source vocabulary.*ICU, LAB"):
        bring(text)
    bring(text, source_vocabulary="LAB")
    assert standing() == {"1": ("approved", [B])}
    assert the_list().source_vocabulary_id == "LAB"


def test_source_to_concept_map_may_have_more_columns():
    bring(f"{STCM.strip()},comment,ward\n1,LAB,One,{A},D,,\n1,LAB,One,{B},,Checked,East\n")
    assert standing() == {"1": ("approved", [B])}
    assert (records()["1"].comment, records()["1"].row.extra) == ("Checked", {"ward": "East"})


def test_a_reviewer_who_is_a_member_gets_the_code(reviewer):
    Membership.objects.create(code_list=CodeList.objects.create(name="Ward"), user=reviewer, role=Role.REVIEWER)
    header = "sourceCode,sourceName,mappingStatus,conceptId,assignedReviewer\n"
    bring(f"{header}1,One,UNCHECKED,0,reviewer1\n2,Two,UNCHECKED,0,reviewer9\n")
    assert [code.state.assignee for code in the_list().codes().order_by("pk")] == [reviewer, None]
    assert [row["assignedReviewer"] for row in rows("usagi")] == ["reviewer1", "reviewer9"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("code,name\n1,One\n", "recognised as the targets"),
        ("x,y,concept_id\n1,One,5\n", "recognised as the codes"),
        (f"{USAGI}1,One,1,APPROVED,,{A},MAPS_TO,\n2,Two,1,APPROVED,,{UNIT},SIDEWAYS,\n", "role.*line 3"),
        (f"{USAGI}1,One,1,APPROVED,,{A},MAPS_TO,\n2,Two,many,APPROVED,,{A},MAPS_TO,\n", "frequency.*line 3"),
        (f"{USAGI}1,One,1,APPROVED,,{A},MAPS_TO,\n2,Two,1,APPROVED,,{A},MAPS_TO,\n3,Thr", "cut short"),
        (f"{TABLE}1,O\0ne,{A}\n", "NUL"),
        ("sourceCode,sourceName,matchScore,conceptId\n1,One,0.5,5\n", "lacks the column mappingStatus"),
    ],
)
def test_a_bad_file_names_its_fault_and_leaves_nothing(text, cause):
    with pytest.raises(UserError, match=cause):
        bring(text)
    assert not (CodeList.objects.exists() or SourceCode.objects.exists())


class Killed(BaseException):
    """Like a kill, it lets no clean-up run."""


def stop_midway(monkeypatch, stop):
    """Imports into a list of two codes, and stops when one of them is answered. Returns how the list stood."""
    new_list("Ward", [CodeRow("1", "One"), CodeRow("2", "Two")])
    before, record_many = standing(), services.record_many

    def stop_on_old_codes(*, batch, rows):
        rows = list(rows)
        record_many(batch=batch, rows=rows[:1])
        if len(rows) == 2:
            raise stop
        return []

    with monkeypatch.context() as patch, pytest.raises(stop):
        patch.setattr(services, "record_many", stop_on_old_codes)
        bring(f"{TABLE}1,One,{A}\n2,Two,{A}\n3,New,{A}\n")
    return before


@pytest.mark.parametrize("stop", [OSError, KeyboardInterrupt])
def test_an_import_that_fails_midway_leaves_the_list_as_it_was(monkeypatch, stop):
    assert stop_midway(monkeypatch, stop) == standing()
    assert SourceCode.objects.count() == 2 and not Job.objects.filter(kind="finish_upload").exists()


@pytest.mark.parametrize("by", ["worker", "export", "import"])
def test_a_killed_import_is_taken_back(monkeypatch, run_jobs, by):
    before = stop_midway(monkeypatch, Killed)
    assert CodeState.objects.get(code__code="1").status == "approved"
    if by == "worker":
        run_jobs()
    elif by == "export":
        assert rows("stcm") == []
    else:
        bring(f"{TABLE}2,Two,\n")
    assert standing() == before and SourceCode.objects.count() == 2


def test_a_running_import_is_neither_taken_back_nor_exported(monkeypatch, run_jobs):
    new_list("Ward", [CodeRow("1", "One")])
    record_many = services.record_many

    def interfere(**arguments):
        skipped = record_many(**arguments)
        run_jobs()
        with pytest.raises(UserError, match="being applied"):
            exported("stcm")
        return skipped

    monkeypatch.setattr(services, "record_many", interfere)
    bring(f"{TABLE}1,One,{A}\n")
    assert not Job.objects.filter(kind="finish_upload", status="waiting").exists()
    assert [row["source_code"] for row in rows("stcm")] == ["1"]


def kill_before_commit(monkeypatch, text, **options):
    def killed(*arguments):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(staging, "_commit", killed)
        bring(text, **options)


@pytest.mark.django_db(transaction=True)
def test_a_release_never_keeps_the_answers_of_an_import_that_began_meanwhile(monkeypatch):
    code_list, _ = new_list("Ward", [CodeRow("1", "One")])
    imports = [f"{TABLE}1,One,{A}\n"]

    def progress(*arguments):
        while imports:
            kill_before_commit(monkeypatch, imports.pop())

    release = releases.freeze(subject=code_list, name="q1", progress=progress)
    assert rows("stcm", release=release) == rows("stcm") == []


def test_a_killed_import_keeps_its_conflict_choices_when_it_starts_again(monkeypatch, tmp_path):
    bring(f"{TABLE}1,One,{A}\n")
    (path := tmp_path / "file.csv").write_text(text := f"{TABLE}1,One,{B}\n")
    options = mappings.ImportOptions()
    take = [conflict.token for conflict in diff.plan(readers.read(path, options), the_list(), options).conflicts]
    kill_before_commit(monkeypatch, text, take=take)
    bring(text, take=take)
    assert standing()["1"] == ("approved", [B])
