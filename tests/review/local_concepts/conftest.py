import pytest

from mapper.codelists.models import Project
from mapper.vocabulary import sample
from review.decisions.answers import Answer
from review.decisions.targets import targets_for
from review.local_concepts import services
from review.models import Status
from tests.review.decisions.helpers import new_list, numbered

FIRST = 2_000_000_001
NAME = "Asthma of the ward's own scale"


def to_local(project, *ids):
    return Answer(Status.APPROVED, targets_for(((key, "MAPS_TO") for key in ids), project.pk))


@pytest.fixture
def project(vocabulary):
    return Project.default()


@pytest.fixture
def add(project, site_admin):
    def add(name=NAME, to=project, **fields):
        return services.concept_add(to, user=site_admin, name=name, **{"parents": [sample.key("Asthma")]} | fields)[0]

    return add


@pytest.fixture
def ward(project):
    """A list and its codes' ids."""
    return new_list("Ward", numbered(3))


@pytest.fixture
def write(tmp_path):
    def write(text, name="file.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
        return tmp_path / name

    return write
