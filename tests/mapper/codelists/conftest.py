from tests.review.imports.conftest import lab, read, saved  # noqa: F401
