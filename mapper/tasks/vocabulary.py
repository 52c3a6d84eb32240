"""The jobs that load a vocabulary and switch to it."""

from django.urls import reverse

from mapper.jobs.runner import Run, handler
from mapper.tasks.ranking import prepare_soon
from mapper.vocabulary import inbox, loading, releases

LOAD, SWITCH = "load_vocabulary", "switch_vocabulary"


def _switch(name: str, run: Run) -> None:
    loading.switch(name, user=run.job.user)
    prepare_soon()


@handler(LOAD, queue="train")
def load(run: Run) -> dict[str, str]:
    """The first release goes live at once. A later one waits until an admin has seen what it changes."""
    release = loading.stage(inbox.paths(run.params["inbox"], run.params["upload"]), run.progress)
    if releases.live() is None:
        _switch(release.name, run)
    inbox.forget(run.params["upload"])
    return {"next_url": reverse("vocabulary-upgrade" if releases.staged() else "vocabulary")}


@handler(SWITCH)
def switch(run: Run) -> dict[str, str]:
    run.progress(0, 0, "Checking decisions against the release")
    _switch(run.params["release"], run)
    return {"next_url": reverse("vocabulary-upgrade", query={"release": run.params["release"]})}
