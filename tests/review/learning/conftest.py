from tests.review.auto_accept.conftest import ranked  # noqa: F401
