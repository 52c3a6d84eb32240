from tests.ml.conftest import sample  # noqa: F401
