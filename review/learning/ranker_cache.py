"""The ranking sessions of this process, kept for as long as the corpus and the model stay the same."""

import time
from dataclasses import dataclass

from django.conf import settings

from mapper.ranking import service, training
from review.learning import training_set

# A long job keeps its session this long while people decide, so that it does not rebuild it for every chunk.
JOB_SECONDS = 60


@dataclass
class _CachedSession:
    session: service.Session
    # The model, and the lists that the session may know.
    key: tuple[object, ...]
    corpus_stamp: str
    job_id: int | None
    built_at: float


# A session holds its whole corpus in memory, so there is one for the site and one for the latest limited caller.
_sessions: dict[str, _CachedSession | None] = {}


def current(job_id: int | None = None) -> service.Session:
    """The live model, with a memory of every list that trains."""
    return _session(job_id=job_id)


def limited_to(list_ids: set[int]) -> service.Session:
    """A session that knows nothing of other lists. It does without the live model if that learnt from any of them."""
    teaching, trained = training_set.lists(), training.lists_learnt() <= list_ids
    if trained and teaching <= list_ids:
        return current()
    return _session(teaching & list_ids, trained=trained)


def _session(list_ids: set[int] | None = None, *, trained: bool = True, job_id: int | None = None) -> service.Session:
    slot = "site" if list_ids is None else "limited"
    key, stamp = (settings.LEVERET_HOME, service.version(), list_ids, trained), training_set.stamp()
    if (kept := _sessions.get(slot)) and kept.key == key:
        same_job = job_id is not None and kept.job_id == job_id and time.monotonic() - kept.built_at < JOB_SECONDS
        if same_job or kept.corpus_stamp == stamp:
            return kept.session
    kept = _sessions[slot] = None  # Frees the old session before the new one is built.
    session = service.Session(training_set.examples(list_ids), trained=trained)
    _sessions[slot] = _CachedSession(session, key, stamp, job_id, time.monotonic())
    return session
