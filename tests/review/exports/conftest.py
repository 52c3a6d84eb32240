from tests.review.formats.conftest import mixed  # noqa: F401
