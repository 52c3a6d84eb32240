"""Celery wakes the workers. A message names only a queue; what there is to do is read from the database."""

import logging
import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "mapper.settings")

logger = logging.getLogger(__name__)

WORK = "leveret.work"
MOST_WORKERS_WOKEN = 8

app = Celery("leveret", include=["mapper.jobs.worker"])
app.config_from_object("django.conf:settings", namespace="CELERY")


def wake(queue: str, workers: int = 1) -> None:
    """Tell the queue's workers that there is work. If the broker is down, the sweeper sends the message again later."""
    try:
        for _ in range(min(max(workers, 1), MOST_WORKERS_WOKEN)):
            app.send_task(WORK, (queue,), queue=queue, retry=False, ignore_result=True)
    except Exception as error:  # Each transport raises its own library's errors.
        logger.warning("Could not wake the %s workers: %s", queue, error)
