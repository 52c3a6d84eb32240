"""What TOKI learns from, and the held-out part that decides which weights it keeps."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ml import arrays
from ml.arrays import Array
from ml.indexes import Indexes
from ml.retrieval.index import TextKind
from ml.toki.encoders import Encoder
from ml.toki.head import Head
from ml.types import Example

FROM_VOCABULARY = 3000  # The most synonyms and source names that serve as positives.
NEAREST = 80  # False positives are drawn from this many nearest concepts.
RIVALS = 20  # Validation ranks a held-out positive against this many of them.


class Positive(NamedTuple):
    u: Array
    right: Array
    nearest: Array
    # One of the concept's own names, which must not be compared with itself. A code may well equal a name.
    is_own_name: bool

    def concepts(self, encoder: Encoder, rows: Array) -> Array:
        return encoder.concepts(self.u, rows, skip_itself=self.is_own_name)


def from_decisions(indexes: Indexes, encoder: Encoder, examples: Sequence[Example], rows: Array) -> list[Positive]:
    found = [(e, arrays.look_up(rows, rows, indexes.index.rows(e.concepts), -1)) for e in examples]
    found = [(example, right[right >= 0]) for example, right in found if (right >= 0).any()]
    if not found:
        return []
    sources = encoder.sources([indexes.reader.read(example.term) for example, _ in found])
    return _positives(encoder, sources, [right for _, right in found], are_own_names=False)


def from_vocabulary(indexes: Indexes, encoder: Encoder, rows: Array, random: np.random.Generator) -> list[Positive]:
    """Synonyms, and the names of non-standard concepts with what they map to."""
    rows = random.permutation(rows)[: 20 * FROM_VOCABULARY]
    texts, counts = arrays.gather(indexes.index.text_ptr, rows)
    names = np.flatnonzero(np.isin(indexes.index.kinds[texts], (TextKind.SYNONYM, TextKind.SOURCE)))
    if not len(chosen := random.permutation(names)[:FROM_VOCABULARY]):
        return []
    return _positives(encoder, encoder.texts(texts[chosen]), rows.repeat(counts)[chosen, None], are_own_names=True)


def _positives(encoder: Encoder, sources: Array, rights: Iterable[Array], *, are_own_names: bool) -> list[Positive]:
    blocks = (encoder.search(sources[at : at + 200], NEAREST) for at in range(0, len(sources), 200))
    nearest = (rows for block in blocks for rows in block)
    return [Positive(*parts, are_own_names) for parts in zip(sources, rights, nearest, strict=True)]


class Validation:
    def __init__(self, encoder: Encoder, held_out: Sequence[Positive]) -> None:
        self.questions = []
        for positive in held_out:
            rows = np.union1d(positive.nearest, positive.right)
            v, right = positive.concepts(encoder, rows), np.isin(rows, positive.right)
            kept = np.union1d(arrays.largest(v @ positive.u, RIVALS), np.flatnonzero(right))
            self.questions.append((positive.u, v[kept], right[kept]))

    def quality(self, head: Head) -> float:
        """The mean reciprocal rank."""
        scored = ((head.logits(u, v), right) for u, v, right in self.questions)
        return float(np.mean([1 / (1 + (logits > logits[right].max()).sum()) for logits, right in scored]))

    def level(self, head: Head) -> float:
        """The mean logit of a first candidate."""
        return float(np.mean([head.logits(u, v).max() for u, v, _ in self.questions]))
