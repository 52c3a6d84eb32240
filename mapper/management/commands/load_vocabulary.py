from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from mapper.command import LeveretCommand
from mapper.errors import UserError
from mapper.progress import StderrProgress
from mapper.tasks.ranking import prepare_soon
from mapper.vocabulary import loading, lookup, releases


class Command(LeveretCommand):
    help = "Load an Athena download, the LOINC table, or both. Each keeps the other. Returns when search works."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a zip, a folder or Loinc.csv")
        when = parser.add_mutually_exclusive_group()
        when.add_argument(
            "--prepare", nargs="+", default=[], metavar="DOMAIN", help="also prepare ranking into these domains"
        )
        when.add_argument(
            "--stage", action="store_true", help="only build it; an admin previews it and switches on the page"
        )

    def handle(self, *args: Any, paths: list[Path], prepare: list[str], stage: bool, **options: Any) -> None:
        progress = StderrProgress()
        release = (loading.stage if stage else loading.load)(paths, progress)
        if not stage:
            prepare_soon()
        for note in release.notes:
            self.stderr.write(note, self.style.WARNING)
        done = "Built, and waiting on the Vocabulary page:" if stage and releases.staged() else "Loaded"
        counts = release.counts
        self.stdout.write(f"{done} {release.label}: {counts['concepts']:,} concepts, {counts['targets']:,} standard.")
        if domains := _domains(prepare):
            from mapper.ranking.service import prepare as prepare_ranking

            prepare_ranking(domains=domains, progress=progress)


def _domains(asked: list[str]) -> list[str]:
    known = {domain.casefold(): domain for domain in lookup.facets().domains}
    if unknown := [domain for domain in asked if domain.casefold() not in known]:
        raise UserError(
            f"The vocabulary is loaded, but it has no domain {unknown[0]!r} to prepare. "
            f"It has: {', '.join(known.values())}."
        )
    return [known[domain.casefold()] for domain in asked]
