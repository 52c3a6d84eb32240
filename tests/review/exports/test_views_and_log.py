"""The export of the code table's current view, and the decision log."""

import pytest
from django.core.management import CommandError, call_command

from mapper.codelists.models import Policy
from review.decisions import services
from review.records import snapshot
from tests.review.decisions.helpers import answer, approval, auto_accept, new_list, numbered, state, undo, use_policy
from tests.review.formats.helpers import A, rows_of


def test_a_view_is_exported_with_its_filters_and_in_its_order(mixed, site_admin, client, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "PAGE", 2)
    client.force_login(site_admin)
    query = "frequency_max=50&sort=frequency"
    assert f"/codes/export/xlsx/?{query.replace('&', '&amp;')}" in client.get(f"/lists/{mixed.pk}/codes/?{query}").text
    data = client.get(f"/lists/{mixed.pk}/codes/export/table/?{query}").getvalue()
    assert [row["source_code"] for row in rows_of(data)] == ["OPEN", "OLD", "FLAG", "JUNK", "NONE"]
    assert client.get(f"/api/v1/lists/{mixed.pk}/codes/exports/table/?{query}").getvalue() == data
    call_command("export_mappings", list="Ward", format="table", out=tmp_path / "out", view=query)
    assert (tmp_path / "out").read_bytes() == data
    assert rows_of(client.get(f"/lists/{mixed.pk}/codes/export/table/?q=nowhere").getvalue()) == []


@pytest.mark.parametrize(("format", "view", "cause"), [("stcm", "q=a", "only some"), ("table", "state=x", "no filter")])
def test_a_view_that_would_mislead_is_refused(mixed, tmp_path, format, view, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("export_mappings", list="Ward", format=format, out=tmp_path / "out", view=view)


def log(client, user, code_list):
    client.force_login(user)
    return rows_of(client.get(f"/lists/{code_list.pk}/export/log/").getvalue())


def test_the_log_has_every_event_in_order_and_no_formula(code_list, reviewer, viewer, client):
    made, ids = new_list("Ward", numbered(2), code_list)
    answer(ids[0], reviewer, approval("Asthma", comment="=1+1"))
    undo(ids[0], reviewer)
    services.comment_add(state=state(ids[1]), user=reviewer, text="@lab")
    assert [
        (r["kind"], r["author"], r["target_concept_ids"], r["comment"], r["undone"]) for r in log(client, viewer, made)
    ] == [
        ("decision", reviewer.username, str(A), "'=1+1", "1"),
        ("undo", reviewer.username, "", "", "0"),
        ("comment", reviewer.username, "", "'@lab", "0"),
    ]


def test_the_log_hides_blind_answers_and_auto_accepts_under_check(code_list, reviewer, list_admin, client, tmp_path):
    made, ids = new_list("Ward", numbered(2), code_list)
    services.check_draw(batch=auto_accept(made, ids[1:]), code_ids=ids[1:])
    assert log(client, list_admin, made) == []
    use_policy(made, Policy.DUAL)
    answer(ids[0], reviewer, approval("Asthma"))
    services.comment_add(state=state(ids[0]), user=reviewer, text="Surely asthma")
    assert [row["kind"] for row in log(client, reviewer, made)] == ["proposal", "comment"]
    assert log(client, list_admin, made) == []
    call_command("export_mappings", project=made.project.name, format="log", out=tmp_path / "out")
    assert rows_of((tmp_path / "out").read_bytes()) == []
