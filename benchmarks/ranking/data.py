"""The benchmark's mapped code lists and vocabularies, as the rankers take them."""

import csv
import os
import runpy
import subprocess
import sys
import zipfile
from collections import defaultdict
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

from ml.index_store import IndexStore
from ml.retrieval.index import Scope
from ml.types import Example, Link, Term

ROOT = Path(__file__).resolve().parents[2]
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUITES = ("labs", "conditions", "diseases", "drugs", "procedures", "fields")
# A real download holds every domain, so these suites are also asked against all their vocabularies together.
MIXED = ("labs", "conditions", "drugs", "procedures")

TERM_COLUMNS = ("source_name", "specimen", "unit", "category", "source_name_local")

Sets = dict[str, list[Example]]


def read(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def scorer(bench: Path) -> SimpleNamespace:
    """The benchmark's own script, as a module."""
    return SimpleNamespace(**runpy.run_path(str(bench / "bench.py")))


def read_lists(bench: Path, suite: str) -> tuple[Sets, dict[int, Scope]]:
    """Each set's examples, and the scope of each list. The scorer uploads a set of fields as several lists."""
    sets: Sets = defaultdict(list)
    scopes: dict[int, Scope] = {}
    for path in sorted((bench / suite).glob("*.csv")):
        for _, rows, options in scorer(bench).lists(suite, path.stem, read(path)):
            scopes[group := len(scopes) + 1] = Scope(tuple(options[1:]))
            targets: dict[Term, list[Link]] = {}
            for row in rows:
                term = Term(*(row.get(column, "") for column in TERM_COLUMNS))._replace(code=row["source_code"])
                targets.setdefault(term, []).append(Link(int(row["target_concept_id"])))
            sets[path.stem] += (
                Example(t, tuple(links), group, group * 10**6 + n) for n, (t, links) in enumerate(targets.items())
            )
    return dict(sets), scopes


def read_sets(bench: Path, suite: str) -> Sets:
    return read_lists(bench, suite)[0]


def half_of(bench: Path, suite: str, set_name: str) -> int:
    """The sets of a suite alternate in alphabetical order. Estonia's procedures drew on Finland's, so share a half."""
    if suite == "procedures":
        return int(set_name in ("estonia", "finland"))
    return sorted(path.stem for path in (bench / suite).glob("*.csv")).index(set_name) % 2


def fifth_of(name: str) -> int:
    """Equal names share a fifth. The scorer's `resume` protocol asks fifth 0."""
    return sha256(name.casefold().encode()).digest()[0] % 5


def fifth(example: Example) -> int:
    return fifth_of(example.term.name)


def sample(examples: list[Example], count: int, salt: str = "") -> list[Example]:
    return sorted(examples, key=lambda example: sha256((salt + example.term.code).encode()).digest())[:count]


def joined(downloads: list[Path], folder: Path) -> Path:
    """Several Athena zips as one download. A concept that two of them have is taken from the first."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("CONCEPT.csv", "CONCEPT_SYNONYM.csv", "CONCEPT_RELATIONSHIP.csv", "VOCABULARY.csv"):
        first, *others = (zipfile.Path(download, name).read_bytes() for download in downloads)
        lines = b"".join([first, *(other.partition(b"\n")[2] for other in others)]).splitlines(keepends=True)
        if name in ("CONCEPT.csv", "VOCABULARY.csv"):
            lines = list({line.partition(b"\t")[0]: line for line in reversed(lines)}.values())
            lines.sort(key=lambda line: not first.startswith(line))
        (folder / name).write_bytes(b"".join(lines))
    return folder


def index_store(bench: Path, keep: Path, suite: str) -> IndexStore:
    """The suite's vocabulary, loaded and prepared in `keep` as the scorer's `--keep` does it."""
    home = keep / suite
    if not home.exists():
        script, suites = scorer(bench), MIXED if suite == "mixed" else (suite,)
        files = [bench / "vocabularies" / name for own in suites for name in script.VOCABULARIES[own]]
        if suite == "mixed":
            table = bench / "vocabularies" / "Loinc_table.zip"
            files = [table, joined([file for file in files if file != table], keep / "mixed-download")]
        domains = [domain for own in suites for domain in script.DOMAINS[own]]
        for command in (["migrate", "--verbosity=0"], ["load_vocabulary", *map(str, files), "--prepare", *domains]):
            environment = os.environ | {"LEVERET_HOME": str(home)}
            subprocess.run([sys.executable, ROOT / "manage.py", *command], env=environment, check=True)
    cache = home / "ranking" / "cache"
    return IndexStore(next((cache / "libraries").iterdir()), cache / "sentence-models", SENTENCE_MODEL)


def held_out_weights(bench: Path, keep: Path, suite: str, set_name: str) -> Path:
    return (keep / f"half{1 - half_of(bench, suite, set_name)}.safetensors").resolve()


def usagi_ranks(bench: Path, suite: str) -> dict[str, dict[str, int]]:
    """By set and code."""
    ranks: dict[str, dict[str, int]] = defaultdict(dict)
    for row in read(bench / "usagi_ranks.csv"):
        if row["suite"] == suite:
            ranks[row["set"]][row["source_code"]] = int(row["rank"])
    return ranks
