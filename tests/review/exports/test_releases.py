import json
import re
import zlib

import pytest

from mapper.codelists.models import CodeList, SourceCode
from mapper.errors import UserError
from review.decisions.answers import Answer
from review.exports import comparing, releases, stored
from review.exports.export import FORMATS
from review.models import Status
from tests.review.decisions.helpers import answer
from tests.review.formats.helpers import TABLE, A, B, approval, bring, exported, records, retire_asthma, the_list


def test_a_release_gives_the_same_bytes_whatever_happens_later(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "SLICE_BYTES", 500)
    release = releases.freeze(subject=mixed, name="2025-Q1")
    first = {format: exported(format, release=release)[0] for format in FORMATS}
    assert all(first[format] == exported(format)[0] for format in ("usagi", "table", "stcm"))
    bring(f"{TABLE}TEMP,With roles,{B}\nNEW,New,{B}\n", overwrite=True)
    retire_asthma(tmp_path)
    assert {format: exported(format, release=release)[0] for format in FORMATS} == first
    assert exported("stcm", release=release)[1].lines()[-1].endswith("no longer valid in the live vocabulary: 3.")


@pytest.mark.parametrize(("name", "cause"), [("v1", "already has"), ("", "letters"), ("../v2", "letters")])
def test_a_name_is_plain_and_used_once(mixed, name, cause):
    releases.freeze(subject=mixed, name="v1")
    with pytest.raises(UserError, match=cause):
        releases.freeze(subject=mixed, name=name)
    assert mixed.releases.count() == 1


def test_a_format_that_was_refused_says_why(vocabulary):
    bring(f"{TABLE}{'x' * 51},One,{A}\n")
    release = releases.freeze(subject=the_list(), name="v1")
    assert exported("table", release=release)[1].codes == 1
    with pytest.raises(UserError, match=r"frozen without SOURCE_TO_CONCEPT_MAP.*short codes"):
        exported("stcm", release=release)


def test_a_comparison_lists_what_was_added_changed_and_dropped(mixed, site_admin):
    old, ids = releases.freeze(subject=mixed, name="v1"), {code: record.id for code, record in records().items()}
    answer(ids["OPEN"], site_admin, approval(B))
    answer(ids["NONE"], site_admin, approval(A))
    answer(ids["007"], site_admin, Answer(Status.FLAGGED))
    answer(ids["+"], site_admin, approval(A, equivalence="WIDER", comment="Only the comment is new"))
    assert comparing.compare(old, releases.freeze(subject=mixed, name="v2")) == [
        ("dropped", "007", "Two events", 90, f"{A} Asthma; {B} Migraine", "", "Ward"),
        ("changed", "NONE", "Nothing fits", 50, "No match", f"{A} Asthma", "Ward"),
        ("added", "OPEN", "Undecided", 10, "", f"{B} Migraine", "Ward"),
    ]


def test_a_comparison_sees_a_changed_equivalence(mixed, site_admin):
    old = releases.freeze(subject=mixed, name="v1")
    answer(records()["+"].id, site_admin, approval(A, equivalence="EQUAL"))
    (change,) = comparing.compare(old, releases.freeze(subject=mixed, name="v2"))
    assert (change.before, change.after) == (f"{A} Asthma [equivalence: wider]", f"{A} Asthma [equivalence: equal]")


@pytest.mark.parametrize(
    ("model", "values", "shown"),
    [
        (CodeList, {"source_vocabulary_id": "Ward 7"}, "source vocabulary: Ward 7"),
        (SourceCode, {"name": "Renamed"}, "name: Renamed"),
        (SourceCode, {"extra": {"source_concept_id": "404"}}, "source concept: 404"),
        (SourceCode, {"extra": {"valid_dates": f"{A}: 2015-01-01 to 2019-12-31"}}, "2015-01-01 to 2019-12-31"),
    ],
)
def test_a_comparison_sees_whatever_else_an_etl_gets(vocabulary, model, values, shown):
    bring(f"{TABLE}1,One,{A}\n")
    old = releases.freeze(subject=the_list(), name="v1")
    model.objects.update(**values)
    (change,) = comparing.compare(old, releases.freeze(subject=the_list(), name="v2"))
    assert change.kind == "changed" and shown in change.after


def as_frozen_by_0_2_0(release):
    """Its index had six fields, its map no source concepts, and it had neither lookup nor report."""
    index = b"".join(json.dumps(code[:6]).encode() + b"\n" for code in stored.index(release))
    stcm = re.sub(rb",21[0-9]{8},", b",0,", b"".join(stored.content(release, "stcm")))
    for format, data in ((stored.INDEX, index), ("stcm", stcm)):
        release.files.filter(format=format).update(data=zlib.compress(data))
    del release.formats["lookup"], release.formats["report"]
    return stcm


def test_a_release_of_version_0_2_0_still_opens_and_compares(mixed, site_admin):
    SourceCode.objects.filter(code="-1").update(extra={"valid_dates": f"{A}: 2015-01-01 to 2019-12-31"})
    old = releases.freeze(subject=mixed, name="v1")
    stcm = as_frozen_by_0_2_0(old)
    assert exported("stcm", release=old)[0] == stcm
    with pytest.raises(UserError, match="did not exist yet"):
        exported("lookup", release=old)
    answer(records()["+"].id, site_admin, approval(A, equivalence="EQUAL"))
    assert [change.code for change in comparing.compare(old, releases.freeze(subject=mixed, name="v2"))] == ["+"]
