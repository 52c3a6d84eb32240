import pytest

from review.decisions import transitions
from tests.review.decisions.conftest import ids, no_background_work  # noqa: F401


@pytest.fixture
def interrupt(monkeypatch):
    """Call it with an error, which the third transaction of 25 codes then raises."""
    monkeypatch.setattr("mapper.bulk.CHUNK_SIZE", 25)

    def arm(error):
        store, calls = transitions.store, []

        def failing(*arguments):
            calls.append(arguments)
            if len(calls) == 3:
                raise error
            store(*arguments)

        monkeypatch.setattr(transitions, "store", failing)

    return arm
