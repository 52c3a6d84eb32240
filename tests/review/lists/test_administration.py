import pytest
from django.urls import reverse

from mapper.accounts import people
from mapper.accounts.models import User
from mapper.codelists.models import DrugLevel
from mapper.jobs.models import Job
from mapper.ranking.service import scope_of
from ml.types import DRUG_LEVELS
from review.browse import filters, queue
from review.decisions.selectors import states_of
from tests.review.decisions.helpers import give_codes


@pytest.fixture
def patch(client, code_list, list_admin, held_jobs):
    client.force_login(list_admin)
    return lambda **body: client.patch(reverse("api-list", args=[code_list.pk]), body, content_type="application/json")


def test_auto_accept_and_its_precision_are_set_on_the_page(client, code_list, list_admin):
    client.force_login(list_admin)
    url = reverse("list-settings", args=[code_list.pk])
    assert 'name="required_precision" value="95"' in client.get(url).text
    fields = {"name": "Lab", "source_vocabulary_id": "LAB", "ranker": "ensemble", "policy": "single"}
    assert "from 50% to 99.9%" in client.post(url, fields | {"required_precision": "0.98"}).text
    client.post(url, fields | {"required_precision": "98.5"})
    code_list.refresh_from_db()
    assert (code_list.auto_accept, code_list.required_precision) == (False, 0.985)
    assert Job.objects.filter(kind="learn").exists()


def test_the_api_changes_only_the_settings_that_it_names(patch):
    before = patch().json()
    assert not Job.objects.exists()
    assert patch(auto_accept=False).json() == before | {"auto_accept": False}
    changes = {"required_precision": 0.999, "trains": False}
    assert patch(**changes).json() == before | {"auto_accept": False} | changes
    assert [job.kind for job in Job.objects.all()] == ["learn"]
    patch(target_domains=["Condition"])
    assert Job.objects.filter(kind="rank").exists()


def test_a_drug_level_ranks_the_list_again_at_that_level(patch, code_list):
    assert list(patch(drug_level="brand").json()["fields"]) == ["drug_level"]
    assert patch(drug_level="ingredient").json()["drug_level"] == "ingredient"
    assert Job.objects.filter(kind="rank").exists()
    code_list.refresh_from_db()
    assert scope_of(code_list).drug_level == "ingredient"
    assert patch(drug_level="").json()["drug_level"] == ""
    assert set(DrugLevel.values) == {"", *DRUG_LEVELS}


@pytest.mark.parametrize("precision", [95, 1, 0, -0.9, "nan", "inf", None])
def test_an_impossible_precision_is_refused(patch, precision):
    assert list(patch(required_precision=precision, trains=False).json()["fields"]) == ["required_precision"]
    assert patch().json()["trains"]


def test_a_misspelt_setting_is_refused(patch):
    assert list(patch(autoaccept=False).json()["fields"]) == ["autoaccept"]


@pytest.mark.parametrize("change", [{"active": False}, {"site_admin": False}])
def test_the_codes_of_someone_who_can_no_longer_review_go_back_into_the_queue(code_list, site_admin, reviewer, change):
    leaver, view = User.objects.create_superuser("admin2"), filters.view_of(code_list, reviewer)
    whole = queue.upcoming(view, hold=0)
    give_codes(code_list, states_of(code_list), [leaver], site_admin)
    queue.claim(code_list, leaver, [whole[0].pk])
    leaver.save()
    assert queue.upcoming(view, hold=0) == []
    people.user_change(leaver, by=site_admin, **change)
    assert queue.upcoming(view, hold=0) == whole
