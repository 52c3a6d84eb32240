import pytest


@pytest.fixture
def ids(code_list):
    """The sample list's code ids, most frequent first."""
    return list(code_list.codes().order_by("-state__frequency", "pk").values_list("pk", flat=True))


@pytest.fixture(autouse=True)
def no_background_work(held_jobs):
    """Learning and auto-accept would act on the decisions that these tests make."""
