"""Opens the live library, model and weights."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from mapper.errors import UserError
from mapper.ranking.models import ModelVersion
from mapper.ranking.shelving import shelf
from ml.ensemble.confidence import Calibration
from ml.ensemble.model import Model
from ml.ensemble.ranker import DEFAULT_WEIGHTS, Ranker
from ml.library import Library

_open: dict[tuple[object, ...], Library] = {}


def library() -> Library:
    """The live release's library, opened once in each process."""
    live = shelf()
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
    return version is not None and shelf().has_core() and version.fingerprint != library().fingerprint


def model(version: ModelVersion | None, library: Library) -> Model:
    if version is None or not version.folder.exists():
        return Model()
    found = Model.load(version.folder)
    if version.fingerprint == library.fingerprint:
        return found
    same_subword = version.fingerprint.split("/")[0] == library.fingerprint.split("/")[0]
    return replace(found, tuned=found.tuned if same_subword else None, heads={}, ranker=None, calibration=Calibration())


def weights() -> Ranker:
    return _weights(Path(settings.LEVERET_WEIGHTS or DEFAULT_WEIGHTS))


@lru_cache(maxsize=1)
def _weights(path: Path) -> Ranker:
    if not path.is_file():
        raise UserError(f"LEVERET_WEIGHTS names {path}, which is not a file.")
    return Ranker.load(path)
