"""Generalised iterative scaling without an [events, outcomes] matrix.

Sort each event's tokens from the one seen with most outcomes to the one seen with fewest, and put the events in a
prefix tree. A node's unnormalised probabilities differ from its parent's only at the outcomes of its own token, and
the long lists of common tokens sit near the root, where many events share them. So a round of the exact algorithm
costs one step for each (node, outcome of its token), called a cell here.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Ints = NDArray[np.intp]
Floats = NDArray[np.float64]


class _Tree(NamedTuple):
    """Nodes and cells are numbered level by level. Node 0 is the root, and cell 0 stands for no cell."""

    parent: Ints
    events: Floats  # how many end at each node
    node_levels: list[slice]
    cell_levels: list[slice]
    node: Ints  # of each cell
    weight: Ints  # of each cell, as a position in the sparse weights
    above: Ints  # the nearest ancestor's cell for the same outcome


def scale(events: Sequence[Sequence[int]], observed: sparse.csr_array, rounds: int) -> Floats:
    """Weights in the order of `observed.data`, the [tokens, outcomes] counts. Events hold token numbers."""
    tree = _tree(events, observed)
    longest = max(map(len, events))
    weights = np.zeros(observed.nnz)
    for _ in range(rounds):
        weights += np.log(observed.data / _expected(tree, weights, observed.shape[1])) / longest
    return weights


def _expected(tree: _Tree, weights: Floats, outcomes: int) -> Floats:
    """How often the model expects each (token, outcome) pair."""
    nodes, cells = len(tree.parent), len(tree.node)
    factor = np.exp(weights)[tree.weight]
    value, before = np.ones(cells), np.ones(cells)
    for level in tree.cell_levels:
        before[level] = value[tree.above[level]]
        np.multiply(before[level], factor[level], out=value[level])
    total = np.bincount(tree.node, value - before, nodes)
    total[0] = outcomes
    for level in tree.node_levels:
        total[level] += total[tree.parent[level]]

    # A cell's expectation is value * Σ events / total below its node, corrected where deeper cells change the value.
    share = tree.events / total
    for level in reversed(tree.node_levels):
        np.add.at(share, tree.parent[level], share[level].copy())
    share = share[tree.node]
    expected = value * share
    before *= share
    for level in reversed(tree.cell_levels):
        np.add.at(expected, tree.above[level], expected[level] - before[level])
    return np.maximum(np.bincount(tree.weight[1:], expected[1:], len(weights)), np.finfo(np.float32).tiny)


def _tree(events: Sequence[Sequence[int]], observed: sparse.csr_array) -> _Tree:
    widths = np.diff(observed.indptr)
    order = np.argsort(np.argsort(-widths, kind="stable")).tolist()
    paths = Counter(tuple(sorted(event, key=order.__getitem__)) for event in events if event)
    prefixes = sorted(
        {path[:end] for path in paths for end in range(len(path) + 1)}, key=lambda path: (len(path), path)
    )
    number = {prefix: node for node, prefix in enumerate(prefixes)}
    parent = np.array([number[prefix[:-1]] for prefix in prefixes])
    token = np.array([0, *(prefix[-1] for prefix in prefixes[1:])])

    sizes = widths[token].astype(np.intp)
    sizes[0] = 1
    first_cell = np.concatenate([[0], np.cumsum(sizes)])
    node = np.repeat(np.arange(len(prefixes)), sizes)
    weight = observed.indptr[token][node] + np.arange(len(node)) - first_cell[node]
    bounds = np.searchsorted([len(prefix) for prefix in prefixes], np.arange(1, len(prefixes[-1]) + 2))
    levels = list(pairwise(bounds))
    return _Tree(
        parent=parent,
        events=np.array([paths[prefix] for prefix in prefixes], dtype=np.float64),
        node_levels=[slice(start, end) for start, end in levels],
        cell_levels=[slice(first_cell[start], first_cell[end]) for start, end in levels],
        node=node,
        weight=weight,
        above=_cells_above(parent, node, observed.indices[weight], observed.shape[1]),
    )


def _cells_above(parent: Ints, node: Ints, outcome: Ints, outcomes: int) -> Ints:
    keys = node * outcomes + outcome  # ascending
    above = np.zeros(len(node), dtype=np.intp)
    waiting, ancestor = np.arange(len(node)), parent[node]
    while (keep := ancestor > 0).any():
        waiting, ancestor = waiting[keep], ancestor[keep]
        wanted = ancestor * outcomes + outcome[waiting]
        position = np.searchsorted(keys, wanted)
        found = keys[position] == wanted
        above[waiting[found]] = position[found]
        ancestor = np.where(found, 0, parent[ancestor])
    return above
