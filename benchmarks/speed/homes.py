"""Throwaway installs on either database, and a way to fill one only once."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from benchmarks import services
from benchmarks.speed import timing

Variables = dict[str, str]
DUMP = "postgres.dump"


@contextmanager
def _blank(postgres: bool) -> Iterator[Variables]:
    with tempfile.TemporaryDirectory() as home, services.postgres() if postgres else nullcontext("") as url:
        yield timing.environment(Path(home)) | {
            "DATABASE_URL": url,
            "REDIS_URL": "",
            "LEVERET_URL": "",
            "LEVERET_SENTENCE_MODEL": "",
            "LEVERET_API_RATE": "1000000/minute",
        }


@contextmanager
def fresh(postgres: bool) -> Iterator[Variables]:
    """The environment of an install that holds only the sample vocabulary."""
    with _blank(postgres) as variables:
        timing.call(variables, f"{__name__}.set_up")
        yield variables


@contextmanager
def copy_of(kept: Path, postgres: bool, fill: Callable[[Variables], object]) -> Iterator[Variables]:
    """A copy of the install in `kept`, which `fill` makes if it is not there."""
    if not kept.exists():
        with fresh(postgres) as variables:
            fill(variables)
            home = Path(variables["LEVERET_HOME"])
            if postgres:
                subprocess.run(["pg_dump", "-Fc", "-Z0", "-f", home / DUMP, variables["DATABASE_URL"]], check=True)
            shutil.copytree(home, kept.with_suffix(".part"), dirs_exist_ok=True).rename(kept)
    with _blank(postgres) as variables:
        shutil.copytree(kept, variables["LEVERET_HOME"], dirs_exist_ok=True, ignore=shutil.ignore_patterns(DUMP))
        if postgres:
            subprocess.run(["pg_restore", "-d", variables["DATABASE_URL"], kept / DUMP], check=True)
        timing.call(variables, f"{__name__}.bring_up_to_date")
        yield variables


def set_up() -> None:
    from mapper.vocabulary import sample

    bring_up_to_date()
    sample.load_sample()


def bring_up_to_date() -> None:
    from django.core.management import call_command
    from django.db import connection

    from mapper.codelists.models import CodeList

    call_command("migrate", verbosity=0)
    if connection.vendor == "postgresql" and CodeList.objects.exists():  # What autovacuum does within a minute.
        connection.cursor().execute("VACUUM ANALYZE")
