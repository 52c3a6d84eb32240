"""Bad values in every field that any view reads, in every URL argument, and in file names."""

from contextlib import contextmanager
from itertools import product

import pytest
from django.conf import settings
from django.core.cache import cache
from django.http import QueryDict
from django.urls import NoReverseMatch
from django.utils.datastructures import MultiValueDict

from mapper.jobs.models import Job
from tests.security.conftest import small_file
from tests.security.doors import DOORS, FILE

MARKUP = "<script>reflected</script>"
BAD = {
    "syntax": f"\"'>{MARKUP} ../../ name:(a OR [* TO %_\\ {{0}} %s ²\r\n",
    "NUL": "a\0b",
    "number": "9" * 30,
    "long": "x" * 100_000,
}


@contextmanager
def fields_read():
    """Collects the names that are asked of any query string or form."""
    names = set()

    def spy(method):
        def asked(self, key, *args, **kwargs):
            names.add(key)
            return getattr(MultiValueDict, method)(self, key, *args, **kwargs)

        return asked

    with pytest.MonkeyPatch.context() as patch:
        for method in ("__getitem__", "__contains__", "getlist"):
            patch.setattr(QueryDict, method, spy(method), raising=False)
        yield names


def is_fault(reply):
    return reply.status_code >= 500 or (MARKUP in reply.body and "html" in reply.get("Content-Type", ""))


def test_no_field_breaks_a_page_or_comes_back_as_markup(world):
    faults, tried = [], 0
    for door in DOORS:
        role = door.allowed[0]
        with fields_read() as names:
            world.knock(door, role)
        for name, kind in product(sorted((names | set(door.data)) - {None}), BAD):
            tried += 1
            if is_fault(reply := world.knock(door, role, data=world.data(door) | {name: BAD[kind]})):
                faults.append(f"{door}, {name}, {kind}: {reply.status_code}")
    assert tried > 800
    assert not faults, "\n".join(faults)


def test_no_url_argument_breaks_a_page(world):
    faults = []
    for door in DOORS:
        for name in world.routes[door.name]:
            for value in (10**30, 0, "a\0b", "..", "x" * 5000):
                try:
                    url = world.url(door, **{name: value})
                except NoReverseMatch:
                    continue
                if (reply := world.knock(door, door.allowed[0], url=url)).status_code not in (400, 404, 410):
                    faults.append(f"{door}, {name}={str(value)[:30]!r}: {reply.status_code}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "name", ["../../outside.csv", "<img src=x>.csv", "a\0b.csv", "é" * 5000 + ".csv"], ids=range(4)
)
def test_a_file_name_is_only_ever_text(world, name, client, site_admin):
    client.force_login(site_admin)
    for door in (door for door in DOORS if FILE in door.data.values()):
        (field,) = door.data
        file = small_file()
        file._name = name
        cache.clear()  # There are more of these doors than the API's rate limit allows in a minute.
        reply = client.post(world.url(door), {field: file}, follow=True)
        assert reply.status_code in (200, 202, 400), door
        assert "json" in reply["Content-Type"] or "<img src=x>" not in reply.text, door
    assert "<img src=x>" not in client.get("/jobs/").text
    # Django drops a part whose header is as long as the last name.
    assert Job.objects.filter(kind="import_upload").exists() == (len(name) < 1000)
    assert not list(settings.LEVERET_HOME.parent.rglob("outside.csv*"))
