import pytest

from mapper.accounts.models import User
from mapper.codelists.models import Project, Role


@pytest.fixture
def north(vocabulary):
    return Project.objects.create(name="North")


@pytest.fixture
def south(vocabulary):
    return Project.objects.create(name="South")


def _member(project, name, role):
    user = User.objects.create_user(name)
    project.memberships.create(user=user, role=role)
    return user


@pytest.fixture
def lead(north):
    return _member(north, "lead1", Role.ADMIN)


@pytest.fixture
def mapper(north):
    return _member(north, "mapper1", Role.REVIEWER)
