import pytest
from django.urls import reverse

from review.models import Status


@pytest.fixture
def url(client, ranked):
    client.force_login(ranked.admin)
    return lambda name, *args: reverse(name, args=[ranked.list.pk, *args])


def test_the_page_says_what_will_happen_and_then_does_it(client, ranked, url):
    ranked.add(200), ranked.add(50, 0.4), ranked.add(3, conflicts=["unit"])
    page = client.get(url("auto-accept")).text
    assert "Accepts 200 codes; check about" in page
    assert "Threshold 0.997" in page
    assert "conflicts with the code: 3" in page
    assert ranked.accepted() == set()

    client.post(url("auto-accept-apply"))
    assert "Accepted 200 codes" in client.get(url("auto-accept")).text
    client.post(url("auto-accept-undo", ranked.batch().pk))
    assert ranked.accepted() == set()


def test_a_typed_threshold_shows_what_it_would_have_done_to_reviewed_codes(client, ranked, url):
    reviewed = ranked.add(10, 0.5) + ranked.add(2, 0.1)
    ranked.answer(reviewed[:6], ranked.first)
    ranked.answer(reviewed[6:], status=Status.NO_MATCH)
    waiting = ranked.add(7, 0.5)
    typed = {"ranker": "maxent", "threshold": "0.46"}
    page = " ".join(client.get(url("auto-accept"), typed).text.split())
    assert "Accepts 7 codes" in page
    assert "Of 12 reviewed codes, this threshold would have accepted 10: 60.0% right, 4 wrong" in page
    assert "below the 95.0%" in page

    client.post(url("auto-accept-apply"), typed | {"waive": "on"})
    assert ranked.accepted(settled=True) == set(waiting)
    assert "Settled without a check" in client.get(url("auto-accept")).text


@pytest.mark.parametrize(("ranker", "threshold"), [("maxent", "nan"), ("maxent", ""), ("<b>", "0.5"), ("toki", "x")])
def test_a_bad_threshold_is_refused(client, ranked, url, ranker, threshold):
    ranked.add(5)
    typed = {"ranker": ranker, "threshold": threshold}
    assert "errorlist" in client.get(url("auto-accept"), typed).text
    assert client.post(url("auto-accept-apply"), typed).status_code == 400
    assert ranked.accepted() == set()


def test_an_empty_list_has_a_page(client, url):
    assert "No code is sure enough" in client.get(url("auto-accept")).text


def test_another_lists_batch_is_out_of_reach(client, ranked, url, code_list):
    ranked.add(5)
    ranked.follow()
    for name in ("auto-accept-undo", "auto-accept-check"):
        assert client.post(reverse(name, args=[code_list.pk, ranked.batch().pk])).status_code == 404
