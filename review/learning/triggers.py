"""Learning needs no button: decisions re-rank the codes like them within seconds, and retrain the model in time."""

from typing import Any

from django.conf import settings
from django.db.models import Max
from django.dispatch import receiver

from mapper.accounts.models import User
from mapper.codelists.models import CodeList
from mapper.jobs import runner
from mapper.jobs.models import Job
from review.decisions.signals import decided
from review.learning import training_set
from review.models import Training

# Decisions that come within this many seconds of each other are followed up together.
FOLLOW_SECONDS = 1
# A model is trained once the corpus has grown by this share, though by no fewer and no more approvals than these.
GROWTH, FEWEST, MOST = 0.25, 50, 2000
# A training that is due waits this long, so that it starts after an import or a bulk action and not within it.
TRAIN_SECONDS = 30
# Suggestions stop using an undone approval at once. The trained model forgets it after this long, or
# sooner if FEWEST or more are gone.
FORGET_SECONDS = 600


def follow_soon(code_list_id: int) -> None:
    params = {"title": "Learn from new decisions"}
    runner.start("learn", params, code_list=CodeList(pk=code_list_id), unique=str(code_list_id), delay=FOLLOW_SECONDS)


def train_soon(*, user: User | None = None, delay: float = 0, forced: bool = False) -> Job:
    forced = forced or user is not None
    params = {"title": "Train a model", "only_if_due": not forced}
    return runner.start("train", params, user=user, unique="asked" if forced else "due", delay=delay)


def train_if_due() -> None:
    if (delay := training_due()) is not None:
        train_soon(delay=delay)


def training_due() -> float | None:
    """In how many seconds a model should be trained, or None while there is no need."""
    if settings.LEVERET_DEMO:
        return None
    last = _last_training()
    lost = last.approvals - _kept(last)
    if lost >= FEWEST or not approvals_until_training() or _has_lost_a_list(last):
        return TRAIN_SECONDS
    return FORGET_SECONDS if lost > 0 else None


def approvals_until_training() -> int:
    last = _last_training()
    added = training_set.states().count() - min(_kept(last), last.approvals)
    return max(0, min(max(round(GROWTH * last.approvals), FEWEST), MOST) - added)


def _has_lost_a_list(training: Training) -> bool:
    return CodeList.objects.filter(pk__in=training.lists, trains=True).count() < len(training.lists)


def corpus_now() -> Training:
    """An unsaved record of the corpus as it stands."""
    states = training_set.states()
    through = states.aggregate(newest=Max("decision_id"))["newest"] or 0
    lists = sorted(states.order_by().values_list("code_list_id", flat=True).distinct())
    return Training(through=through, approvals=states.filter(decision_id__lte=through).count(), lists=lists)


def _last_training() -> Training:
    return Training.objects.last() or Training(through=0, approvals=0)


def _kept(training: Training) -> int:
    """How many of the approvals that it learnt from still stand."""
    return training_set.states().filter(decision_id__lte=training.through).count()


@receiver(decided)
def _on_decided(code_list_id: int, **_: Any) -> None:
    follow_soon(code_list_id)
