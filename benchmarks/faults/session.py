"""Runs scenarios against one new site: `python -m benchmarks.faults.session SCRATCH NAME...`."""

import os
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

import django

from benchmarks.services import Redis


def main(scratch: Path, names: list[str]) -> int:
    with ExitStack() as stack:
        # What the site's processes print goes to the log.
        sys.stdout = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        if names == ["full_disk"]:
            mount = ["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", os.environ["LEVERET_HOME"]]
            subprocess.run(mount, check=True)
        if redis := Redis() if os.environ["DATABASE_URL"] else None:
            stack.callback(redis.kill)
            os.environ["REDIS_URL"] = redis.url
        django.setup()
        from benchmarks.faults import decisions, scenarios
        from benchmarks.faults.site import Site
        from benchmarks.faults.work import Admin
        from mapper import schema
        from mapper.jobs.models import Job, JobStatus
        from mapper.vocabulary.sample import load_sample

        schema.bring_up_to_date()
        load_sample()
        site = Site(scratch, redis)
        stack.callback(site.stop)
        site.start()
        admin, failures = Admin(site), 0
        for name in names:
            started = time.monotonic()
            try:
                verdict = "ok: " + (vars(decisions) | vars(scenarios))[name](admin)
                failed = Job.objects.filter(status=JobStatus.FAILED).values_list("kind", "error")
                assert not failed, f"Jobs failed: {list(failed)}"
            except Exception as error:
                traceback.print_exc()
                verdict, failures = f"FAILED: {error!r}", failures + 1
            print(
                f"{'team' if redis else 'alone':6}{name:15}{time.monotonic() - started:4.0f} s  {verdict}", flush=True
            )
    return failures


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
