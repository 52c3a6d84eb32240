"""Who may do what in a project, and which project a new list joins."""

import pytest
from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.urls import reverse

from mapper import gate
from mapper.codelists.models import CodeList, Policy, Project, Role
from mapper.jobs.models import Job, JobStatus
from review.decisions import assignment
from review.imports import staging
from tests.review.formats.helpers import USAGI, A
from tests.review.imports.browsing import send, start


@pytest.fixture
def north(vocabulary):
    return Project.objects.create(name="North", policy=Policy.DUAL, target_domains=["Condition"])


def test_a_role_in_a_project_holds_on_its_lists_and_no_others(north, code_list, outsider):
    ward = staging.get_or_create_list("Ward", project=north)
    north.memberships.create(user=outsider, role=Role.REVIEWER)
    assert list(gate.lists_for(outsider, Role.REVIEWER)) == [ward]
    assert list(assignment.reviewers_of(ward)) == [outsider]
    with pytest.raises(PermissionDenied):
        gate.get_list(outsider, ward.pk, Role.ADMIN)
    for role in (None, Role.VIEWER):
        with pytest.raises(Http404):
            gate.get_project(outsider, code_list.project_id, role)


@pytest.mark.parametrize("roles", [(Role.VIEWER, Role.ADMIN), (Role.ADMIN, Role.VIEWER)])
def test_the_higher_of_two_roles_counts(code_list, outsider, roles):
    code_list.memberships.create(user=outsider, role=roles[0])
    code_list.project.memberships.create(user=outsider, role=roles[1])
    assert gate.role_on(outsider, code_list) == Role.ADMIN
    assert list(gate.lists_for(outsider, Role.ADMIN)) == [code_list]


def test_a_member_of_one_list_sees_only_that_list_of_the_project(client, code_list, list_admin):
    staging.get_or_create_list("Psychiatry")
    client.force_login(list_admin)
    page = client.get(code_list.project.get_absolute_url()).text
    assert code_list.name in page and "Psychiatry" not in page
    with pytest.raises(PermissionDenied):
        gate.get_project(list_admin, code_list.project_id)


def test_a_projects_admin_uploads_and_imports_new_lists_with_its_defaults(client, north, outsider):
    north.memberships.create(user=outsider, role=Role.ADMIN)
    staging.get_or_create_list("Ward")  # Another project's names and ids are free here.
    client.force_login(outsider)

    for name, text in (("Ward", "code,name\nA,Asthma"), ("Clinic", f"{USAGI}1,One,1,UNCHECKED,,{A},,\n")):
        page = send(client, text, url=f"{reverse('list-new')}?project={north.pk}")
        start(client, page, name=name, source_vocabulary_id=name)
    assert list(north.lists.values_list("name", "policy")) == [("Clinic", Policy.DUAL), ("Ward", Policy.DUAL)]
    assert [each.codes().count() for each in north.lists.all()] == [1, 1]
    assert not Job.objects.filter(status=JobStatus.FAILED).exists()
    assert client.get(reverse("list-new")).status_code == 403


def test_the_api_creates_a_list_in_a_project(client, north, outsider, code_list):
    north.memberships.create(user=outsider, role=Role.ADMIN)
    client.force_login(outsider)

    def create(**body):
        return client.post(reverse("api-lists"), {"name": "Ward"} | body, content_type="application/json")

    made = create(project_id=north.pk).json()
    assert (made["project_id"], made["policy"], made["target_domains"]) == (north.pk, "dual", ["Condition"])
    assert "already exists" in create(project_id=north.pk).json()["fields"]["name"][0]
    assert (create().status_code, create(project_id=code_list.project_id).status_code) == (403, 404)
    assert CodeList.objects.filter(name="Ward").count() == 1
