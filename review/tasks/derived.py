"""The jobs that follow a list's vocabulary and its linked lists."""

from typing import Any

from mapper.jobs.runner import Run, finisher, handler
from review.imports import linking
from review.learning.rank_jobs import list_of
from review.lists import administration, coded


@handler(coded.JOB, needs=None)
def settle(run: Run) -> dict[str, Any]:
    coded.settle(code_list := list_of(run), run.progress)
    return {"summary": coded.summary(code_list)}


@finisher(coded.JOB)
def rank_the_rest(run: Run) -> dict[str, Any]:
    return {"ranking": administration.rank_open_codes(list_of(run), user=run.job.user).pk}


@handler(linking.FILL_JOB, needs=None)
def fill(run: Run) -> None:
    linking.fill(linked_list := list_of(run), run.progress)
    if linked_list.linked_from_id:  # Questions that were settled may have to wait for this list's answers.
        linking.follow_questions_soon(linked_list.linked_from_id, delay=0)


@handler(linking.QUESTIONS_JOB, needs=None)
def follow_questions(run: Run) -> None:
    linking.follow_questions(list_of(run), run.progress)
