from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import call_command

from mapper.codelists.models import Project, SourceCode
from mapper.errors import UserError
from review.models import LocalConcept
from review.records import source_ids
from tests.review.formats.helpers import TABLE, A, bring, exported, members, records, rows, rows_of, the_list

FIRST = 2_000_500_000


def add(*codes, name="Ward"):
    bring(TABLE + "".join(f"{code},Name {code},{A}\n" for code in codes), name)


def ids(name="Ward"):
    return {row["source_code"]: int(row["source_concept_id"]) for row in rows("lookup", name)}


def set_range(size, first=FIRST, **options):
    source_ids.range_set(Project.default(), first=first, last=first + size - 1, user=None, **options)


def test_three_formats_carry_the_same_ids(mixed):
    set_range(100)
    concepts = rows_of(members(exported("concept")[0])["CONCEPT.csv"])
    assert {row["concept_code"]: int(row["concept_id"]) for row in concepts} == ids()
    assert {(row["source_code"], int(row["source_concept_id"])) for row in rows("stcm")} < ids().items()
    assert list(ids().values()) == list(range(FIRST, FIRST + 10))


def test_a_new_range_is_for_new_codes_unless_all_are_renumbered(vocabulary):
    add("a")
    by_row = 2_100_000_000 + records()["a"].id
    assert ids() == {"a": by_row}
    call_command("set_id_range", FIRST, FIRST + 9, project=Project.default().name)
    add("b")
    assert ids() == {"a": by_row, "b": FIRST}
    for _ in range(2):
        set_range(3, renumber=True)
        assert ids() == {"a": FIRST + 1, "b": FIRST + 2}


def test_the_ids_that_version_0_2_0_exported_outlast_a_new_range(vocabulary):
    add("a", "b")
    add("x", name="Other")
    add("c")
    import_module("review.migrations.0014_keep_source_ids").keep_ids(apps, None)
    set_range(10)
    add("d")
    assert ids() == {code: 2_100_000_000 + records()[code].id for code in "abc"} | {"d": FIRST}


def test_the_id_of_a_deleted_code_or_list_is_never_given_again(vocabulary):
    set_range(10)
    add("a", "b")
    add("x", name="Other")
    assert (ids(), ids("Other")) == ({"a": FIRST, "b": FIRST + 1}, {"x": FIRST + 2})
    SourceCode.objects.filter(code="b").delete()
    the_list("Other").delete()
    add("c")
    assert ids() == {"a": FIRST, "c": FIRST + 3}


def test_ids_that_other_codes_and_local_concepts_have_are_skipped(vocabulary):
    set_range(10)
    bring(
        f"sourceCode,sourceName,ADD_INFO:sourceConceptId,mappingStatus,conceptId\n1,One,{FIRST + 1},APPROVED,{A}\n",
        "Old",
    )
    LocalConcept.objects.create(project=Project.default(), concept_id=FIRST + 3, name="Ours", domain="Condition")
    add("a", "b", "c")
    assert ids() == {"a": FIRST, "b": FIRST + 2, "c": FIRST + 4}
    assert source_ids.taken(Project.default().pk, range(FIRST - 1, FIRST + 6)) == {FIRST + n for n in (0, 1, 2, 4)}


def test_a_range_that_runs_out_is_refused_and_changes_nothing(vocabulary):
    add("a", "b")
    before = ids()
    with pytest.raises(UserError, match="too few"):
        set_range(1, renumber=True)
    assert (ids(), source_ids.range_of(Project.default().pk)) == (before, source_ids.DEFAULT_RANGE)
    set_range(1)
    add("c", "d")
    with pytest.raises(UserError, match="too few"):
        ids()
    assert exported("table")[1].codes == 4


@pytest.mark.parametrize(("first", "size"), [(2_000_000_000, 5), (2**31 - 2, 3), (FIRST, 0)])
def test_a_range_must_lie_where_omop_allows(db, first, size):
    with pytest.raises(UserError, match="must lie from"):
        set_range(size, first)


def test_importing_our_own_map_again_leaves_the_codes_as_they_were(mixed):
    before = ids(), the_list().extra_columns
    bring(exported("stcm")[0])
    assert (ids(), the_list().extra_columns) == before


def test_a_code_that_has_an_athena_id_keeps_it_and_gets_no_concept_row(vocabulary):
    bring(f"source_code,source_concept_id,source_vocabulary_id,target_concept_id\na,44,Lab,{A}\nb,0,Lab,{A}\n")
    data, summary = exported("concept")
    assert [row["concept_code"] for row in rows_of(members(data)["CONCEPT.csv"])] == ["b"]
    assert (ids()["a"], summary.left_out.total()) == (44, 1)


@pytest.mark.parametrize("format", ["lookup", "stcm"])
def test_a_local_id_that_stands_for_two_things_is_warned_of_where_it_is_no_key(vocabulary, format):
    def with_ids(**given):
        lines = "".join(f"{code},{number},Lab,{A}\n" for code, number in given.items())
        bring(f"source_code,source_concept_id,source_vocabulary_id,target_concept_id\n{lines}")
        return {note: count for note, count in exported(format)[1].notes.items() if "share the id" in note}

    LocalConcept.objects.create(project=Project.default(), concept_id=FIRST, name="Ward score")
    assert not with_ids(a=44, b=44, c=FIRST + 1)
    ((note, count),) = with_ids(d=FIRST).items()
    assert (f"“d” in Ward and “Ward score” share the id {FIRST}" in note, count) == (True, 1)
    assert list(with_ids(e=FIRST + 1).values()) == [2]
    assert len(rows(format)) == 5
    with pytest.raises(UserError, match="“Ward score” share the id"):
        exported("concept")
