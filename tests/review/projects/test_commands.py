"""`--project` on the commands."""

import io

import pytest
from django.core.management import CommandError, call_command

from mapper.codelists.models import CodeList, Project
from mapper.vocabulary import sample


def run(*arguments):
    call_command(*map(str, arguments), stdout=io.StringIO(), stderr=io.StringIO())


@pytest.fixture
def mappings(vocabulary, tmp_path, held_jobs):
    path = tmp_path / "mappings.csv"
    path.write_text(f"code,name,target_concept_id\nA,Asthma,{sample.key('Asthma')}\n")
    return path


def places():
    return sorted(CodeList.objects.values_list("project__name", "name", "source_vocabulary_id"))


def test_a_name_that_two_projects_use_needs_the_project(mappings, tmp_path):
    run("import_mappings", mappings, "--list", "Ward", "--project", "Süd")
    run("import_mappings", mappings, "--list", "Ward")
    run("import_mappings", mappings, "--list", "Clinic")
    run("import_mappings", mappings, "--list", "Clinic", "--project", "SÜD")
    assert places() == [
        (Project.DEFAULT_NAME, "Clinic", "Clinic"),
        ("Süd", "Clinic", "Clinic"),
        ("Süd", "Ward", "Ward"),
    ]
    export = ("export_mappings", "--list", "Clinic", "--format", "stcm", "--out", tmp_path / "out.csv")
    for command in (export, ("map_codes", mappings, "--list", "Clinic")):
        with pytest.raises(CommandError, match=r"Several projects .* --project"):
            run(*command)
    with pytest.raises(CommandError, match="no project called “Nord”"):
        run(*export, "--project", "Nord")
    run(*export, "--project", "Süd")
    assert "Asthma" in (tmp_path / "out.csv").read_text()


def test_a_dry_run_or_a_refused_file_makes_no_project(mappings):
    run("import_mappings", mappings, "--list", "Ward", "--project", "North", "--dry-run")
    mappings.write_text("")
    for command in ("import_mappings", "map_codes"):
        with pytest.raises(CommandError):
            run(command, mappings, "--list", "Ward", "--project", "North")
    assert not Project.objects.filter(is_default=False).exists()
