import pytest

from mapper.codelists import files
from mapper.vocabulary import sample
from review.decisions import services
from review.decisions.answers import Answer
from review.decisions.selectors import states_of
from review.decisions.targets import targets_for
from review.imports import codes, staging
from review.models import Status
from tests.review.formats.conftest import mixed  # noqa: F401


@pytest.fixture
def saved(tmp_path):
    """Call it with a file's content for its path."""

    def save(content, name="codes.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def read(saved):
    def read_file(content, code_list=None, **choices):
        chosen = files.Choices(**choices)
        return files.read(chosen.table(saved(content)), chosen, code_list)

    return read_file


@pytest.fixture
def lab(vocabulary):
    return staging.get_or_create_list("Lab")


@pytest.fixture
def upload(lab, read):
    """Import a file into `lab` as its whole content, and return the counts."""

    def run(content, **choices):
        return codes.file_import(lab, read(content, lab, **{"whole": True} | choices))[1]

    return run


@pytest.fixture
def state(lab):
    return lambda export_code: states_of(lab).get(code__export_code=export_code)


@pytest.fixture
def approve(state, site_admin):
    def decide(export_code, concept="Asthma", comment=""):
        answer = Answer(Status.APPROVED, targets_for([(sample.key(concept), "MAPS_TO")]), comment=comment)
        services.decide(state=state(export_code), user=site_admin, answer=answer, version=state(export_code).version)

    return decide
