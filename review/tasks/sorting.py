"""The job that indexes a column for sorting."""

from mapper.jobs.runner import Run, handler
from review.browse import sort_keys
from review.learning.rank_jobs import list_of


@handler("sort_keys")
def build_sort_keys(run: Run) -> None:
    sort_keys.build(list_of(run), run.params["column"])
