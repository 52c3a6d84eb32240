from tests.review.decisions.conftest import ids, no_background_work  # noqa: F401
