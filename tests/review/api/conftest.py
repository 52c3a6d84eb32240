import pytest
from django.core.cache import cache
from rest_framework.test import APIClient

from review.api import tokens
from tests.review.decisions.conftest import ids  # noqa: F401


@pytest.fixture(autouse=True)
def fresh_throttles():
    cache.clear()


@pytest.fixture
def api():
    """Call it with a user for a client that sends their token, and JSON."""

    def client_of(user, read_only=False):
        secret = tokens.token_issue(user=user, name="test", read_only=read_only)
        client = APIClient(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})
        client.default_format = "json"
        return client

    return client_of


@pytest.fixture
def base(code_list):
    return f"/api/v1/lists/{code_list.pk}/"
