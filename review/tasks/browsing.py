"""The jobs that prepare a long list for filtering and sorting."""

from mapper.jobs.runner import Run, handler
from review.browse import sort_keys
from review.decisions import assessment
from review.learning.rank_jobs import list_of


@handler("sort_keys")
def build_sort_keys(run: Run) -> None:
    sort_keys.build(list_of(run), run.params["column"])


@handler("assess")
def assess(run: Run) -> None:
    assessment.catch_up(list_of(run))
