"""The benchmark's mapped code lists and vocabularies, as the rankers take them."""

import csv
import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

from ml.shelf import Shelf
from ml.types import Example, Link, Term

ROOT = Path(__file__).resolve().parents[2]
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUITES = ("labs", "conditions", "diseases")
VOCABULARIES = {
    "labs": ("loinc.zip", "Loinc_table.zip"),
    "conditions": ("snomed.zip",),
    "diseases": ("medic.zip",),
    "mixed": ("loinc.zip", "Loinc_table.zip", "snomed.zip"),
}

Sets = dict[str, list[Example]]


def read_sets(bench: Path, suite: str) -> Sets:
    sets = {}
    for group, path in enumerate(sorted((bench / suite).glob("*.csv")), 1):
        targets: dict[Term, list[Link]] = {}
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                fields = [
                    row.get(name, "") for name in ("source_name", "specimen", "unit", "category", "source_name_local")
                ]
                term = Term(*fields, code=row["source_code"])
                targets.setdefault(term, []).append(Link(int(row["target_concept_id"])))
        sets[path.stem] = [
            Example(t, tuple(links), group, group * 10**6 + n) for n, (t, links) in enumerate(targets.items())
        ]
    return sets


def half(bench: Path, which: int) -> list[str]:
    """Every other set of each suite, in alphabetical order."""
    return [path.stem for suite in SUITES for path in sorted((bench / suite).glob("*.csv"))[which::2]]


def fifth(example: Example) -> int:
    """Equal names share a fifth. The scorer's `resume` protocol asks fifth 0."""
    return sha256(example.term.name.casefold().encode()).digest()[0] % 5


def sample(examples: list[Example], count: int, salt: str = "") -> list[Example]:
    return sorted(examples, key=lambda example: sha256((salt + example.term.code).encode()).digest())[:count]


def shelf(bench: Path, keep: Path, suite: str) -> Shelf:
    """The suite's vocabulary, loaded and prepared in `keep` as the scorer's `--keep` does it."""
    home = keep / suite
    if not home.exists():
        files = [str(bench / "vocabularies" / name) for name in VOCABULARIES[suite]]
        for command in (["migrate", "--verbosity=0"], ["load_vocabulary", *files, "--prepare", "Condition"]):
            environment = os.environ | {"LEVERET_HOME": str(home)}
            subprocess.run([sys.executable, ROOT / "manage.py", *command], env=environment, check=True)
    cache = home / "ranking" / "cache"
    return Shelf(next((cache / "libraries").iterdir()), cache / "sentence-models", SENTENCE_MODEL)
