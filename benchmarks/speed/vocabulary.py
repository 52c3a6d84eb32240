"""How long a vocabulary takes to load, and to search as someone types.

    python -m benchmarks.speed.vocabulary HOME [PATH...]

With paths it loads them into HOME first, which should be empty. Each step runs in a process of its own.
"""

import random
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed import timing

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
    figures = {}
    if paths:
        timing.timed("migrate", home, "migrate", "-v0")
        figures = timing.timed("load", home, "load_vocabulary", *(path.resolve() for path in paths))
        figures["disk_mb"] = sum(path.stat().st_size for path in (home / "vocabulary").rglob("*")) / 2**20
    return figures | timing.call(timing.environment(home), f"{__spec__.name}.type_searches")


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


def type_searches() -> dict[str, float]:
    from mapper.vocabulary.search.service import search

    search("warm")
    wall, cpu = [], []
    for text, domains in keystrokes():
        start, start_cpu = time.perf_counter(), time.process_time()
        search(text, domains=domains)
        wall.append(1000 * (time.perf_counter() - start))
        cpu.append(1000 * (time.process_time() - start_cpu))
    figures: dict[str, float] = {"searches": len(wall)}
    for name, times in (("search", wall), ("search_cpu", cpu)):
        p95 = timing.p95(times)
        figures |= {f"{name}_p50_ms": statistics.median(times), f"{name}_p95_ms": p95, f"{name}_max_ms": max(times)}
    return figures


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    for label, value in measure(Path(sys.argv[1]).resolve(), [Path(path) for path in sys.argv[2:]]).items():
        print(f"{label:24}{value:10,.1f}")
