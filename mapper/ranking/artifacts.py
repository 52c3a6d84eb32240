"""Where the live release's indexes, the trained model and the default weights are kept, and opening them."""

import shutil
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from mapper.errors import UserError
from mapper.ranking.models import ModelVersion
from mapper.vocabulary import lookup
from ml.ensemble.calibration import Calibration
from ml.ensemble.model import Model
from ml.ensemble.ranker import DEFAULT_WEIGHTS, Ranker
from ml.index_store import IndexStore
from ml.indexes import Indexes

_open: dict[tuple[object, ...], Indexes] = {}


def indexes() -> Indexes:
    """The live release's indexes, opened once in each process."""
    live = index_store()
    if not live.has_core():
        raise UserError("The vocabulary is still being prepared for ranking. Try again when that job has finished.")
    key = (live.sentence_folder, live.parts())
    if (found := _open.get(key)) is None:
        _open.clear()
        found = _open[key] = live.open()
    return found


def active_version() -> ModelVersion | None:
    return ModelVersion.objects.filter(active=True).first()


def is_outdated() -> bool:
    """The active model was trained on other encoders, such as an earlier release's, and applies only in part."""
    version = active_version()
    return version is not None and index_store().has_core() and version.fingerprint != indexes().fingerprint


def model(version: ModelVersion | None, indexes: Indexes) -> Model:
    if version is None or not version.folder.exists():
        return Model()
    found = Model.load(version.folder)
    if version.fingerprint == indexes.fingerprint:
        return found
    same_subword = version.fingerprint.split("/")[0] == indexes.fingerprint.split("/")[0]
    return replace(found, tuned=found.tuned if same_subword else None, heads={}, ranker=None, calibration=Calibration())


def weights() -> Ranker:
    return _weights(Path(settings.LEVERET_WEIGHTS or DEFAULT_WEIGHTS))


@lru_cache(maxsize=1)
def _weights(path: Path) -> Ranker:
    if not path.is_file():
        raise UserError(f"LEVERET_WEIGHTS names {path}, which is not a file.")
    return Ranker.load(path)


# Raise this when the layout or meaning of the index files changes; they are then built again.
LAYOUT = 1


def index_store() -> IndexStore:
    release = lookup.live_release()
    if release is None:
        raise UserError("No vocabulary is loaded. Load an Athena download or the LOINC table first.")
    cache = settings.LEVERET_HOME / "ranking" / "cache"
    return IndexStore(
        cache / "libraries" / f"{release.stamp}-{LAYOUT}", cache / "sentence-models", settings.LEVERET_SENTENCE_MODEL
    )


def forget_other_releases() -> None:
    live = index_store().folder
    for folder in live.parent.iterdir():
        if folder != live:
            shutil.rmtree(folder, ignore_errors=True)


def notices() -> list[str]:
    if lookup.live_release() is None or not (live := index_store()).failure.exists():
        return []
    return [
        f"The sentence model {live.model_name} could not be loaded, so diagnoses are ranked less well. "
        "On a server with no network, set LEVERET_SENTENCE_MODEL to a folder that holds it."
    ]
