"""Loading a vocabulary: build a release beside the live one, then switch to it."""

import secrets
import shutil
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from django.utils import timezone

from mapper.accounts.models import User
from mapper.errors import UserError
from mapper.vocabulary import downloads, releases, signals
from mapper.vocabulary.releases import LIVE, PREVIOUS, STAGED, Release
from ml.progress import Progress, silent


def load(paths: Iterable[Path | str], progress: Progress = silent) -> Release:
    """Build a release and switch to it. Of Athena and LOINC, the one not given is kept. A waiting release goes."""
    with releases.writing():
        release = _build(paths, releases.live(), progress)
        progress(100, 100, "Switching to the new release")
        releases.point(STAGED, None)
        for message in _go_live(release, None, changed=_differs(release)):
            progress(0, 0, message)
    return release


def stage(paths: Iterable[Path | str], progress: Progress = silent) -> Release:
    """Build a release that waits for `switch`. If one is waiting already, this adds to it."""
    with releases.writing():
        release = _build(paths, releases.staged() or releases.live(), progress)
        releases.point(STAGED, release if _differs(release) else None)
        return releases.staged() or releases.require()


def way_back() -> Release | None:
    """The previous release, if an admin can go back to it. Real work never goes back to the sample."""
    previous, live = releases.previous(), releases.live()
    return previous if previous and live and previous.is_sample == live.is_sample and _differs(previous) else None


def find(name: str) -> Release:
    """The waiting, live or previous release, so long as it is still the one that an admin was shown."""
    for release in (releases.staged(), releases.live(), way_back()):
        if release and release.name == name:
            return release
    raise UserError("That release is no longer waiting: it was discarded, or another was loaded.")


def switch(name: str, *, user: User | None = None) -> Release:
    """Make the waiting or previous release live. Given the live one, finish what an interrupted switch left."""
    with releases.writing():
        release = find(name)
        _go_live(release, user, changed=True)
    return release


def discard(name: str) -> None:
    with releases.writing():
        release = find(name)
        if (staged := releases.staged()) is None or staged.name != name:
            raise UserError("That release is already in use, or is kept so that you can go back to it.")
        releases.point(STAGED, None)
        shutil.rmtree(release.folder, ignore_errors=True)


def _differs(release: Release) -> bool:
    return (live := releases.live()) is None or live.stamp != release.stamp


def _build(paths: Iterable[Path | str], base: Release | None, progress: Progress) -> Release:
    from mapper.vocabulary import building  # Polars is slow to import, and web processes never need it.

    releases.sweep()
    folder = releases.root() / "releases" / f"{timezone.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    release = None
    try:
        with downloads.opened([Path(path) for path in paths]) as download:
            release = building.build(download, folder, base, progress)
    except (OSError, sqlite3.OperationalError) as error:
        raise UserError(f"The vocabulary could not be loaded: {error}.") from error
    finally:
        if release is None or release.folder != folder:
            shutil.rmtree(folder, ignore_errors=True)
    return release


def _go_live(release: Release, user: User | None, *, changed: bool) -> list[str]:
    """Returns what the listeners have to tell an admin."""
    if (live := releases.live()) and live.name != release.name:
        releases.point(PREVIOUS, live)
    releases.point(LIVE, release)
    if (staged := releases.staged()) and staged.name == release.name:
        releases.point(STAGED, None)
    answers = signals.switched.send(Release, release=release, user=user, changed=changed)
    releases.sweep()
    return [answer for _, answer in answers if answer]
