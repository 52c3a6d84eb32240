"""Importing local concepts, and their rows of the CDM's vocabulary tables."""

import io
import zipfile

import pytest
from django.core.management import CommandError, call_command

from mapper.codelists.models import Project
from mapper.errors import UserError
from mapper.vocabulary import sample
from review.local_concepts import cdm_tables, services
from review.local_concepts.importing import import_concepts
from tests.review.local_concepts.conftest import FIRST

ASTHMA = sample.key("Asthma")
CLEAN = f"concept_id,concept_name,domain_id,parent_concept_id\n{FIRST},Ward wheeze é,Condition,{ASTHMA}\n"
LINKS = "concept_id_1,concept_id_2,relationship_id,invalid_reason\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", ";"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("Our concepts\n\n" + CLEAN + ",,,\n", "utf-8"),
        ("# Exported: 4 Jan 2027\n# Source: the ward\n" + CLEAN, "utf-8"),
        ("# Exported: Jan 4, 2027\n# Source: ward, east\n" + CLEAN, "utf-8"),
        ("# Exported: 4 Jan 2027;;;\n# Source: the ward;;;\n" + CLEAN.replace(",", ";"), "utf-8"),
        (f'Concept Id,NAME,Domain,Parent\n"2,000,000,001", Ward  wheeze é ,condition,{ASTHMA}.0\n', "utf-8"),
        (f"concept_id,concept_name,parent_id,invalid_reason\n{FIRST},Ward wheeze é,{ASTHMA},NULL\n", "utf-8"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_concept(project, write, text, encoding):
    assert import_concepts(project, write(text, encoding=encoding)).added == 1
    assert import_concepts(project, write(CLEAN)).unchanged == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2E+09,Short,Condition,", "not a whole number"),
        (f"{2**31},Large,Condition,", "to 2147483647"),
        (f"{FIRST},Other,Condition,", "same id differently"),
        (f"{FIRST + 1},,Condition,", "name must be"),
        (f"{FIRST + 1},Lost,,", "domain must be"),
    ],
)
def test_one_wrong_row_stops_the_import_and_is_named(project, write, row, message):
    with pytest.raises(UserError, match=f"{message}.*line 3"):
        import_concepts(project, write(CLEAN + row + "\n"))
    assert not project.local_concepts.exists()


def test_parents_come_from_relationships_and_source_codes_are_skipped(project, write):
    rows = [f"{FIRST},Child", f"{FIRST + 1},Group", f"{FIRST + 2},Source code", f"{FIRST + 3},Orphan", "5,Athena's"]
    concepts = write("concept_id,concept_name,domain_id\n" + "".join(f"{row},Condition\n" for row in rows))
    links = [
        f"{FIRST + 1},{FIRST},Subsumes,",
        f"{FIRST + 1},{ASTHMA},Is a,",
        f"{FIRST + 1},{sample.key('Sepsis')},Is a,D",
        f"{FIRST + 2},{ASTHMA},Maps to,",
        f"{FIRST + 3},77,Is a,",
    ]
    report = import_concepts(project, concepts, write(LINKS + "\n".join(links), "links.csv"))
    parents = {key: each.parents for key, each in services.stored(project).items()}
    assert parents == {FIRST: (FIRST + 1,), FIRST + 1: (ASTHMA,), FIRST + 3: ()}
    assert len(report.warnings) == 4


def test_a_different_description_replaces_only_when_asked(project, write):
    import_concepts(project, write(CLEAN))
    changed = write(f"concept_id,concept_name\n{FIRST},Ward wheeze score\n")
    assert "keeps its own" in import_concepts(project, changed).warnings[0]
    assert import_concepts(project, changed, overwrite=True, dry_run=True).replaced == 1
    assert services.stored(project)[FIRST].name == "Ward wheeze é"
    import_concepts(project, changed, overwrite=True)
    stored = services.stored(project)[FIRST]
    assert (stored.name, stored.parents) == ("Ward wheeze score", (ASTHMA,))


def test_the_command_leaves_no_new_project_behind_a_failure(project, write):
    with pytest.raises(CommandError, match="needs a column called concept_id"):
        call_command("import_concepts", write("code,name\n1,One\n"), project="North")
    assert Project.objects.count() == 1
    call_command("import_concepts", write(CLEAN), project="North", stdout=io.StringIO())
    assert Project.objects.get(name="North").local_concepts.count() == 1


def test_ancestors_run_on_into_the_release_with_their_distances(add, project):
    parent, grandparent = sample.key("Migraine with aura"), sample.key("Migraine")
    group = add("Group", parents=[parent])
    child = add("Child", parents=[group, parent])
    add("Other")
    tables = cdm_tables.only(cdm_tables.rows(project.pk), [child])
    assert [row[0] for row in tables["CONCEPT"]] == [group, child]
    above = {up: tuple(steps) for up, down, *steps in tables["CONCEPT_ANCESTOR"] if down == child}
    assert above.items() >= {child: (0, 0), group: (1, 1), parent: (1, 2), grandparent: (2, 3)}.items()
    links = {row[:3] for row in tables["CONCEPT_RELATIONSHIP"]}
    assert links >= {(child, child, "Maps to"), (child, group, "Is a"), (parent, child, "Subsumes")}


def test_the_download_imports_whole_into_another_project(add, project, site_admin, tmp_path):
    add("Child", parents=[add("Group", code="G", vocabulary="Ward")])
    services.concept_change(project, add("Gone"), user=site_admin, retired=True)
    zipfile.ZipFile(io.BytesIO(cdm_tables.download(project.pk).getvalue())).extractall(tmp_path)
    other = Project.objects.create(name="Other")
    import_concepts(other, tmp_path / "CONCEPT.csv", tmp_path / "CONCEPT_RELATIONSHIP.csv")
    here, there = services.stored(project), services.stored(other)
    assert [there[FIRST], there[FIRST + 1]] == [here[FIRST], here[FIRST + 1]]
    assert there[FIRST + 2].retired_on == here[FIRST + 2].retired_on is not None


def test_a_spreadsheets_day_number_is_a_date_and_a_smaller_number_is_refused(project, write):
    start = f"concept_id,concept_name,domain_id,valid_start_date\n{FIRST},Wheeze,Condition,"
    with pytest.raises(UserError, match="date cannot be read"):
        import_concepts(project, write(start + "19723"))
    import_concepts(project, write(start + "45292"))
    assert project.local_concepts.get().valid_start.isoformat() == "2024-01-01"
