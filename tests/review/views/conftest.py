import pytest
from django.urls import reverse

from tests.review.views.helpers import Bench


@pytest.fixture
def watched_page(new_page):
    """Like `new_page`, and fails the test on a script error or a breach of the content security policy."""
    errors = []

    def open_page(user=None, **options):
        page = new_page(user, **options)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda message: "Security Policy" in message.text and errors.append(message.text))
        return page

    yield open_page
    assert errors == []


@pytest.fixture
def bench(watched_page, held_jobs, code_list, reviewer):
    """Call it to open the review screen. Nothing is ranked again behind the test's back."""
    return lambda user=reviewer, query="": Bench(watched_page(user), code_list, query)


@pytest.fixture
def url(client, code_list, reviewer):
    """Signs the test client in as a reviewer. Call it for the address of one of the list's pages."""
    client.force_login(reviewer)
    return lambda name, *args, **query: reverse(name, args=[code_list.pk, *args], query=query)
