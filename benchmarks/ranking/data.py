"""The benchmark's mapped code lists and vocabularies, as the rankers take them."""

import csv
import os
import subprocess
import sys
import zipfile
from collections import defaultdict
from hashlib import sha256
from pathlib import Path

from ml.index_store import IndexStore
from ml.types import Example, Link, Term

ROOT = Path(__file__).resolve().parents[2]
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUITES = ("labs", "conditions", "diseases")
VOCABULARIES = {
    "labs": ("loinc.zip", "Loinc_table.zip"),
    "conditions": ("snomed.zip",),
    "diseases": ("medic.zip",),
    "mixed": ("Loinc_table.zip", "loinc.zip", "snomed.zip"),
}

TERM_COLUMNS = ("source_name", "specimen", "unit", "category", "source_name_local")

Sets = dict[str, list[Example]]


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_sets(bench: Path, suite: str) -> Sets:
    sets = {}
    for group, path in enumerate(sorted((bench / suite).glob("*.csv")), 1):
        targets: dict[Term, list[Link]] = {}
        for row in read(path):
            term = Term(*(row.get(column, "") for column in TERM_COLUMNS))._replace(code=row["source_code"])
            targets.setdefault(term, []).append(Link(int(row["target_concept_id"])))
        sets[path.stem] = [
            Example(t, tuple(links), group, group * 10**6 + n) for n, (t, links) in enumerate(targets.items())
        ]
    return sets


def half(bench: Path, which: int) -> list[str]:
    """Every other set of each suite, in alphabetical order."""
    return [path.stem for suite in SUITES for path in sorted((bench / suite).glob("*.csv"))[which::2]]


def fifth_of(name: str) -> int:
    """Equal names share a fifth. The scorer's `resume` protocol asks fifth 0."""
    return sha256(name.casefold().encode()).digest()[0] % 5


def fifth(example: Example) -> int:
    return fifth_of(example.term.name)


def sample(examples: list[Example], count: int, salt: str = "") -> list[Example]:
    return sorted(examples, key=lambda example: sha256((salt + example.term.code).encode()).digest())[:count]


def joined(downloads: list[Path], folder: Path) -> Path:
    """Several Athena zips as one download."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("CONCEPT.csv", "CONCEPT_SYNONYM.csv", "CONCEPT_RELATIONSHIP.csv", "VOCABULARY.csv"):
        first, *others = (zipfile.Path(download, name).read_bytes() for download in downloads)
        (folder / name).write_bytes(first + b"".join(other.partition(b"\n")[2] for other in others))
    return folder


def index_store(bench: Path, keep: Path, suite: str) -> IndexStore:
    """The suite's vocabulary, loaded and prepared in `keep` as the scorer's `--keep` does it."""
    home = keep / suite
    if not home.exists():
        files = [bench / "vocabularies" / name for name in VOCABULARIES[suite]]
        if suite == "mixed":
            files[1:] = [joined(files[1:], keep / "mixed-download")]
        for command in (["migrate", "--verbosity=0"], ["load_vocabulary", *map(str, files), "--prepare", "Condition"]):
            environment = os.environ | {"LEVERET_HOME": str(home)}
            subprocess.run([sys.executable, ROOT / "manage.py", *command], env=environment, check=True)
    cache = home / "ranking" / "cache"
    return IndexStore(next((cache / "libraries").iterdir()), cache / "sentence-models", SENTENCE_MODEL)


def held_out_weights(bench: Path, keep: Path, set_name: str) -> Path:
    return (keep / f"half{int(set_name in half(bench, 0))}.safetensors").resolve()


def usagi_ranks(bench: Path, suite: str) -> dict[str, dict[str, int]]:
    """By set and code."""
    ranks: dict[str, dict[str, int]] = defaultdict(dict)
    for row in read(bench / "usagi_ranks.csv"):
        if row["suite"] == suite:
            ranks[row["set"]][row["source_code"]] = int(row["rank"])
    return ranks
