"""Where the live release's library is kept, and what an admin should know about it. Quick to import."""

import shutil

from django.conf import settings

from mapper.errors import UserError
from mapper.vocabulary import lookup
from ml.shelf import Shelf

# Raise this when the layout or meaning of a library's files changes; they are then built again.
LAYOUT = 1


def shelf() -> Shelf:
    release = lookup.live_release()
    if release is None:
        raise UserError("No vocabulary is loaded. Load an Athena download or the LOINC table first.")
    cache = settings.LEVERET_HOME / "ranking" / "cache"
    return Shelf(
        cache / "libraries" / f"{release.stamp}-{LAYOUT}", cache / "sentence-models", settings.LEVERET_SENTENCE_MODEL
    )


def forget_other_releases() -> None:
    live = shelf().folder
    for folder in live.parent.iterdir():
        if folder != live:
            shutil.rmtree(folder, ignore_errors=True)


def notices() -> list[str]:
    if lookup.live_release() is None or not (live := shelf()).failure.exists():
        return []
    return [
        f"The sentence model {live.model_name} could not be loaded, so diagnoses are ranked less well. "
        "On a server with no network, set LEVERET_SENTENCE_MODEL to a folder that holds it."
    ]
