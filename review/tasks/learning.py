"""The jobs that learn from decisions."""

from typing import Any

from django.db.models import Max

from mapper.codelists.models import CodeList, SourceCode
from mapper.jobs.models import Job, JobStatus
from mapper.jobs.runner import Run, handler
from review.auto_accept import accepting
from review.decisions.selectors import states_sync
from review.learning import rank_jobs, training_set, triggers
from review.models import Decision, Followed

# One burst of decisions re-ranks at most this many codes, by its newest decisions. Retraining reaches the rest.
HELPED_EACH, HELPED_MOST, NEWEST = 20, 300, 100


@handler("learn", queue="rank")
def learn(run: Run) -> dict[str, Any]:

    code_list = rank_jobs.list_of(run)
    # There is one of these for every burst of decisions, so only the latest is kept.
    Job.objects.filter(kind="learn", code_list=code_list, status=JobStatus.DONE).delete()
    triggers.train_if_due()
    helped = _help_similar(code_list)
    return {"helped": helped, "accepted": accepting.follow(code_list, accept=not rank_jobs.is_ranking(code_list))}


def _help_similar(code_list: CodeList) -> int:
    from review.learning import ranker_cache

    followed = Followed.objects.get_or_create(code_list=code_list)[0]
    newer = Decision.objects.filter(pk__gt=followed.through, code__code_list=code_list)
    followed.through = newer.aggregate(newest=Max("pk"))["newest"] or followed.through
    taught = newer.filter(pk__lte=followed.through, machine=False, proposal=False).order_by("-pk")
    code_ids = list(dict.fromkeys(taught.values_list("code_id", flat=True)[:NEWEST]))
    among = SourceCode.objects.filter(state__in=rank_jobs.rerankable(code_list)).order_by("-state__frequency", "pk")
    similar: list[int] = []
    if code_ids and code_list.trains and among.exists():
        session = ranker_cache.current()
        similar = session.similar(code_list, code_ids, among, min(HELPED_EACH * len(code_ids), HELPED_MOST))
        session.rank_codes(code_list, list(among.filter(pk__in=similar)))
        states_sync(similar)
    followed.save()
    return len(similar)


@handler("train", queue="train")
def train(run: Run) -> dict[str, Any]:
    from mapper.ranking import service, training

    if run.params.get("only_if_due") and triggers.training_due() is None:
        return {}
    now, before = triggers.corpus_now(), service.version()
    examples = training_set.examples()
    version = training.train(examples, progress=run.progress) if examples else None
    if version is None:
        training.activate(None)  # Whatever the live model learnt from has been taken back.
    now.save()
    live = service.version() != before
    if live and run.job.queue:
        rank_jobs.rank_all_again()
    return {"version": version and version.pk, "examples": len(examples), "live": live}
