"""Maximum entropy over the tokens of mapped terms, fitted by generalised iterative scaling (GIS)."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ml.baselines.scaling import scale
from ml.baselines.weights import Outcomes, TokenLists, TokenWeights, count_matrix


class Maxent(TokenWeights):
    """One weight for each (token, outcome) pair seen in training; no bias and no smoothing."""

    @classmethod
    def fit(cls, token_lists: TokenLists, outcomes: Outcomes, rounds: int = 100) -> Self:
        vocabulary = sorted({token for tokens in token_lists for token in tokens})
        if not len(outcomes):
            return cls.empty()
        labels, columns = np.unique(np.asarray(outcomes), return_inverse=True)
        rows = {token: row for row, token in enumerate(vocabulary)}
        answers = sparse.csr_array(
            (np.ones(len(columns)), (np.arange(len(columns)), columns)), shape=(len(columns), len(labels))
        )
        observed = sparse.csr_array(count_matrix(token_lists, rows).T @ answers)
        observed.sort_indices()
        weights = observed.copy()
        if vocabulary:
            weights.data = scale([[rows[token] for token in tokens] for tokens in token_lists], observed, rounds)
        return cls(vocabulary, labels, weights)

    def scores(self, token_lists: TokenLists) -> NDArray[np.float32]:
        """The probability of each outcome, [queries, outcomes]. With no known token, all are equally likely."""
        scores = (count_matrix(token_lists, self.vocabulary) @ self.weights).toarray()
        if scores.size:
            scores -= scores.max(axis=1, keepdims=True)
            np.exp(scores, out=scores)
            scores /= scores.sum(axis=1, keepdims=True)
        return scores
