from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils import timezone

from mapper.codelists import arguments
from mapper.command import LeveretCommand
from mapper.errors import UserError
from mapper.progress import StderrProgress
from ml.evaluation.plan import EXPERIMENTS, EvaluationPlan
from ml.types import RANKERS

# For each count: the most that it may be, and what it is.
_COUNTS = {
    "splits": (100, "random 80/20 splits"),
    "held_out_lists": (1000, "lists held out, the largest first"),
    "growth_steps": (100, "steps of the growth curve"),
    "asked": (1_000_000, "the most codes ranked for one model"),
    "random_negatives": (1000, "counts of TOKI's random negatives to try"),
    "hierarchy_negatives": (1000, "counts of TOKI's hierarchy negatives to try"),
    "toki_pairs": (100_000_000, "the most pairs in one stage of TOKI's training"),
}


class Command(LeveretCommand):
    help = "Measure every ranker on your own decisions, and write CSV tables and an HTML report. Changes no model."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--out", type=Path, help="a new or empty folder (default: under LEVERET_HOME/evaluations)")
        parser.add_argument("--list", nargs="+", default=(), metavar="NAME", help="only these lists' decisions")
        arguments.add_project(parser)
        parser.add_argument("--max-decisions", type=int, metavar="N", help="use a random sample of this size")
        parser.add_argument("--experiments", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
        parser.add_argument("--rankers", nargs="+", choices=RANKERS, default=RANKERS)
        parser.add_argument("--seed", type=int, default=0)
        for name, (_, meaning) in _COUNTS.items():
            default = EvaluationPlan._field_defaults[name]
            parser.add_argument(
                _option(name),
                type=int,
                nargs="+" if isinstance(default, tuple) else None,
                default=default,
                metavar="N",
                help=f"{meaning} (default: {default})",
            )

    def handle(self, *args: Any, **options: Any) -> None:
        from review.learning import evaluation

        plan, out = _plan(options), options["out"]
        folder = Path(out or settings.LEVERET_HOME / "evaluations" / f"{timezone.now():%Y-%m-%d-%H%M%S}")
        tables = evaluation.evaluate(
            plan,
            folder,
            list_names=options["list"],
            project=arguments.project_from(options),
            most=options["max_decisions"],
            progress=StderrProgress(),
        )
        for ranker, top1, top5, top10, *_ in tables["summary"].rows if "summary" in tables else ():
            self.stdout.write(f"{ranker:<9} top 1 {top1:5.1f}%   top 5 {top5:5.1f}%   top 10 {top10:5.1f}%")
        self.stdout.write(f"The report is {folder / evaluation.REPORT}, with its tables as CSV beside it.")


def _plan(options: dict[str, Any]) -> EvaluationPlan:
    values = {name: options[name] for name in EvaluationPlan._fields}
    values |= {name: tuple(dict.fromkeys(value)) for name, value in values.items() if not isinstance(value, int)}
    limits = {name: (1, most) for name, (most, _) in _COUNTS.items()} | {"seed": (0, 1_000_000)}
    for name, (least, most) in limits.items():
        numbers = values[name] if isinstance(values[name], tuple) else [values[name]]
        if not all(least <= number <= most for number in numbers):
            raise UserError(f"{_option(name)} must be between {least} and {most:,}.")
    return EvaluationPlan(**values)


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"
