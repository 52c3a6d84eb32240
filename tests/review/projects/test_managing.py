"""Creating and changing projects, their members, and moving lists."""

import pytest
from django.core.exceptions import PermissionDenied
from django.urls import reverse

from mapper import gate
from mapper.codelists.models import CodeList, Project, Role
from mapper.errors import UserError
from review.imports import staging
from review.lists import members, projects
from review.models import CodeState
from tests.review.decisions.helpers import A, answer, approval, new_list, numbered, state

pytestmark = pytest.mark.usefixtures("held_jobs")


def send(client, name, pk, method="post", /, **body):
    return getattr(client, method)(reverse(name, args=[pk]), body, content_type="application/json")


def test_new_defaults_reach_new_lists_only(client, north, lead):
    old = staging.get_or_create_list("Old", project=north)
    client.force_login(lead)
    form = {"name": "Nord", "ranker": "maxent", "policy": "second", "required_precision": "99", "untrained": "on"}
    assert client.post(reverse("project-settings", args=[north.pk]), form).status_code == 302
    reply = send(client, "api-project", north.pk, "patch", target_domains=["Condition"]).json()
    assert (reply["name"], reply["required_precision"]) == ("Nord", 0.99)
    north.refresh_from_db()
    new = staging.get_or_create_list("New", project=north)
    settings = CodeList.objects.values_list("policy", "auto_accept", "required_precision", "trains", "target_domains")
    assert settings.get(pk=new.pk) == ("second", False, 0.99, False, ["Condition"])
    assert settings.get(pk=old.pk) == ("single", True, 0.95, True, [])


@pytest.mark.parametrize("name", ["north", " NORTH ", Project.DEFAULT_NAME, "", "a\x07"])
def test_a_projects_name_must_be_printable_and_its_own(client, north, south, site_admin, name):
    client.force_login(site_admin)
    assert client.post(reverse("projects"), {"name": name}).status_code == 400
    assert send(client, "api-project", south.pk, "patch", name=name).status_code == 400
    assert list(Project.objects.filter(is_default=False).values_list("name", flat=True)) == ["North", "South"]


def test_codes_go_back_to_everyone_only_where_a_removed_member_cannot_review(client, north, lead, mapper):
    (_, (lost,)), (own, (kept,)) = (new_list(name, numbered(1), project=north) for name in ("Lost", "Own"))
    own.memberships.create(user=mapper, role=Role.REVIEWER)
    CodeState.objects.update(assignee=mapper)
    client.force_login(lead)
    page = client.post(reverse("project-members", args=[north.pk]), {"user": mapper.pk, "role": ""}, follow=True)
    assert "They keep their own role on: Own" in page.text
    assert (state(lost).assignee, state(kept).assignee) == (None, mapper)


def test_an_admin_cannot_lock_themselves_out(north, lead):
    with pytest.raises(UserError, match="own admin role"):
        members.member_set(north, member=lead, role=Role.VIEWER, by=lead)
    assert gate.role_on(lead, north) == Role.ADMIN


def test_a_moved_list_keeps_its_work_and_changes_hands(client, north, south, lead, mapper, run_jobs):
    ward, (done, assigned) = new_list("Ward", numbered(2), project=north)
    answer(done, mapper, approval(A))
    CodeState.objects.filter(pk=assigned).update(assignee=mapper)
    client.force_login(lead)
    assert send(client, "api-list-move", ward.pk, project_id=south.pk).status_code == 404
    south.memberships.create(user=lead, role=Role.ADMIN)
    assert send(client, "api-list-move", ward.pk, project_id=south.pk).json()["project_id"] == south.pk
    assert (state(done).decision.author, state(assigned).assignee) == (mapper, None)
    assert not gate.lists_for(mapper).exists()
    assert send(client, "api-project-delete", south.pk).status_code == 400
    assert send(client, "api-project-delete", north.pk).status_code == 204


def test_a_lists_own_admin_cannot_take_it_out_of_its_project(north, south, outsider):
    ward = staging.get_or_create_list("Ward", project=north)
    for subject in (ward, south):
        subject.memberships.create(user=outsider, role=Role.ADMIN)
    with pytest.raises(PermissionDenied):
        projects.list_move(ward, to=south, user=outsider)


@pytest.mark.parametrize(
    ("there", "shared", "why"),
    [(("Ward", "B"), False, "already has a list"), (("Other", "a"), False, "same source"), (("B", "B"), True, "read")],
)
def test_a_move_that_would_clash_or_reveal_is_refused(north, south, site_admin, there, shared, why):
    ward = staging.get_or_create_list("Ward", "A", north)
    staging.get_or_create_list(*there, south)
    projects.project_share(south, shared=shared, confirmed=True, user=site_admin)
    with pytest.raises(UserError, match=why):
        projects.list_move(ward, to=south, user=site_admin)
    assert north.lists.get() == ward


def test_a_double_click_sends_a_form_once(new_page, site_admin):
    page, sent = new_page(site_admin), []
    page.goto("/projects/")
    # A reply of 204 leaves the page in place, as a slow server does.
    page.route("**/projects/", lambda route: sent.append(route.request.post_data) or route.fulfill(status=204))
    for name in ("East", "West"):
        page.get_by_label("Name of the new project").fill(name)
        with page.expect_response(lambda reply, name=name: name in reply.request.post_data):
            page.get_by_role("button", name="New project").dblclick(delay=50)
    assert [body.split("name=")[1] for body in sent] == ["East", "West"]
