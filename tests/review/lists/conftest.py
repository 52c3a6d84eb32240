from tests.mapper.vocabulary.conftest import _database, rows  # noqa: F401
