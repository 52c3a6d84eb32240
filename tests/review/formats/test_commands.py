import pytest
from django.core.management import CommandError, call_command

from mapper.codelists.models import CodeList
from tests.review.formats.helpers import TABLE, A, B, bring, standing


def test_import_takes_named_columns_and_a_dry_run_changes_nothing(vocabulary, tmp_path, capsys):
    path = tmp_path / "in.csv"
    path.write_text(f"k;t;u;o\n1;One;mg;{A}\n")
    options = "--list Ward --code-column k --name-column t --target-column o --key u --separator _"
    args = (path, *options.split())
    call_command("import_mappings", *args, "--dry-run")
    assert "1 code (1 new)" in capsys.readouterr().out
    assert not CodeList.objects.exists()
    call_command("import_mappings", *args)
    assert standing() == {"1_mg": ("approved", [A])}


def test_import_prints_each_conflict(vocabulary, tmp_path, capsys):
    bring(f"{TABLE}1,One,{A}\n")
    (tmp_path / "in.csv").write_text(f"{TABLE}1,One,{B}\n")
    call_command("import_mappings", tmp_path / "in.csv", list="Ward")
    assert f"The list: Approved: {A} Asthma. The file: Approved: {B} Migraine." in capsys.readouterr().out
    assert standing() == {"1": ("approved", [A])}


def test_import_needs_a_vocabulary(db, tmp_path):
    (tmp_path / "in.csv").write_text(f"{TABLE}1,One,{B}\n")
    with pytest.raises(CommandError, match="No vocabulary"):
        call_command("import_mappings", tmp_path / "in.csv", list="Ward")
    assert not CodeList.objects.exists()


def test_export_freezes_and_writes_excel_by_the_files_name(mixed, tmp_path):
    call_command("export_mappings", list="Ward", format="table", out=tmp_path / "a.xlsx", freeze="v1")
    call_command("export_mappings", list="Ward", format="xlsx", out=tmp_path / "b", release="v1")
    assert (tmp_path / "a.xlsx").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"list": "Nope"}, "no list.*Ward"),
        ({"release": "v9"}, "no release"),
        ({"out": "a/b", "freeze": "v1"}, "folder"),
    ],
)
def test_export_refuses_clearly(mixed, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(CommandError, match=cause):
        call_command("export_mappings", **{"list": "Ward", "format": "stcm", "out": "out.csv"} | options)
    assert not (mixed.releases.exists() or list(tmp_path.iterdir()))
