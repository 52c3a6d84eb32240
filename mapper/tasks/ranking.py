"""Prepares a vocabulary for ranking as soon as it goes live, so that nobody has to wait for it later."""

from mapper.codelists.models import CodeList
from mapper.jobs.runner import Run, handler, start
from mapper.vocabulary import releases

PREPARE = "prepare_vocabulary"


def prepare_soon() -> None:
    if releases.live():
        start(PREPARE, {"title": "Prepare the vocabulary for ranking"}, unique="live")


@handler(PREPARE, queue="train", needs=None)
def prepare_vocabulary(run: Run) -> None:
    """Builds what all ranking needs, and then the slower indexes for the domains that the lists map to."""
    from mapper.ranking import service

    service.prepare(quick=True, progress=run.progress)
    for code_list in CodeList.objects.all():
        service.prepare_for(code_list, progress=run.progress)
