"""The jobs that learn from decisions."""

from typing import Any

from django.db.models import Max, QuerySet

from mapper.codelists.models import CodeList, SourceCode
from mapper.jobs.models import JobStatus
from mapper.jobs.runner import Run, handler
from review.auto_accept import accepting
from review.decisions.selectors import states_sync
from review.learning import rank_jobs, taken_back, training_set, triggers
from review.models import Decision, Followed, Training

# A burst of decisions re-ranks this many codes for each of its newest decisions, and no more than the second figure in
# all, so that it takes seconds. Retraining reaches the rest.
RERANKED_EACH, RERANKED_MOST = 20, 300
NEWEST_DECISIONS = 100


@handler("learn", queue="rank")
def learn(run: Run) -> dict[str, Any]:
    code_list = rank_jobs.list_of(run)
    # Every burst of decisions brings these jobs, so only the latest are kept.
    code_list.jobs.filter(kind__in=("learn", "reconsider"), status=JobStatus.DONE).delete()
    triggers.train_if_due()
    followed = Followed.objects.get_or_create(code_list=code_list)[0]
    newer = Decision.objects.filter(pk__gt=followed.through, code__code_list=code_list)
    followed.through = newer.aggregate(newest=Max("pk"))["newest"] or followed.through
    newer = newer.filter(pk__lte=followed.through)
    helped = _rank_similar(code_list, newer)
    taken_back.reconsider(taken_back.answers_ended_by(newer), code_list)
    followed.save()
    return {"helped": helped, "accepted": accepting.follow(code_list, accept=not rank_jobs.is_ranking(code_list))}


def _rank_similar(code_list: CodeList, decisions: QuerySet[Decision]) -> int:
    """Rank again the unanswered codes that are most like those just decided. Returns how many."""
    from review.learning import ranker_cache

    by_people = decisions.filter(machine=False, proposal=False).order_by("-pk")
    code_ids = list(dict.fromkeys(by_people.values_list("code_id", flat=True)[:NEWEST_DECISIONS]))
    among = SourceCode.objects.filter(state__in=rank_jobs.rerankable(code_list)).order_by("-state__frequency", "pk")
    if not (code_ids and code_list.trains and among.exists()):
        return 0
    session = ranker_cache.current()
    similar = session.similar(code_list, code_ids, among, min(RERANKED_EACH * len(code_ids), RERANKED_MOST))
    session.rank_codes(code_list, list(among.filter(pk__in=similar)))
    states_sync(similar)
    return len(similar)


@handler("train", queue="train")
def train(run: Run) -> dict[str, Any]:
    from mapper.ranking import service, training

    if run.params.get("only_if_due") and triggers.training_due() is None:
        return {}
    last, now, before = Training.objects.last(), triggers.corpus_now(), service.version()
    examples = training_set.examples()
    version = training.train(examples, progress=run.progress) if examples else None
    if version is None:
        training.activate(None)  # Whatever the live model learnt from has been taken back.
    now.save()
    live = service.version() != before
    if live and run.job.queue:
        rank_jobs.rank_all_again()
    if live and last:
        # Until now the model still knew the answers that were taken back, so what they swayed is judged once more.
        ended = taken_back.answers_ended_by(Decision.objects.filter(pk__gt=last.through))
        taken_back.reconsider({pk for pk in ended if pk <= last.through})
    return {"version": version and version.pk, "examples": len(examples), "live": live}
