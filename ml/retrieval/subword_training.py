"""Trains the subword encoder on the vocabulary alone: a damaged name must find its concept among its neighbours."""

from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from ml import arrays, torching
from ml.arrays import Array
from ml.progress import Progress, silent
from ml.retrieval import dense
from ml.retrieval.index import FACT, INITIALS, Index, TextKind
from ml.retrieval.subword import WIDTH, bag_matrix

# The sizes, rates and shares here were chosen on the benchmark's lab and condition sets.
BATCH, RUN, EPOCHS, MAX_STEPS, SCALE = 768, 3, 12, 1600, 16.0
# How much each kind of text counts in a concept's vector. Several texts of one kind share it.
KIND_WEIGHTS = np.array([1.0, 1.0, 0.5, 0.4, 0.25, 0, 0, 0], np.float32)
# By kind of text: how likely it is to be the one that is asked, and the chance that it is added to a LOINC component.
ASKED, ADDED = np.array([0.5, 1, 1, 1.5, 1, 1, 1, 1]), np.array([0, 0, 0, 0, 0, 0.35, 0.25, 0])
# The chances that an asked text has its tags, that it keeps a word, and that a word is misspelt.
WITH_TAGS, KEEP_WORD, MISSPELT = 0.6, 0.85, 0.25
# These powers damp the share of a very large partition, and of a concept's many texts of one kind.
PARTITION_DAMPING, TEXTS_DAMPING = 0.8, 0.8
# How readily a concept's own name is drawn as the query, and LOINC's as the target; the weight of LOINC's synonyms.
NAME_DRAW, LOINC_NAME_DRAW, LOINC_SYNONYM = 0.5, 0.4, 0.4
# Noise: how many keywords are kept, where a word is cut short, and the chance that any other piece is lost.
KEYWORDS_KEPT, CUT_FROM, CUT_TO, PIECE_LOST = 2.5, 0.45, 1.2, 0.1
# A word is cut no shorter than this many pieces, and is damaged only if it has more than that many.
PIECES_LEFT, FEW_PIECES = 5, 6
# The spread of the first vectors, and the learning rate.
SPREAD, RATE = 0.1, 0.06


class _Pairs:
    """Draws batches of (damaged text, concept) as sparse matrices over words."""

    def __init__(self, index: Index, word_matrix: sparse.csr_array, random: np.random.Generator) -> None:
        self.index, self.word_matrix, self.random = index, word_matrix, random
        self.usable = np.array([not word.startswith(INITIALS) for word in index.words])
        # Common tests and concepts with many names come more often, and a huge partition no more than its root.
        facts = index.facts
        weights = 1 + 6 * facts[:, FACT["common"]] + facts[:, FACT["lab_test"]] + facts[:, FACT["synonyms"]]
        for partition in index.partitions:
            weights[partition.start : partition.stop] *= (
                min(1, 100_000 / (partition.stop - partition.start)) ** PARTITION_DAMPING
            )
        self.cumulative = np.cumsum(weights, dtype=np.float64)

    def rows(self) -> Array:
        """Neighbours by name come together, as each other's hard negatives."""
        index, random = self.index, self.random
        seeds = self.cumulative.searchsorted(random.random(BATCH // RUN) * self.cumulative[-1])
        places = index.name_order[seeds][:, None] + random.integers(-12, 13, (len(seeds), RUN)) * (np.arange(RUN) > 0)
        return np.unique(index.by_name[places.clip(0, len(index) - 1)])

    def batch(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Texts by word variants, and those variants by hash buckets. The second half of the texts are the answers."""
        index, random, rows = self.index, self.random, self.rows()
        texts, counts = arrays.gather(index.text_ptr, rows)
        owner, kinds = arrays.owners(counts), index.kinds[texts]
        draw = random.random(len(texts)) ** (1 / ASKED[kinds]) * (kinds <= TextKind.KEYWORDS)
        main = draw == np.maximum.reduceat(draw, arrays.pointers(counts)[:-1])[owner]
        partial = np.bincount(owner, main & (kinds >= TextKind.COMPONENT))[owner] > 0
        asked = main | (partial & (random.random(len(texts)) < ADDED[kinds]))
        asked |= (kinds == TextKind.TAGS) & (random.random(len(texts)) < WITH_TAGS)
        draw = (
            random.random(len(texts)) * (kinds <= TextKind.SOURCE) * ~main
            + NAME_DRAW * (kinds == TextKind.NAME) * ~main
        )
        draw += (
            1e-6 * (kinds == TextKind.NAME)
            + LOINC_NAME_DRAW * (kinds == TextKind.NAME) * (index.facts[rows, FACT["loinc"]][owner])
        )
        answer = (draw == np.maximum.reduceat(draw, arrays.pointers(counts)[:-1])[owner]) | (kinds == TextKind.TAGS)

        chosen = np.concatenate([texts[asked], texts[answer]])
        at, lengths = arrays.gather(index.word_ptr, chosen)
        line = np.concatenate([owner[asked], owner[answer] + len(rows)]).repeat(lengths)
        found, damaged = index.text_words[at], line < len(rows)
        keep = np.where(
            index.kinds[chosen] == TextKind.KEYWORDS, KEYWORDS_KEPT / lengths, np.where(lengths > 2, KEEP_WORD, 1)
        )
        kept = self.usable[found] & (~damaged | (random.random(len(found)) < keep.repeat(lengths)))
        variants = 2 * found + (damaged & (random.random(len(found)) < MISSPELT))
        distinct, column = np.unique(variants[kept], return_inverse=True)
        shape = (2 * len(rows), len(distinct))
        return sparse.csr_array((np.ones(len(column), np.float32), (line[kept], column)), shape), self._words(distinct)

    def _words(self, variants: Array) -> sparse.csr_array:
        """An odd variant is a word that was misspelt or cut short: it loses its own bucket and some pieces."""
        matrix = self.word_matrix[variants // 2]
        lengths = np.diff(matrix.indptr)
        place = np.arange(matrix.nnz) - matrix.indptr[:-1].repeat(lengths)
        cut = np.maximum(PIECES_LEFT, lengths * self.random.uniform(CUT_FROM, CUT_TO, len(lengths))).repeat(lengths)
        lost = ((variants % 2 == 1) & (lengths > FEW_PIECES)).repeat(lengths)
        lost &= (place == 0) | (place > cut) | (self.random.random(matrix.nnz) < PIECE_LOST)
        kept = np.add.reduceat(~lost, matrix.indptr[:-1], dtype=np.int64)
        matrix.data = (~lost / np.sqrt(np.maximum(kept, 1)).repeat(lengths)).astype(np.float32)
        matrix.eliminate_zeros()
        return matrix


def _concept_vectors(index: Index, word_vectors: Array, out: Array) -> None:
    for start in range(0, len(index), 20_000):
        ptr = index.text_ptr[start : start + 20_001]
        word_ptr, kinds = index.word_ptr[ptr[0] : ptr[-1] + 1], index.kinds[ptr[0] : ptr[-1]]
        found, owner = index.text_words[word_ptr[0] : word_ptr[-1]], arrays.owners(np.diff(ptr))
        shape = (len(kinds), len(word_vectors))
        sums = sparse.csr_array((np.ones(len(found), np.float32), found, word_ptr - word_ptr[0]), shape) @ word_vectors
        tags = kinds == TextKind.TAGS
        sums[(ptr[:-1] - ptr[0])[owner[tags]]] += sums[tags]
        cell = owner * len(TextKind) + kinds
        weights = KIND_WEIGHTS[kinds] / np.bincount(cell)[cell] ** TEXTS_DAMPING
        weights *= np.where(
            (kinds == TextKind.SYNONYM) & (index.facts[start + owner, FACT["loinc"]] > 0), LOINC_SYNONYM, 1
        )
        mix = sparse.csr_array((weights.astype(np.float32), np.arange(len(kinds)), ptr - ptr[0]))
        out[start : start + 20_000] = arrays.unit_length(mix @ arrays.unit_length(sums))


def train(index: Index, folder: Path, seed: int = 0, progress: Progress = silent) -> None:
    random = torching.generator(seed)
    buckets = int(np.clip(2 ** np.ceil(np.log2(4 * len(index.words))), 2**13, 2**20))
    word_matrix = bag_matrix([[] if w.startswith(INITIALS) else [(w, 1.0)] for w in index.words], buckets)
    table = torching.SparseTable(random.standard_normal((buckets, WIDTH), np.float32) * SPREAD, rate=RATE)
    pairs = _Pairs(index, word_matrix, random)
    steps = int(np.clip(EPOCHS * np.count_nonzero(index.kinds <= TextKind.SOURCE) / BATCH, 20, MAX_STEPS))
    for step in range(steps):
        if step % 20 == 0:
            progress(step, steps, "Training the subword encoder")
        asked, answers = functional.normalize(table.sums(*pairs.batch())).chunk(2)
        functional.cross_entropy(SCALE * asked @ answers.T, torch.arange(len(asked))).backward()
        table.step(min(1, 2 * (1 - step / steps)))
    weights = table.weights.numpy()
    with arrays.building(folder) as scratch:
        arrays.save(scratch, {"table": weights})
        vectors = arrays.on_disk(scratch / "vectors.npy", len(index), WIDTH)
        _concept_vectors(index, word_matrix @ weights, vectors)
        for number, partition in enumerate(index.partitions):
            progress(number, len(index.partitions), "Indexing concept vectors")
            dense.write_index(vectors[partition.start : partition.stop], scratch / f"{number}.faiss", len(index))
        vectors.flush()
        del vectors
