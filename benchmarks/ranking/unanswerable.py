"""Confidence on a new install for codes that have no right answer.

    python -m benchmarks.ranking.unanswerable BENCH KEEP SAMPLES

Each set's codes are ranked with their concepts in the vocabulary, and again with them taken out of every retriever's
results. SAMPLES is a folder of Usagi files, whose approved rows without a target are ranked on the mixed vocabulary.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from benchmarks.ranking import data
from benchmarks.ranking.questions import Hiding
from ml.ensemble.engine import Engine
from ml.ensemble.model import Model
from ml.ensemble.ranker import Ranker
from ml.ensemble.search import ListProfile
from ml.types import Term

CODES, SUITES = 100, ("labs", "conditions", "diseases")
JUNK = ("see comment", "do not use", "misc", "test", "n/a", "unknown", "cancelled", "billing only", "zzz old", "other")


def confidences(engine: Engine, terms: list[Term], profile: ListProfile) -> list[float]:
    return [sum(ranked.confidences) for ranked in engine.rank(terms, top=1, profile=profile)]


def show(label: str, found: list[float]) -> None:
    print(
        f"{label:36}{len(found):6} codes, median {np.median(found):.2f}, {np.mean(np.array(found) > 0.9):.1%} above 0.9"
    )


def no_match_names(samples: Path) -> list[str]:
    names = set()
    for path in samples.glob("*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file)
            names |= {
                r["sourceName"] for r in rows if (r.get("mappingStatus"), r.get("conceptId")) == ("APPROVED", "0")
            }
    return sorted(names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("bench", "keep", "samples"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    for suite in SUITES:
        engine = Engine(data.index_store(args.bench, args.keep, suite).open(), Model(), [])
        engine.finder = hiding = Hiding(engine.indexes, engine.model, engine.memory)
        present, absent = [], []
        for name, own in data.read_sets(args.bench, suite).items():
            engine.weights = Ranker.load(data.held_out_weights(args.bench, args.keep, suite, name))
            asked, profile = data.sample(own, CODES), ListProfile.of(0, [example.term for example in own])
            hiding.hidden = {}
            present += confidences(engine, [example.term for example in asked], profile)
            hiding.hidden = {example.term: engine.indexes.index.rows(example.concepts) for example in asked}
            absent += confidences(engine, [example.term for example in asked], profile)
        show(f"{suite}, concept present", present)
        show(f"{suite}, concept removed", absent)
    engine = Engine(data.index_store(args.bench, args.keep, "mixed").open(), Model(), [])
    for label, names in (("no-match rows", no_match_names(args.samples)), ("junk", JUNK)):
        show(label, confidences(engine, list(map(Term, names)), ListProfile()))


if __name__ == "__main__":
    main()
