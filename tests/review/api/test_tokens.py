from django.test import Client

from mapper.accounts import people
from review.models import Decision, Token


def test_a_token_is_shown_once_stored_hashed_and_revocable(client, reviewer, reviewer2):
    client.force_login(reviewer)
    secret = client.post("/tokens/", {"name": "Nightly ETL"}, follow=True).context["secret"]
    token = Token.objects.get()
    assert token.read_only
    assert secret not in repr(list(Token.objects.values())) + client.get("/tokens/").text

    program = Client(headers={"Authorization": f"Bearer {secret}"})
    assert program.get("/api/v1/lists/").status_code == 200
    assert Token.objects.get().last_used_at
    assert program.get("/tokens/").status_code == 302
    client.post(f"/tokens/{token.pk}/revoke/")
    assert program.get("/api/v1/lists/").status_code == 401


def test_a_read_only_token_changes_nothing(api, reviewer, base, ids):
    reply = api(reviewer, read_only=True).post(f"{base}codes/{ids[0]}/decisions/", {"status": "flagged", "version": 0})
    assert (reply.status_code, reply.json()) == (403, {"detail": "This token is read-only."})
    assert not Decision.objects.exists()


def test_disabling_an_account_ends_its_tokens_for_good(api, reviewer, site_admin):
    program = api(reviewer)
    for active in (False, True):
        people.user_change(reviewer, by=site_admin, active=active)
        assert program.get("/api/v1/lists/").status_code == 401


def test_a_browser_session_needs_its_csrf_token(reviewer, base, ids):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(reviewer)
    assert browser.get(base).status_code == 200
    assert browser.post(f"{base}codes/{ids[0]}/comments/", {"text": "x"}, "application/json").status_code == 403


def test_throttles_count_per_person(api, reviewer, reviewer2, base, settings):
    settings.LEVERET_API_RATE, settings.LEVERET_API_HEAVY_RATE = "4/minute", "1/minute"
    program = api(reviewer)
    assert [program.get(f"{base}exports/table/").status_code for _ in range(2)] == [200, 429]
    replies = [program.get(base) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert int(replies[-1]["Retry-After"]) > 0
    assert api(reviewer2).get(base).status_code == 200
