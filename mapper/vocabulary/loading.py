"""Loading a vocabulary: build a release beside the live one, then switch to it."""

import secrets
import shutil
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from django.utils import timezone

from mapper.errors import UserError
from mapper.progress import Progress, silent
from mapper.vocabulary import downloads, releases, signals
from mapper.vocabulary.releases import LIVE, STAGED, Release

if TYPE_CHECKING:
    from mapper.accounts.models import User


def load(paths: Iterable[Path | str], progress: Progress = silent) -> Release:
    """Build and switch at once. Loading Athena keeps the live LOINC table, and the reverse."""
    with releases.writing():
        release = _build(paths, releases.live(), progress)
        _go_live(release, None, progress)
    return release


def stage(paths: Iterable[Path | str], progress: Progress = silent) -> Release:
    """Build a release that waits for `switch`. If one is waiting already, this adds to it."""
    with releases.writing():
        release = _build(paths, releases.staged() or releases.live(), progress)
        live = releases.live()
        unchanged = live is not None and live.stamp == release.stamp
        releases.point(STAGED, None if unchanged else release)
    return live if live and unchanged else release


def switch(name: str, *, user: "User | None" = None, progress: Progress = silent) -> Release:
    """Make the waiting release live. `name` is the one that was previewed; a repeat finishes what is left to do."""
    with releases.writing():
        for release in (releases.staged(), releases.live()):
            if release and release.name == name:
                _go_live(release, user, progress)
                return release
    raise UserError("That release is no longer waiting: it was discarded or another was loaded.")


def discard(name: str) -> None:
    with releases.writing():
        if (release := releases.staged()) and release.name == name:
            releases.point(STAGED, None)
            if (live := releases.live()) is None or live.name != name:
                shutil.rmtree(release.folder, ignore_errors=True)


def _build(paths: Iterable[Path | str], base: Release | None, progress: Progress) -> Release:
    from mapper.vocabulary import building

    if not (given := [Path(path) for path in paths]):
        raise UserError("Choose an Athena download, the LOINC table, or both.")
    releases.sweep()
    folder = releases.root() / "releases" / f"{timezone.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    release = None
    try:
        with downloads.opened(given) as download:
            release = building.build(download, folder, base, progress)
    except (OSError, sqlite3.OperationalError) as error:
        raise UserError(f"The vocabulary could not be loaded: {error}.") from error
    finally:
        if release is None or release.folder != folder:
            shutil.rmtree(folder, ignore_errors=True)
    return release


def _go_live(release: Release, user: "User | None", progress: Progress) -> None:
    releases.point(LIVE, release)
    releases.point(STAGED, None)
    releases.sweep()
    signals.switched.send(Release, release=release, user=user, progress=progress)
    progress(100, 100, "Loaded")
