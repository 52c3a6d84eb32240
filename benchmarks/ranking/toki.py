"""TOKI alone under `resume`: after each stage, with soft labels, and on the retrieved candidates against every concept.

python -m benchmarks.ranking.toki BENCH KEEP SUITE [--every-concept CODES]
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.ranking import data
from ml.arrays import Array
from ml.toki import training
from ml.toki.encoders import Encoder, encoders
from ml.toki.head import Head
from ml.toki.settings import STAGES, TokiSettings

VARIANTS = {
    **{" + ".join(STAGES[:count]) or "untrained": TokiSettings(STAGES[:count]) for count in range(len(STAGES) + 1)},
    "all stages, the head alone": TokiSettings(adapter=False),
    "all stages, soft labels": TokiSettings(soft_label=0.2),
}


def rank(encoder: Encoder, head: Head, u: Array, rows: Array, right: Array) -> int:
    found, logits = np.isin(rows, right), head.logits(u, encoder.concepts(u, rows, skip_itself=False))
    return 1 + int((logits > logits[found].max()).sum()) if found.any() else 10**6


def show(label: str, ranks: list[int]) -> None:
    print(f"{label:45}", " / ".join(f"{100 * np.mean(np.array(ranks) <= k):.1f}" for k in (1, 10, 100)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("keep", type=Path)
    parser.add_argument("suite", choices=data.SUITES)
    parser.add_argument("--every-concept", type=int, default=0, metavar="CODES")
    args = parser.parse_args()
    indexes = data.index_store(args.bench, args.keep, args.suite).open()
    examples = [example for own in data.read_sets(args.bench, args.suite).values() for example in own]
    known, asked = [e for e in examples if data.fifth(e)], data.sample([e for e in examples if not data.fifth(e)], 1000)
    encoder = encoders(indexes)[-1]
    sources = encoder.sources([indexes.reader.read(example.term) for example in asked])
    rights = [indexes.index.rows(example.concepts) for example in asked]
    candidate_sets = [np.unique(rows) for rows in encoder.search(sources, 200)]
    print(f"Top-1 / 10 / 100 of {len(asked)} codes")
    for label, plan in VARIANTS.items():
        head = training.train(indexes, known, plan)[encoder.name]
        ranks = [rank(encoder, head, *question) for question in zip(sources, candidate_sets, rights, strict=True)]
        show(label, ranks)
        if plan == TokiSettings() and (count := args.every_concept):
            rows = np.arange(len(indexes.index))
            show(f"  the first {count} codes, on the candidates", ranks[:count])
            show(
                "  the same, on every concept", [rank(encoder, head, sources[i], rows, rights[i]) for i in range(count)]
            )


if __name__ == "__main__":
    main()
