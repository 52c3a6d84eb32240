"""Fits `Tuned` on decisions."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from ml import arrays, torching
from ml.ensemble.tuned import AXES, Tuned, local_matrix
from ml.indexes import Indexes
from ml.retrieval.subword import WIDTH, query_bag
from ml.types import Example

# Chosen on the benchmark's lab sets. NEAR and RANDOM count the negatives for each decision and for each batch.
AXIS_WIDTH, BATCH, EPOCHS, SCALE, NEAR, RANDOM, DROPOUT = 48, 256, 6, 15.0, 4, 512, 0.2
# The learning rates of the table and of the classifiers, their weight decay, and their share of the loss.
TABLE_RATE, AXIS_RATE, AXIS_DECAY, AXIS_LOSS = 0.006, 0.02, 0.1, 0.5


def fit(indexes: Indexes, examples: Sequence[Example], seed: int = 0) -> Tuned | None:
    index, random = indexes.index, torching.generator(seed)
    pairs = [(example, row) for example in examples for row in index.rows(example.concepts) if row >= 0]
    if not pairs:
        return None
    rows, queries = np.array([row for _, row in pairs]), [indexes.reader.read(e.term) for e, _ in pairs]
    bags = [query_bag(query, index) for query in queries]
    base = torch.from_numpy(arrays.unit_length(indexes.subword.sums(bags)))
    matrix = local_matrix(queries, bags, [example.group for example, _ in pairs])
    hashes, columns = np.unique(matrix.indices, return_inverse=True)
    matrix = sparse.csr_array((matrix.data, columns.astype(np.int32), matrix.indptr.astype(np.int32)))
    classes, labels = zip(*(np.unique(index.axes[rows, axis], return_inverse=True) for axis in AXES), strict=True)
    sizes, answers = [len(values) for values in classes], torch.from_numpy(np.array(labels))

    table = torching.SparseTable(np.zeros((len(hashes), WIDTH + AXIS_WIDTH), np.float32), rate=TABLE_RATE)
    classifier = torch.nn.Linear(AXIS_WIDTH, sum(sizes))
    optimiser = torch.optim.AdamW(classifier.parameters(), AXIS_RATE, weight_decay=AXIS_DECAY)
    size = int(np.clip(len(rows) // 12, 8, BATCH))
    batches = [
        part for _ in range(EPOCHS) for part in np.array_split(random.permutation(len(rows)), -(-len(rows) // size))
    ]
    for step, batch in enumerate(batches):
        # The target must beat the other targets of the batch, its neighbours by name, and random concepts.
        near = index.name_order[rows[batch]][:, None] + random.integers(-15, 16, (len(batch), NEAR))
        others = [index.by_name[near.clip(0, len(index) - 1)].ravel(), random.integers(len(index), size=RANDOM)]
        rivals, at = np.unique(np.concatenate([rows[batch], *others]), return_inverse=True)
        part = matrix[batch]
        part.data *= (random.random(part.nnz) > DROPOUT) / np.float32(1 - DROPOUT)
        correction, hidden = table.sums(part).split([WIDTH, AXIS_WIDTH], dim=1)
        similarities = (
            functional.normalize(base[batch] + correction) @ torch.from_numpy(indexes.subword.vectors[rivals]).T
        )
        loss = functional.cross_entropy(SCALE * similarities, torch.from_numpy(at[: len(batch)]))
        for logits, answer in zip(classifier(hidden).split(sizes, dim=1), answers[:, batch], strict=True):
            loss = loss + AXIS_LOSS * functional.cross_entropy(logits, answer)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        table.step(min(1, 2 * (1 - step / len(batches))))
    weights = np.vstack([classifier.weight.detach().numpy().T, classifier.bias.detach().numpy()])
    return Tuned(hashes, table.weights.numpy(), weights, arrays.pointers(sizes), np.concatenate(classes))
