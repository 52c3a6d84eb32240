import pytest

from mapper.vocabulary import sample


@pytest.fixture(autouse=True)
def _database(db):
    """A switch looks at the decisions."""


@pytest.fixture
def rows():
    return sample.rows()
