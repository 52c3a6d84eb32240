"""Fits the default ranker weights, and the two half-fitted ones that reported figures come from.

    python -m benchmarks.ranking.weights BENCH KEEP

Questions are cached in KEEP/questions; delete that folder after changing a feature. Writes KEEP/half0.safetensors and
KEEP/half1.safetensors, prints each set's figures under the weights that did not see it, and replaces the shipped file.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.ranking import data, made_drugs, questions
from ml import arrays
from ml.ensemble.ranker import DEFAULT_WEIGHTS, Ranker, columns
from ml.ensemble.training import networks
from ml.ensemble.training.networks import Question

MIXED_QUESTIONS = 120  # from each set
MADE_DRUGS = 2000  # for each half
SCOUT_STEP = 5  # The network that picks hard candidates is fitted on one question in this many.


class Group:
    """The questions of one set in one situation. They stay on disk, because together they fill many gigabytes."""

    def __init__(self, bench: Path, folder: Path, without: tuple[str, ...] = ()) -> None:
        """`without` leaves out the features whose names start so."""
        self.stored, meta = arrays.load(folder)
        self.suite, (*suite, self.set_name, situation) = folder.parent.name, folder.name.split(".")
        self.situation = situation.rstrip("01") if situation.startswith(("resume", "start")) else situation
        is_made = self.suite == "made"
        self.half = int(self.set_name) if is_made else data.half_of(bench, [*suite, self.suite][0], self.set_name)
        self.kept = [at for at, name in enumerate(meta["columns"]) if not name.startswith(without)]
        self.columns = [columns().names.index(meta["columns"][at]) for at in self.kept]

    def __len__(self) -> int:
        return len(self.stored["plain"])

    def questions(self, step: int = 1) -> Iterator[Question]:
        ptr = self.stored["ptr"]
        for part in map(slice, ptr[:-1:step], ptr[1::step]):
            inputs = np.zeros((part.stop - part.start, len(columns().names)), np.float32)
            inputs[:, self.columns] = self.stored["values"][part][:, self.kept]
            yield Question(inputs, self.stored["right"][part], self.half, self.stored["rules"][part])

    def ranks(self, ranker: Ranker) -> Iterator[float]:
        """Of the questions that are asked as the benchmark asks them, with nothing hidden or added."""
        for question, is_plain in zip(self.questions(), self.stored["plain"], strict=True):
            if is_plain:
                logits = ranker.logits(question.inputs) + question.rules
                yield 1 + (logits > logits[question.right].max()).sum() if question.right.any() else np.inf


def write_questions(bench: Path, keep: Path, suite: str) -> None:
    if (folder := keep / "questions" / suite).exists():
        return
    indexes = data.index_store(bench, keep, "drugs" if suite == "made" else suite).open()
    with arrays.building(folder) as scratch:
        if suite == "made":
            made = made_drugs.examples(indexes.index, 2 * MADE_DRUGS)
            sets = {str(which): made[which::2] for which in (0, 1)}
            questions.write(questions.Situation("cold", indexes, [], False, sets), sets, {}, scratch)
            return
        if suite == "mixed":
            sets = {f"{s}.{name}": own for s in data.MIXED for name, own in data.read_sets(bench, s).items()}
            asked = {name: data.sample(own, MIXED_QUESTIONS, "mixed") for name, own in sets.items()}
            questions.write(questions.Situation("cold", indexes, [], False, asked), sets, {}, scratch)
            return
        sets, scopes = data.read_lists(bench, suite)
        others = questions.other_levels(indexes, sets) if suite == "drugs" else ()
        for situation in (*questions.situations(indexes, sets), *others):
            questions.write(situation, sets, scopes, scratch)


def print_figures(groups: list[Group], halves: list[Ranker]) -> None:
    """Top-1 / top-10 / the share found at all, by the weights of the other half; then top-1 / top-10 for each set."""
    table: dict[tuple[str, str], dict[int | str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number, group in enumerate(groups):
        name = number if group.suite == "mixed" else group.set_name
        table[group.suite, group.situation][name] += group.ranks(halves[1 - group.half])
    for (suite, situation), by_set in sorted(table.items()):
        shares = np.array([[100 * np.mean(np.array(r) <= k) for k in (1, 10, 999)] for r in by_set.values()])
        means = " / ".join(f"{share:.1f}" for share in shares.mean(axis=0))
        print(f"{suite:11}{situation:20}{means}  ", *(f"{one:.0f}/{ten:.0f}" for one, ten, _ in shares), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("keep", type=Path)
    parser.add_argument("--networks", type=int, default=3)
    parser.add_argument("--without", nargs="+", metavar="PREFIX", help="only print the figures without these features")
    args = parser.parse_args()
    for suite in (*data.SUITES, "made", "mixed"):
        write_questions(args.bench, args.keep, suite)
    folders = sorted(args.keep.glob("questions/[!.]*/*"))
    groups = [Group(args.bench, folder, tuple(args.without or ())) for folder in folders]
    sample = (question for group in groups for question in group.questions(SCOUT_STEP))
    hard = list(networks.hardest((question for group in groups for question in group.questions()), sample))
    halves = [networks.fit([q for q in hard if q.group == which], args.networks) for which in (0, 1)]
    if not args.without:
        for which, ranker in enumerate(halves):
            ranker.save(args.keep / f"half{which}.safetensors")
        networks.fit(hard, args.networks).save(DEFAULT_WEIGHTS)
    print_figures(groups, halves)


if __name__ == "__main__":
    main()
