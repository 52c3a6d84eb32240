"""The jobs that rank a list."""

from typing import Any

from mapper.codelists.models import SourceCode
from mapper.jobs.runner import Run, finisher, handler, start
from review.auto_accept import accepting
from review.decisions.selectors import states_sync
from review.learning import rank_jobs, triggers
from review.learning.rank_jobs import list_of


@handler("rank", queue="rank", needs=None)
@handler("rerank", queue="rank", needs=None)
def rank(run: Run) -> dict[str, Any] | None:
    from mapper.ranking import service
    from review.learning import ranker_cache

    code_list = list_of(run)
    rough = not run.params["prepared"] and not service.is_prepared_for(code_list)
    if rough:
        service.prepare_for(code_list, quick=True, progress=run.progress)
    run.progress(0, 0, "Ranking")
    session = ranker_cache.current(run.job.pk)
    codes = SourceCode.objects.filter(pk__in=run.chunk)
    if not run.params.get("every_code"):
        codes = codes.filter(state__in=rank_jobs.rankable(code_list).filter(code_id__in=run.chunk))
    session.rank_codes(code_list, list(codes), ranker=run.params.get("ranker"), top=run.params.get("top", 100))
    states_sync(run.chunk)
    return {"rough": True} if rough else None


@finisher("rank")
@finisher("rerank")
def after_ranking(run: Run) -> dict[str, Any] | None:
    from mapper.ranking import artifacts

    code_list = list_of(run)
    if run.job.result.get("rough"):
        params = {"title": "Prepare the vocabulary", "rank_again": True}
        start("prepare", params, user=run.job.user, code_list=code_list, unique=str(code_list.pk))
        return None
    if run.job.queue and run.job.kind == "rank" and artifacts.is_outdated():
        triggers.train_soon(forced=True)
    return {"accepted": accepting.follow(code_list)}


@handler("prepare", queue="train", needs=None)
def prepare(run: Run) -> None:
    from mapper.ranking import service

    code_list = list_of(run)
    service.prepare_for(code_list, progress=run.progress)
    if run.params.get("rank_again"):
        rank_jobs.rank_list(code_list, user=run.job.user, prepared=True)
