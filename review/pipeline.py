"""From a list's codes to ranked codes, and on to auto-accept."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet
from django.urls import reverse

from mapper.accounts.models import User
from mapper.codelists.models import CodeList
from mapper.jobs import runner
from mapper.jobs.models import Job
from review import decisions
from review.models import CodeState, Status

FIRST_CHUNK = 25
CHUNK = 400
# Nobody has answered these codes yet, so better candidates help and disturb nobody.
OPEN = (Status.NOT_REVIEWED, Status.FLAGGED, Status.REOPENED, Status.INVALID_TARGET)


def rank_list(code_list: CodeList, *, user: User | None = None, prepared: bool = False) -> Job:
    """Rank in the background, most frequent codes first, then auto-accept.

    Unless `prepared`, a ranking that had to start without the slow indexes is repeated once they are built.
    """
    params = {"title": "Rank codes", "prepared": prepared, "next_url": reverse("workbench", args=[code_list.pk])}
    waiting = rankable(code_list).order_by("-frequency", "code_id").values_list("code_id", "status")
    code_ids = [code_id for code_id, status in sorted(waiting, key=lambda row: row[1] not in OPEN)]
    return runner.start("rank", params, user=user, code_list=code_list, chunks=_chunks(code_ids))


def rank_list_now(code_list: CodeList, code_ids: Sequence[int], *, ranker: str | None = None, top: int = 100) -> None:
    """Prepare, rank these codes whatever their status, and auto-accept, all in this process."""
    params = {"title": "Rank codes", "prepared": True, "every_code": True, "ranker": ranker, "top": top}
    runner.run_now("prepare", {"title": "Prepare the vocabulary"}, code_list=code_list)
    runner.run_now("rank", params, code_list=code_list, chunks=_chunks(list(dict.fromkeys(code_ids))))


def rankable(code_list: CodeList) -> QuerySet[CodeState]:
    """The codes whose candidates may be written: those that have none, and those still open."""
    return decisions.states_of(code_list).filter(Q(status__in=OPEN) | Q(code__candidates__isnull=True))


def _chunks(code_ids: list[int]) -> list[list[int]]:
    rest = range(FIRST_CHUNK, len(code_ids), CHUNK)
    return [code_ids[:FIRST_CHUNK], *(code_ids[start : start + CHUNK] for start in rest)] if code_ids else []
