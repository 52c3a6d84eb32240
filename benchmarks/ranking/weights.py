"""Fits the default ranker weights, and the two half-fitted ones that reported figures come from.

    python -m benchmarks.ranking.weights BENCH KEEP

Questions are cached in KEEP/questions; delete that folder after changing a feature. Writes KEEP/half0.safetensors and
KEEP/half1.safetensors, prints each set's figures under the weights that did not see it, and replaces the shipped file.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.ranking import data, questions
from ml import arrays
from ml.ensemble.ranker import DEFAULT_WEIGHTS, Ranker, columns
from ml.ensemble.training.networks import Question, fit


class Group(NamedTuple):
    suite: str
    set_name: str
    situation: str
    questions: list[Question]
    plain: list[bool]  # asked as the benchmark asks, with nothing hidden or added


def write_questions(bench: Path, keep: Path, suite: str) -> None:
    if (folder := keep / "questions" / suite).exists():
        return
    indexes = data.index_store(bench, keep, suite).open()
    with arrays.building(folder) as scratch:
        if suite == "mixed":
            sets = data.read_sets(bench, "labs") | data.read_sets(bench, "conditions")
            asked = {name: data.sample(own, 150, "mixed") for name, own in sets.items()}
            questions.write(("cold", indexes, [], False, asked), sets, scratch)
            return
        sets = data.read_sets(bench, suite)
        for situation in questions.situations(indexes, sets):
            questions.write(situation, sets, scratch)


def read_questions(keep: Path, without: tuple[str, ...] = ()) -> list[Group]:
    """`without` leaves out the features whose names start so."""
    found = {folder: arrays.load(folder) for folder in sorted(keep.glob("questions/[!.]*/*"))}
    groups = []
    for folder, (stored, meta) in found.items():
        values, ptr, made, plain = np.array(stored["values"]), stored["ptr"], [], []
        kept = [at for at, name in enumerate(meta["features"]) if not name.startswith(without)]
        for start, stop, is_plain in zip(ptr, ptr[1:], stored["plain"], strict=False):
            if stop > start:
                block = values[:, start:stop].astype(np.float32)
                inputs = columns().matrix({meta["features"][at]: block[at] for at in kept}, stop - start)
                made.append(Question(np.ascontiguousarray(inputs, np.float16), stored["right"][start:stop]))
                plain.append(is_plain)
        set_name, situation = folder.name.split(".")
        groups.append(
            Group(
                folder.parent.name,
                set_name,
                situation.rstrip("01234") if "resume" in situation else situation,
                made,
                plain,
            )
        )
    return groups


def ranks(ranker: Ranker, group: Group) -> list[int]:
    found = []
    for question in (q for q, plain in zip(group.questions, group.plain, strict=True) if plain):
        logits = ranker.logits(question.inputs.astype(np.float32))
        found.append(1 + int((logits > logits[question.right].max()).sum()) if question.right.any() else 1000)
    return found


def cross_fit(bench: Path, groups: list[Group], networks: int) -> list[Ranker]:
    """Fits each half, and prints top-1 / top-10 / candidates recall on the other."""
    table: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    rankers = []
    for own in (data.half(bench, 0), data.half(bench, 1)):
        seen = [question for group in groups if group.set_name in own for question in group.questions]
        rankers.append(fit(seen, networks))
        for group in groups:
            if group.set_name not in own:
                table[group.suite, group.situation][group.set_name] += ranks(rankers[-1], group)
    for (suite, situation), by_set in sorted(table.items()):
        shares = np.array([[100 * np.mean(np.array(r) <= k) for k in (1, 10, 999)] for _, r in sorted(by_set.items())])
        detail = " ".join(f"{one:.0f}/{ten:.0f}" for one, ten, _ in shares)
        print(
            f"{suite:11}{situation:10}",
            " / ".join(f"{share:.1f}" for share in shares.mean(axis=0)),
            "  ",
            detail,
            flush=True,
        )
    return rankers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("keep", type=Path)
    parser.add_argument("--networks", type=int, default=3)
    parser.add_argument("--without", nargs="+", metavar="PREFIX", help="only print the figures without these features")
    args = parser.parse_args()
    for suite in data.VOCABULARIES:
        write_questions(args.bench, args.keep, suite)
    groups = read_questions(args.keep, tuple(args.without or ()))
    halves = cross_fit(args.bench, groups, args.networks)
    if not args.without:
        for which, ranker in enumerate(halves):
            ranker.save(args.keep / f"half{which}.safetensors")
        everything = [question for group in groups for question in group.questions]
        fit(everything, args.networks).save(DEFAULT_WEIGHTS)


if __name__ == "__main__":
    main()
