"""Loaded before the settings, so that no test can touch a real install or download a model."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="leveret-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)

for _name in [name for name in os.environ if name.startswith("LEVERET_")]:
    del os.environ[_name]
os.environ.update(
    LEVERET_HOME=_home,
    LEVERET_SENTENCE_MODEL="",
    HF_HUB_OFFLINE="1",
    REDIS_URL="",
    DATABASE_URL=os.environ.get("TEST_DATABASE_URL", ""),
    # Playwright runs an event loop in the test's thread.
    DJANGO_ALLOW_ASYNC_UNSAFE="1",
)
