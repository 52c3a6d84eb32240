"""Builds the index from a stream of concepts."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import numpy as np
from scipy import sparse

from ml import arrays, plugins
from ml.arrays import Array
from ml.progress import Progress, silent
from ml.retrieval.commonness import estimate
from ml.retrieval.index import FACT, FACTS, TextKind, code_hash
from ml.retrieval.texts import is_core, texts_of
from ml.text import SMALL_WORDS
from ml.types import Axes, Entry

# Words that tell near twins apart: numbers, numerals and single letters; then negation and side.
MARKER = re.compile(r".*\d.*|[b-z]|[ivx]{1,4}")
QUALIFIERS = frozenset({"no", "not", "non", "without", "left", "right", "bilateral", "acute", "chronic", "history"})
_LOINC_NUMBER = re.compile(r"[0-9]{1,9}")
BLOCK = 100_000
# A word stands for another if this share of the concepts filed under it have the other in their name.
IMPLIED = 0.55
# The factor on the weight of a word such as "of".
SMALL_WORD = 0.3


def _numbering() -> defaultdict[str, int]:
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    numbers[""]
    return numbers


def commonness(rank: int) -> float:
    """LOINC's common-test rank from 1 (the top hundred) down to 0 (unranked)."""
    return max(0.0, 1 - math.log(max(rank, 100) / 100) / math.log(1000)) if rank else 0.0


class _Collector:
    """Appends each concept to flat typed arrays, which keeps millions of them small."""

    def __init__(self) -> None:
        self.words, self.units = _numbering(), _numbering()
        self.axis_values = [_numbering() for _ in Axes._fields]
        self.label_values: defaultdict[str, defaultdict[str, int]] = defaultdict(_numbering)
        self.partitions: list[list] = []
        self.names: list[str] = []
        self.strings = bytearray()
        self.facts = array("f")
        self.longs = {name: array("q") for name in ("keys", "parent_keys", "code_hashes")}
        self.ints: defaultdict[str, array] = defaultdict(lambda: array("i"))

    def add(self, entry: Entry) -> None:
        row, ints = len(self.names), self.ints
        if not self.partitions or self.partitions[-1][:2] != [entry.domain, entry.vocabulary]:
            self.partitions.append([entry.domain, entry.vocabulary, row, row])
        self.partitions[-1][3] += 1
        self.names.append(entry.name.lower())
        self.longs["keys"].append(entry.key)
        self.longs["parent_keys"].extend(entry.parents)
        ints["parent_counts"].append(len(entry.parents))
        codes = {entry.code, *(code for code, _ in entry.sources)}
        self.longs["code_hashes"].extend(map(code_hash, codes))
        ints["code_rows"].extend([row] * len(codes))
        if entry.axes:
            ints["loinc_numbers"].append(int(number[0]) if (number := _LOINC_NUMBER.match(entry.code)) else 0)
        ints["units"].append(self.units[entry.example_units])
        ints["axes"].extend([n[value] for n, value in zip(self.axis_values, entry.axes or Axes(), strict=True)])
        for labels in ({"class": entry.concept_class}, *(domain.labels(entry) for domain in plugins.domains())):
            for name, value in labels.items():
                ints[f"label_{name}"].extend((row, self.label_values[name][value]))
        texts, sizes = texts_of(entry), [0] * len(TextKind)
        ints["text_counts"].append(len(texts))
        for kind, string, found in texts:
            encoded = string.encode(errors="replace")
            self.strings += encoded
            ints["text"].extend((kind, is_core(kind, entry), len(encoded), len(found)))
            ints["text_words"].extend(map(self.words.__getitem__, found))
            sizes[kind] += len(found) if kind == TextKind.KEYWORDS else 1
        facts = {
            "loinc": entry.axes is not None,
            "common": commonness(entry.common_rank),
            "lab_test": entry.concept_class == "Lab Test",
            "panel": "panel" in texts[0][2] or entry.order_only,
            "discouraged": entry.discouraged,
            "synonyms": math.log1p(sizes[TextKind.SYNONYM]),
            "sources": math.log1p(len(entry.sources)),
            "keywords": math.log1p(sizes[TextKind.KEYWORDS]),
            "length": math.log(len(texts[0][2])),
        }
        self.facts.extend([facts.get(name, 0) for name in FACTS])

    def int_array(self, name: str) -> Array:
        return np.frombuffer(self.ints[name], np.int32)

    def label_array(self, name: str) -> Array:
        rows, values = self.int_array(f"label_{name}").reshape(-1, 2).T
        of_row = np.zeros(len(self.longs["keys"]), np.int32)
        of_row[rows] = values
        return of_row

    def long_array(self, name: str) -> Array:
        return np.frombuffer(self.longs[name], np.int64)


def _by_concept(data: dict[str, Array], values: Array, size: int) -> sparse.csr_array:
    """Concepts by words, holding the largest of `values` (one for each word of each text)."""
    ptr, blocks = data["word_ptr"][data["text_ptr"]], []
    for start in range(0, len(ptr) - 1, BLOCK):
        edges = ptr[start : start + BLOCK + 1]
        part = slice(edges[0], edges[-1])
        cells, at = np.unique(arrays.owners(np.diff(edges)) * size + data["text_words"][part], return_inverse=True)
        best = np.zeros(len(cells), np.float32)
        np.maximum.at(best, at, values[part])
        place = ((cells // size).astype(np.int32), (cells % size).astype(np.int32))
        blocks.append(sparse.csr_array((best, place), shape=(len(edges) - 1, size)))
    return sparse.vstack(blocks, format="csr")


def _implied(bags: sparse.csr_array, core: sparse.csr_array) -> dict[str, Array]:
    """Abbreviations mined from the vocabulary: nearly every concept filed under `alp` is named `alkaline`."""
    other = bags - bags.multiply(core)
    together = (other.T @ core).tocsr()
    together.data /= np.repeat(other.sum(axis=0) + 0.5, np.diff(together.indptr))
    together.data[together.data < IMPLIED] = 0
    together.eliminate_zeros()
    return {"implied_ptr": together.indptr, "implied": together.indices, "implied_chance": together.data}


def _word_arrays(data: dict[str, Array], words: list[str]) -> dict[str, Array]:
    text_words, word_ptr, size = data["text_words"], data["word_ptr"], len(words)
    lengths = np.diff(word_ptr)
    bags = _by_concept(data, np.ones(len(text_words), np.float32), size)
    idf = np.log(1 + len(data["keys"]) / (np.bincount(bags.indices, minlength=size) + 2)).astype(np.float32)
    idf *= np.where([word in SMALL_WORDS for word in words], SMALL_WORD, 1) / math.log(2 + len(data["keys"]) / 3)
    marks = [(MARKER.fullmatch(word) is not None, word in QUALIFIERS) for word in words]
    weights = np.column_stack([idf, np.array(marks)]).astype(np.float32)
    totals = np.column_stack([np.add.reduceat(column[text_words], word_ptr[:-1]) for column in weights.T])
    postings = _by_concept(data, idf[text_words] * (data["core"] / totals[:, 0]).repeat(lengths) + 1e-6, size).tocsc()
    main = data["kinds"] == np.where(data["facts"][:, FACT["loinc"]] > 0, TextKind.COMPONENT, TextKind.NAME).repeat(
        np.diff(data["text_ptr"])
    )
    main[1:] &= (data["kinds"][1:] != data["kinds"][:-1]) | (data["kinds"][1:] == TextKind.NAME)
    core = _by_concept(data, main.repeat(lengths).astype(np.float32), size)
    core.eliminate_zeros()
    data["facts"][:, FACT["rarest_word"]] = np.maximum.reduceat(idf[text_words], word_ptr[:-1])[data["text_ptr"][:-1]]
    return _implied(bags, core) | {
        "weights": weights,
        "totals": totals,
        "posting_ptr": postings.indptr,
        "posting_rows": postings.indices,
        "posting_shares": postings.data,
    }


def _family_arrays(data: dict[str, Array], found: _Collector) -> dict[str, Array]:
    """Parents, and the facts that compare a concept with its relatives."""
    facts, size = data["facts"], len(data["keys"])
    parents = arrays.look_up(data["sorted_keys"], data["key_rows"], found.long_array("parent_keys"), -1)
    counts = np.bincount(arrays.owners(found.int_array("parent_counts"))[parents >= 0], minlength=size)
    parents = parents[parents >= 0]
    facts[:, FACT["parents"]] = np.log1p(counts)
    facts[:, FACT["children"]] = np.log1p(np.bincount(parents, minlength=size))
    component, common, loinc = data["axes"][:, 0], facts[:, FACT["common"]], facts[:, FACT["loinc"]]
    if (terms := loinc > 0).any() and not common.any():
        values, numbers = [list(own) for own in found.axis_values], found.int_array("loinc_numbers")
        common[terms] = estimate(data["axes"][terms], values, numbers, facts[terms, FACT["lab_test"]])
    best = np.zeros(component.max() + 1, np.float32)
    np.maximum.at(best, component, common)
    facts[:, FACT["ranked"]] = loinc * common.any()
    facts[:, FACT["below_best_sibling"]] = loinc * (best[component] - common)
    facts[:, FACT["siblings"]] = loinc * np.log(np.bincount(component)[component])
    return {"parent_ptr": arrays.pointers(counts), "parents": parents}


def build(entries: Iterable[Entry], folder: Path, total: int = 0, progress: Progress = silent) -> None:
    """`entries` come grouped by domain and vocabulary."""
    found = _Collector()
    for number, entry in enumerate(entries):
        if number % 5000 == 0:
            progress(number, total, "Indexing concepts for ranking")
        found.add(entry)
    keys, text, hashes = (
        found.long_array("keys"),
        found.int_array("text").reshape(-1, 4),
        found.long_array("code_hashes"),
    )
    by_key, by_hash = np.argsort(keys), np.argsort(hashes, kind="stable")
    by_name = np.array(sorted(range(len(keys)), key=found.names.__getitem__))
    found.names.clear()
    data = {
        "keys": keys,
        "sorted_keys": keys[by_key],
        "key_rows": by_key,
        "by_name": by_name,
        "name_order": np.argsort(by_name),
        "facts": np.frombuffer(found.facts, np.float32).reshape(-1, len(FACTS)),
        "axes": found.int_array("axes").reshape(len(keys), -1),
        "units": found.int_array("units"),
        "code_hashes": hashes[by_hash],
        "code_rows": found.int_array("code_rows")[by_hash],
        "text_ptr": arrays.pointers(found.int_array("text_counts")),
        "kinds": text[:, 0].astype(np.int8),
        "core": text[:, 1].astype(bool),
        "string_ptr": arrays.pointers(text[:, 2]),
        "strings": np.frombuffer(found.strings, np.uint8),
        "word_ptr": arrays.pointers(text[:, 3]),
        "text_words": found.int_array("text_words"),
    }
    data |= {f"label_{name}": found.label_array(name) for name in found.label_values}
    data |= _family_arrays(data, found)
    data |= _word_arrays(data, list(found.words))
    with arrays.building(folder) as scratch:
        arrays.save(
            scratch,
            data,
            partitions=found.partitions,
            words=list(found.words),
            axis_values=[list(values) for values in found.axis_values],
            example_units=list(found.units),
            labels={name: list(values) for name, values in found.label_values.items()},
        )
