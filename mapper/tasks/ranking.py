"""Readies a vocabulary for ranking as soon as it is loaded, so that the first list does not wait."""

from mapper.jobs.runner import Run, handler


@handler("prepare_vocabulary", queue="train", needs=None)
def prepare_vocabulary(run: Run) -> None:
    from mapper.ranking import service

    service.prepare(quick=True, progress=run.progress)
