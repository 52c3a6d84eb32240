"""What ranking at full size loses by FAISS and by pruned postings, against scanning every vector and posting."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.ranking import data
from benchmarks.speed import ranking
from ml.ensemble.engine import Engine
from ml.ensemble.model import Model
from ml.ensemble.search import ListProfile
from ml.retrieval import dense, lexical
from ml.retrieval.index import Index, Scope
from ml.types import Example, Link, Term

ASKED = 600


@contextmanager
def _searching(exactly: bool) -> Iterator[None]:
    if not exactly:
        yield
        return
    with patch.object(dense, "EXACT_LIMIT", sys.maxsize), patch.multiple(lexical, DEEP=sys.maxsize, LIGHT=sys.maxsize):
        yield


def _drugs(index: Index) -> list[Example]:
    """No public set maps drugs, so these are generated drug names that each lack a letter."""
    largest = max(index.partitions, key=lambda partition: partition.stop - partition.start)
    rows = np.random.default_rng(0).integers(largest.start, largest.stop, ASKED)
    names, keys = index.strings(index.text_ptr[rows]), index.keys[rows].tolist()
    whole = [Example(Term(name.lower()), (Link(key),)) for name, key in zip(names, keys, strict=True)]
    return ranking.varied(whole, 2 * ASKED)[ASKED:]


def measure(bench: Path, keep: Path) -> dict[str, float]:
    """Needs `full-ranking` first."""
    indexes, figures = data.index_store(bench, keep, "full").open(), {}
    labs, conditions = (data.sample(ranking.everything(bench, suite), ASKED) for suite in ("labs", "conditions"))
    for name, examples, scope in (
        ("labs_untargeted", labs, Scope()),
        ("conditions_snomed", conditions, Scope(("Condition",), ("SNOMED",))),
        ("drugs", _drugs(indexes.index), Scope(("Drug",))),
    ):
        terms = [example.term for example in examples]
        for way in ("exact", "indexed"):
            with _searching(way == "exact"):
                engine, start = Engine(indexes, Model(), []), time.process_time()
                found = engine.rank(terms, top=10, profile=ListProfile.of(0, terms, scope))
            figures[f"{name}_{way}_cpu_ms"] = 1000 * (time.process_time() - start) / len(terms)
            for k in (1, 10):
                hits = [not set(e.concepts).isdisjoint(r.keys[:k]) for e, r in zip(examples, found, strict=True)]
                figures[f"{name}_{way}_top{k}"] = 100 * sum(hits) / len(hits)
    return figures
