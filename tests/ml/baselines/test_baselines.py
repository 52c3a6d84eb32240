import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.baselines.maxent import Maxent
from ml.baselines.tfidf import TfIdf
from ml.baselines.tokens import tokens

CORPUS = {
    "indirect agt": "1003-3",
    "indirect coombs": "1003-3",
    "direct coombs test": "1006-6",
    "direct coombs igg ab": "1006-6",
    "bilirubin direct": "1968-7",
}
QUERIES = ["indirect", "direct", "coombs", "bilirubin", "direct test"]
PUBLISHED = {
    Maxent: [
        [0.9134, 0.0432, 0.0432],
        [0.1352, 0.4558, 0.4090],
        [0.5019, 0.3704, 0.1277],
        [0.0241, 0.0241, 0.9517],
        [0.0136, 0.9451, 0.0412],
    ],
    TfIdf: [[1.9876, 0, 0], [0, 1.4142, 1], [1, 1.4142, 0], [0, 0, 1.4054], [0, 1.9651, 0.2899]],
}
both = pytest.mark.parametrize("method", [Maxent, TfIdf])


def fitted(method):
    return method.fit([tokens(name) for name in CORPUS], list(CORPUS.values()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CSF CELL COUNT/DIFF", "csf cell count diff"),
        ("GLU (TOL) UR-5 HR", "glu tol ur-5 hr"),
        ("Volume of the urine", "volume urine"),
        ("E.coli 0.5 anti-DNA", "e.coli 0.5 anti dna"),
        ("B.U.N. Crohn's T&S", "bun crohn t&s"),
        ("Глюкоза крови", "глюкоза крови"),
        ("血糖AC", "血 糖 ac"),
        ("급성 간염", "급성 간염"),
        ("रक्त शर्करा", "रक्त शर्करा"),
        ("", ""),
    ],
)
def test_tokens(text, expected):
    assert tokens(text) == expected.split()


@both
def test_the_papers_worked_example(method):
    model = fitted(method)
    scores = model.scores([tokens(query) for query in QUERIES])
    assert model.outcomes.tolist() == ["1003-3", "1006-6", "1968-7"]
    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores, PUBLISHED[method], atol=1.1e-4)


@both
def test_a_saved_model_scores_the_same(method, tmp_path):
    model = fitted(method)
    model.save(tmp_path / "model")
    loaded = method.load(tmp_path / "model")
    queries = [["direct", "unseen"], []]
    assert loaded.outcomes.tolist() == model.outcomes.tolist()
    np.testing.assert_array_equal(loaded.scores(queries), model.scores(queries))


@both
def test_nothing_to_learn_from(method, tmp_path):
    method.fit([], []).save(tmp_path)
    assert method.load(tmp_path).scores([["sodium"]]).shape == (1, 0)
    assert method.fit([[]], [7]).scores([["sodium"]]).shape == (1, 1)
    assert fitted(method).scores([]).shape == (0, 3)


@both
def test_a_term_without_tokens_does_not_shift_the_others(method):
    model = method.fit([[], ["血"], ["urea"]], [-5, 2, 3])
    assert model.outcomes[model.scores([["血"], ["urea"]]).argmax(axis=1)].tolist() == [2, 3]


def dense_scaling(events, outcomes, rounds):
    counts = np.array([[event.count(token) for token in "abcdef"] for event in events], dtype=float)
    observed = counts.T @ (np.array(outcomes)[:, None] == np.unique(outcomes))
    weights, seen = np.zeros_like(observed), observed > 0
    for step in range(rounds + 1):
        probabilities = np.exp(counts @ weights)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        if step < rounds:
            weights[seen] += np.log(observed[seen] / (counts.T @ probabilities)[seen]) / counts.sum(axis=1).max()
    return probabilities


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.text("abcdef", min_size=1, max_size=6), st.integers(0, 5)), min_size=1, max_size=25))
def test_sparse_scaling_equals_the_textbook_algorithm(rows):
    events, outcomes = [list(text) for text, _ in rows], [outcome for _, outcome in rows]
    scores = Maxent.fit(events, outcomes, rounds=30).scores(events)
    np.testing.assert_allclose(scores, dense_scaling(events, outcomes, 30), atol=1e-5)
