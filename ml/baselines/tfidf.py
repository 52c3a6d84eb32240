"""TF-IDF over the corpus: one Whoosh document for each concept, holding all the terms mapped to it."""

import tempfile
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ml.baselines.weights import Outcomes, TokenLists, TokenWeights, count_matrix


class TfIdf(TokenWeights):
    """Lucene's classic score without length norms. The weights are the index's postings, as √count."""

    @classmethod
    def fit(cls, token_lists: TokenLists, outcomes: Outcomes) -> Self:
        if not len(outcomes):
            return cls.empty()
        labels, columns = np.unique(np.asarray(outcomes), return_inverse=True)
        documents: list[list[str]] = [[] for _ in labels]
        for tokens, column in zip(token_lists, columns, strict=True):
            documents[column].extend(tokens)
        vocabulary, counts = _postings(documents)
        return cls(vocabulary, labels, counts.sqrt())

    def scores(self, token_lists: TokenLists) -> NDArray[np.float32]:
        """[queries, outcomes]; zero where a query shares no token with a concept's terms."""
        if not self.vocabulary:
            return np.zeros((len(token_lists), len(self.outcomes)), dtype=np.float32)
        queries = count_matrix(token_lists, self.vocabulary)
        lengths = np.array([len(tokens) for tokens in token_lists], dtype=np.float32)
        squared_idf = self._idf(np.diff(self.weights.indptr)) ** 2
        unseen = lengths - queries.sum(axis=1)
        norms = np.sqrt(queries @ squared_idf + unseen * self._idf(np.zeros(1)) ** 2)
        sums = queries.multiply(squared_idf).tocsr() @ self.weights
        matched = queries @ self.weights.sign()
        scores = sums.multiply(matched).toarray()
        scores /= np.maximum(lengths * norms, 1e-9)[:, None]
        return scores

    def _idf(self, document_frequency: NDArray[np.number]) -> NDArray[np.float32]:
        return (1 + np.log(len(self.outcomes) / (document_frequency + 1))).astype(np.float32)


def _postings(documents: TokenLists) -> tuple[list[str], sparse.csr_array]:
    """Index the documents, and read the index back as a [tokens, documents] matrix of counts."""
    from whoosh import analysis, fields, formats
    from whoosh.filedb.filestore import FileStorage

    field = fields.FieldType(formats.Frequency(), analysis.IDAnalyzer())
    vocabulary, numbers, counts, starts = [], [], [], [0]
    # Whoosh's RamStorage shares one temporary folder between all processes, so each index gets a folder of its own.
    with tempfile.TemporaryDirectory(prefix="leveret-whoosh-") as folder:
        index = FileStorage(folder).create_index(fields.Schema(terms=field))
        with index.writer(compound=False) as writer:
            for tokens in documents:
                writer.add_document(terms=list(tokens))
        with index.reader() as reader:
            for token in reader.field_terms("terms"):
                for number, count in reader.postings("terms", token).items_as("frequency"):
                    numbers.append(number)
                    counts.append(count)
                vocabulary.append(token)
                starts.append(len(numbers))
    arrays = np.array(counts, np.float32), np.array(numbers, np.int32), np.array(starts, np.int32)
    return vocabulary, sparse.csr_array(arrays, shape=(len(vocabulary), len(documents)))
