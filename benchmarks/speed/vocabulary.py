"""How long a vocabulary takes to load, and to search as someone types.

    python -m benchmarks.speed.vocabulary HOME [PATH...]

With paths it loads them into HOME first, which should be empty. Each step runs in a process of its own.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Frequent words and short prefixes are the slowest to answer.
TYPED = (
    "glucose serum",
    "hemoglobin a1c",
    "oral tablet",
    "metformin 500 mg oral tablet",
    "type 2 diabetes",
    "fracture of left femur",
    "creatinin urine 24",
    "pnuemonia",
    "copd",
    "2345-7",
    "E11.9",
)


def measure(home: Path, paths: Sequence[Path] = ()) -> dict[str, float]:
    """Load `paths` into `home`, if there are any, then search what is live there."""
    environment = os.environ | {"LEVERET_HOME": str(home), "DJANGO_SETTINGS_MODULE": "mapper.settings"}
    figures = {}
    if paths:
        command = [sys.executable, "manage.py", "load_vocabulary", *(str(path.resolve()) for path in paths)]
        subprocess.run([*command[:2], "migrate", "-v0"], cwd=ROOT, env=environment, check=True)
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=sys.stderr) as loader:
            _, status, usage = os.wait4(loader.pid, 0)
        if status:
            raise SystemExit("load_vocabulary failed.")
        figures = {
            "load_seconds": time.perf_counter() - start,
            "load_cpu_seconds": usage.ru_utime + usage.ru_stime,
            "load_peak_mb": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
            "disk_mb": sum(path.stat().st_size for path in (home / "vocabulary").rglob("*")) / 2**20,
        }
    script = f"import django; django.setup(); from {__spec__.name} import type_searches; type_searches()"
    typed = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, check=True, stdout=subprocess.PIPE
    )
    return figures | json.loads(typed.stdout)


def keystrokes() -> list[tuple[str, list[str]]]:
    """Every state of the search box while texts are typed, with the domain filter that is on."""
    from mapper.vocabulary import releases

    release, chance = releases.require(), random.Random(0)
    texts: list[tuple[str, list[str]]] = [(text, []) for text in TYPED]
    database = release.connect()
    for domain, vocabulary, size in sorted(release.partitions, key=lambda partition: -partition.size)[:10]:
        for filtered in (False, True) * 2:
            (name,) = database.execute(
                "SELECT name FROM concept WHERE domain = ? AND vocabulary = ? AND standard = 'S' "
                "AND invalid_reason = '' LIMIT 1 OFFSET ?",
                (domain, vocabulary, chance.randrange(size)),
            ).fetchone()
            texts.append((" ".join(name.lower().split()[:4])[:30], [domain] * filtered))
    return [(text[:end], domains) for text, domains in texts for end in range(1, len(text) + 1) if text[end - 1] != " "]


def type_searches() -> None:
    from mapper.vocabulary.search import search

    search("warm")
    wall, cpu = [], []
    for text, domains in keystrokes():
        start, start_cpu = time.perf_counter(), time.process_time()
        search(text, domains=domains)
        wall.append(1000 * (time.perf_counter() - start))
        cpu.append(1000 * (time.process_time() - start_cpu))
    figures: dict[str, float] = {"searches": len(wall)}
    for name, times in (("search", wall), ("search_cpu", cpu)):
        p95 = statistics.quantiles(times, n=20)[-1]
        figures |= {f"{name}_p50_ms": statistics.median(times), f"{name}_p95_ms": p95, f"{name}_max_ms": max(times)}
    print(json.dumps(figures))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    for label, value in measure(Path(sys.argv[1]).resolve(), [Path(path) for path in sys.argv[2:]]).items():
        print(f"{label:24}{value:10,.1f}")
