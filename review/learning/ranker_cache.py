"""One ranking session for each process, kept while the corpus and the model stay the same."""

import time
from dataclasses import dataclass

from django.conf import settings

from mapper.ranking import service
from review.learning import training_set

# A long job keeps its session this long while people decide, so that it does not rebuild it for every chunk.
JOB_SECONDS = 60


@dataclass
class _Kept:
    session: service.Session
    model: tuple[object, str]
    stamp: object
    job_id: int | None
    built_at: float


_kept: _Kept | None = None


def current(job_id: int | None = None) -> service.Session:
    global _kept
    model, stamp = (settings.LEVERET_HOME, service.version()), training_set.stamp()
    if _kept and _kept.model == model:
        same_job = job_id is not None and _kept.job_id == job_id and time.monotonic() - _kept.built_at < JOB_SECONDS
        if same_job or _kept.stamp == stamp:
            return _kept.session
    _kept = None  # Frees the old session before the new one is built.
    _kept = _Kept(service.Session(training_set.examples()), model, stamp, job_id, time.monotonic())
    return _kept.session
