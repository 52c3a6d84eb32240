"""Cause faults in real Leveret processes on loopback, and check that nothing is lost or doubled.

    python -m benchmarks.faults [--mode alone|team] [SCENARIO...]

Needs Linux. Team mode needs PostgreSQL, Redis and docker-compose, and `full_disk` needs `unshare`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks.faults import compose
from benchmarks.services import postgres

NAMES = (
    *("main_job", "deliver_twice", "kill_ranking", "stop_worker", "restart_redis", "kill_web", "kill_loading"),
    *("kill_importing", "kill_training", "two_reviewers", "undo_learning", "kill_bulk", "many_reviewers", "full_disk"),
)


def run_session(team: bool, names: list[str]) -> bool:
    with (
        tempfile.TemporaryDirectory(prefix="leveret-faults-") as scratch,
        postgres() if team else nullcontext("") as url,
    ):
        home, log = Path(scratch, "home"), Path(scratch, "log")
        home.mkdir()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LEVERET_")}
        environment |= compose.services()["web"]["environment"] if team else {}
        environment |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DJANGO_SETTINGS_MODULE": "mapper.settings",
            "DATABASE_URL": url,
            "REDIS_URL": "",
            "LEVERET_HOME": str(home),
            "LEVERET_LEASE_SECONDS": "12",
            "LEVERET_SENTENCE_MODEL": "",
        }
        # The small disk is mounted in a namespace of the session's own, and goes when the session ends.
        own_mounts = ["unshare", "--map-root-user", "--mount"] if names == ["full_disk"] else []
        command = [*own_mounts, sys.executable, "-m", "benchmarks.faults.session", scratch, *names]
        with log.open("w") as errors:
            failures = subprocess.call(command, env=environment, stderr=errors)
        if failures:
            print(log.read_text()[-15_000:], file=sys.stderr)
        return not failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mode", choices=("alone", "team"))
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", default=NAMES, help=", ".join(NAMES))
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(NAMES):
        parser.error(f"there is no scenario {unknown.pop()}")
    passed = []
    for mode in [options.mode] if options.mode else ["alone", "team"]:
        names = [name for name in options.scenarios if mode == "team" or name != "restart_redis"]
        for group in ([name for name in names if name != "full_disk"], [name for name in names if name == "full_disk"]):
            if group:
                passed.append(run_session(mode == "team", group))
    sys.exit(not all(passed))


main()
