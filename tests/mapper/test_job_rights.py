"""A job never acts with a role that its owner has lost."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from mapper.accounts.models import User
from mapper.codelists.models import Membership, Role
from mapper.jobs import runner
from mapper.jobs.models import Job
from mapper.vocabulary.sample import key
from review.models import Decision
from tests.mapper.test_jobs import declare, fresh  # noqa: F401

LOSSES = {
    "made a viewer": lambda user: Membership.objects.filter(user=user).update(role=Role.VIEWER),
    "removed": lambda user: Membership.objects.filter(user=user).delete(),
    "disabled": lambda user: User.objects.filter(pk=user.pk).update(is_active=False),
}


@pytest.fixture
def queued_import(client, code_list, list_admin, held_jobs):
    client.force_login(list_admin)
    rows = f"source_code,source_name,target_concept_id\nW1,Wheeze,{key('Asthma')}\n"
    file = SimpleUploadedFile("ward.csv", rows.encode())
    return Job.objects.get(pk=client.post(reverse("api-imports", args=[code_list.pk]), {"file": file}).json()["id"])


@pytest.mark.parametrize("loss", LOSSES)
def test_a_queued_import_stores_nothing_until_another_admin_takes_it_over(
    loss, queued_import, list_admin, site_admin, client, run_jobs
):
    LOSSES[loss](list_admin)
    run_jobs()
    assert "listadmin1 started this and is no longer allowed" in fresh(queued_import).error
    assert not Decision.objects.exists()

    client.force_login(site_admin)
    client.post(reverse("job-retry", args=[queued_import.pk]))
    runner.work_one("default")
    assert fresh(queued_import).user == site_admin
    assert Decision.objects.get().batch.author == site_admin


@pytest.mark.parametrize("door", ["job-retry", "api-job-retry"])
def test_a_former_admin_cannot_retry_their_own_import(door, queued_import, list_admin, client):
    runner.cancel(queued_import)
    LOSSES["made a viewer"](list_admin)
    assert client.post(reverse(door, args=[queued_import.pk])).status_code == 403
    assert fresh(queued_import).status == "cancelled"


def test_a_running_job_stops_at_its_next_report(declare, code_list, list_admin):  # noqa: F811
    steps = []

    @declare
    def two_steps(run):
        for step in range(2):
            run.progress(step, 2)
            steps.append(step)
            LOSSES["removed"](list_admin)

    assert runner.start("probe", {}, user=list_admin, code_list=code_list).status == "failed"
    assert steps == [0]


@pytest.mark.parametrize(("needs", "status"), [(Role.REVIEWER, "failed"), (Role.VIEWER, "done"), (None, "done")])
def test_only_the_role_that_a_job_needs_counts(needs, status, declare, code_list, viewer):  # noqa: F811
    runner.handler("probe", needs=needs)(lambda run: None)
    assert runner.start("probe", {}, user=viewer, code_list=code_list).status == status


def test_a_job_about_no_list_needs_a_site_admin(declare, list_admin, site_admin):  # noqa: F811
    declare(lambda run: None)
    assert [runner.start("probe", {}, user=user).status for user in (list_admin, site_admin)] == ["failed", "done"]
