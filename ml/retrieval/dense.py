"""Nearest vectors: exact for a small partition, and through a FAISS index for a large one."""

from pathlib import Path
from typing import Any

import numpy as np

from ml.arrays import Array

EXACT_LIMIT = 150_000
PROBES = 48
_GROUP = 16


def write_index(vectors: Array, path: Path) -> None:
    """Writes nothing for vectors that are few enough to scan."""
    if len(vectors) <= EXACT_LIMIT:
        return
    import faiss

    cells = int(len(vectors) ** 0.5)
    index: Any = faiss.index_factory(vectors.shape[1], f"IVF{cells},SQ8", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter = 8
    index.train(np.ascontiguousarray(vectors[:: max(1, len(vectors) // (45 * cells))]))
    for start in range(0, len(vectors), 100_000):
        index.add(vectors[start : start + 100_000])
    faiss.write_index(index, str(path))


class Neighbours:
    def __init__(self, vectors: Array, path: Path) -> None:
        self.vectors, self.path = vectors, path
        self._index: Any = None

    def search(self, queries: Array, count: int) -> tuple[Array, Array]:
        """Scores and positions, [queries, up to count], in no order."""
        if len(self.vectors) <= EXACT_LIMIT:
            return top_columns(queries @ self.vectors.T, count)
        if self._index is None:
            import faiss

            self._index = faiss.read_index(str(self.path), faiss.IO_FLAG_MMAP)
            self._index.nprobe = PROBES
        scores, found = self._index.search(queries, count)
        return scores, np.maximum(found, 0)


def top_columns(scores: Array, count: int) -> tuple[Array, Array]:
    """The largest `count` of each row. They lie in the `count` groups of columns with the largest maxima."""
    height, width = scores.shape
    groups = width // _GROUP
    columns = np.broadcast_to(np.arange(width), scores.shape)
    if groups > 4 * count:
        peaks = scores[:, : groups * _GROUP].reshape(height, _GROUP, groups).max(axis=1)
        best = np.argpartition(peaks, -count, axis=1)[:, -count:]
        members = (best[:, :, None] + groups * np.arange(_GROUP)).reshape(height, -1)
        columns = np.hstack([members, columns[:, groups * _GROUP :]])
        scores = np.take_along_axis(scores, columns, 1)
    if scores.shape[1] <= count:
        return scores, columns
    best = np.argpartition(scores, -count, axis=1)[:, -count:]
    return np.take_along_axis(scores, best, 1), np.take_along_axis(columns, best, 1)


def merge(results: list[tuple[Array, Array]], count: int) -> Array:
    """The best rows of several partitions' (scores, rows)."""
    scores, rows = (np.hstack(part) for part in zip(*results, strict=True))
    return np.take_along_axis(rows, top_columns(scores, count)[1], 1)
