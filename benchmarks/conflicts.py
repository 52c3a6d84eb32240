"""How often each conflict check fires on the benchmark's right answers, and on wrong ones that look like them.

python -m benchmarks.conflicts BENCH SUITE [--keep DIR] [--half 0|1] [--show CHECK]
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import django
import numpy as np
from django.core.management import call_command
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.ranking import data
from ml.knowledge import conflicts
from ml.types import Entry, Term

NEAR_MISSES = 5
DOMAINS = {
    "labs": ("Measurement", "Observation"),
    "conditions": ("Condition",),
    "diseases": ("Condition",),
    "drugs": ("Drug",),
    "procedures": ("Procedure",),
    "fields": (),
}

Pairs = list[tuple[Term, Entry]]


def load_entries(bench: Path, suite: str, home: Path) -> dict[int, Entry]:
    os.environ.update(DJANGO_SETTINGS_MODULE="mapper.settings", LEVERET_HOME=str(home))
    os.environ.pop("DATABASE_URL", None)
    django.setup()
    from mapper.vocabulary import entries, loading

    call_command("migrate", verbosity=0)
    if not entries.partitions():
        loading.load(bench / "vocabularies" / name for name in data.scorer(bench).VOCABULARIES[suite])
    return {entry.key: entry for partition in entries.partitions() for entry in entries.stream(partition)}


def look_alikes(entries: dict[int, Entry], keys: Sequence[int]) -> dict[int, list[int]]:
    """For each key, the concepts whose names share most words with its name, nearest first."""
    everything = list(entries)
    vectorizer = TfidfVectorizer(token_pattern=r"\w+", dtype=np.float32)
    names = vectorizer.fit_transform([entry.name for entry in entries.values()]).T.tocsr()
    nearest = {}
    for start in range(0, len(keys), 200):
        chunk = keys[start : start + 200]
        for key, row in zip(chunk, vectorizer.transform([entries[key].name for key in chunk]) @ names, strict=True):
            best = np.argpartition(-row.data, min(2 * NEAR_MISSES, row.nnz - 1))[: 2 * NEAR_MISSES]
            nearest[key] = [everything[row.indices[i]] for i in best[np.argsort(-row.data[best], kind="stable")]]
    return nearest


def fired(pairs: Pairs, domains: Sequence[str], show: str = "") -> Counter[str]:
    counts: Counter[str] = Counter()
    for term, entry in pairs:
        found = conflicts.check(term, entry, domains)
        counts.update([conflict.id for conflict in found] + ["any"] * bool(found))
        for conflict in found:
            if show in (conflict.id, "any"):
                print(conflict.id, term.name, term.specimen, term.unit, entry.name, conflict.message, sep=" | ")
    return counts


def report(sets: data.Sets, entries: dict[int, Entry], domains: Sequence[str], show: str) -> None:
    by_set = {
        name: [(example.term, entries[key]) for example in examples for key in example.concepts if key in entries]
        for name, examples in sets.items()
    }
    right = [pair for pairs in by_set.values() for pair in pairs]
    on_right = fired(right, domains, show)
    if show:
        return
    nearest = look_alikes(entries, sorted({entry.key for _, entry in right}))
    wrong = [
        (example.term, entries[key])
        for examples in sets.values()
        for example in examples
        for key in [key for key in nearest.get(example.concepts[0], []) if key not in example.concepts][:NEAR_MISSES]
    ]
    on_wrong = fired(wrong, domains)
    print(f"{'check':<10}{f'of {len(right):,} right':>20}{f'of {len(wrong):,} near misses':>26}")
    for name in (*conflicts.IDS, "any"):
        print(f"{name:<10}{on_right[name]:>12}{on_right[name] / len(right):>8.2%}{on_wrong[name] / len(wrong):>26.1%}")
    start = time.process_time()
    shares = {name: fired(pairs, domains)["any"] / len(pairs) for name, pairs in by_set.items() if pairs}
    print(f"{(time.process_time() - start) / len(right) * 1e6:.0f} µs a pair, with names already read")
    print("Right answers with any conflict:", ", ".join(f"{name} {share:.1%}" for name, share in shares.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="the folder of mapped code lists and vocabularies")
    parser.add_argument("suite", choices=DOMAINS)
    parser.add_argument("--keep", type=Path, help="keep the loaded vocabulary here between runs")
    parser.add_argument("--half", type=int, choices=(0, 1), help="only every other set of the suite")
    parser.add_argument(
        "--show", choices=(*conflicts.IDS, "any"), default="", help="list the right answers it fires on"
    )
    options = parser.parse_args()
    sets = data.read_sets(options.bench, options.suite)
    if options.half is not None:
        sets = {n: own for n, own in sets.items() if data.half_of(options.bench, options.suite, n) == options.half}
    with tempfile.TemporaryDirectory() as scratch:
        entries = load_entries(options.bench, options.suite, (options.keep or Path(scratch)) / options.suite)
        report(sets, entries, DOMAINS[options.suite], options.show)


if __name__ == "__main__":
    main()
