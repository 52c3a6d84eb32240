"""Every error under /api/ is JSON with a `detail`, wherever it starts."""

import pytest
from django.test import Client

from review.models import Comment


def refusal(reply):
    assert reply["Content-Type"] == "application/json"
    assert reply.json()["detail"]
    return reply.status_code


def test_errors_from_outside_the_endpoints(api, reviewer, base):
    program = api(reviewer)
    assert refusal(program.get("/api/v1/nothing/")) == 404
    assert refusal(program.get("/api/v1/lists/first/")) == 404
    assert refusal(program.get(f"/api/v1/lists/{2**64}/")) == 404
    assert refusal(program.delete(base)) == 405
    assert refusal(program.get(base, headers={"Accept": "text/html"})) == 406
    assert refusal(program.get(base, headers={"Host": "elsewhere.invalid"})) == 400
    assert refusal(program.get(base + "?" + "a=1&" * 6000)) == 400
    assert refusal(program.post("/api/v1/rank/", {"terms": ["x" * 3_000_000]})) == 413
    assert refusal(program.post("/api/v1/rank/", "a", content_type="text/plain")) == 415


def test_a_session_without_its_csrf_token(reviewer):
    (browser := Client(enforce_csrf_checks=True)).force_login(reviewer)
    assert refusal(browser.post("/api/v1/rank/")) == refusal(browser.post("/api/docs/")) == 403


def test_a_fault_in_the_server_gives_nothing_away(api, reviewer, monkeypatch):
    monkeypatch.setattr("mapper.gate.jobs_for", lambda user: {}["a private word"])
    program = api(reviewer)
    program.raise_request_exception = False
    reply = program.get("/api/v1/jobs/")
    assert refusal(reply) == 500
    assert "private" not in reply.text


@pytest.mark.parametrize("body", [r'{"text": "a\ud800"}', r'{"\udfff": 1}', r'{"status": "\ud83d", "version": 0}'])
@pytest.mark.parametrize("action", ["comments", "decisions"])
def test_a_lone_surrogate_is_bad_input(api, reviewer, base, ids, body, action):
    reply = api(reviewer).post(f"{base}codes/{ids[0]}/{action}/", body, content_type="application/json")
    assert refusal(reply) == 400
    assert "surrogate" in reply.json()["detail"]


def test_a_surrogate_from_another_charset_is_bad_input(client, db):
    form = '--x\r\nContent-Disposition: form-data; name="username"\r\n\r\n+2AA-\r\n--x--\r\n'
    reply = client.generic("POST", "/sign-in/", form, "multipart/form-data; boundary=x; charset=utf-7")
    assert (reply.status_code, "lone surrogate" in reply.text) == (400, True)


def test_a_surrogate_pair_is_one_character(api, reviewer, base, ids):
    api(reviewer).post(f"{base}codes/{ids[0]}/comments/", r'{"text": "\ud83e\uddea"}', content_type="application/json")
    assert Comment.objects.get().text == "\N{TEST TUBE}"
