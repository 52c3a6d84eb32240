"""Schemathesis sends each operation valid and invalid requests, made from the published schema."""

import pytest
import schemathesis
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.specs.openapi.checks import response_schema_conformance

from mapper.codelists.models import CodeList, Stage
from mapper.jobs import runner
from review.api import tokens
from review.decisions import services
from review.decisions.selectors import states_of
from review.exports import releases
from tests.review.decisions.helpers import A, approval

EXAMPLES = 12


@pytest.fixture
def published(api, site_admin):
    return api(site_admin).get("/api/schema/").json()


@pytest.fixture
def application():
    """As Django's test client does, keep the test's transaction open between requests."""
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in (signals.request_started, signals.request_finished):
        signal.connect(close_old_connections)


def test_the_schema_is_valid_and_complete(published):
    validate_schema(published)
    assert not GENERATOR_STATS


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_no_request_is_a_server_error(published, application, site_admin, code_list, ids, held_jobs, mode, request):
    django_settings = request.getfixturevalue("settings")
    django_settings.LEVERET_API_RATE = django_settings.LEVERET_API_HEAVY_RATE = "100000/minute"
    some = states_of(code_list).filter(pk__in=ids[:3])
    # Made-up ids would stop nearly every request at a 404.
    real = {
        "list_id": code_list.pk,
        "code_id": ids[0],
        "batch_id": services.decide_many(code_list=code_list, states=some, user=site_admin, answer=approval(A)).pk,
        "job_id": runner.start("rank", {}, code_list=code_list).pk,
        "name": releases.freeze(subject=code_list, name="first").name,
        "older": "first",
    }
    headers = {"Authorization": f"Bearer {tokens.token_issue(user=site_admin, name='test', read_only=False)}"}
    schema = schemathesis.openapi.from_dict(published)
    schema.app = application
    statuses = set()

    def fuzz(operation):
        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            case.path_parameters = {name: real.get(name, value) for name, value in case.path_parameters.items()}
            response = case.call(headers=headers)
            statuses.add(response.status_code)
            checks = [schemathesis.checks.not_a_server_error, response_schema_conformance]
            case.validate_response(response, checks=checks[: 1 + (response.status_code < 300)])

        send()

    for result in schema.get_all_operations():
        operation = result.ok()
        if mode == schemathesis.GenerationMode.POSITIVE or operation.body or operation.query:
            fuzz(operation)
            CodeList.objects.update(stage=Stage.OPEN)  # One of the operations archives the list.
    assert {200, 400} <= statuses and not statuses & {401, 403, 429}
