import numpy as np
import pytest
import torch

from mapper.ranking import artifacts
from ml import arrays
from ml.toki import adapter, training
from ml.toki.encoders import encoders
from ml.toki.head import HIDDEN, load_heads, save_heads
from ml.toki.negatives import Negatives
from ml.toki.positives import Positive, Validation
from ml.toki.settings import STAGES, TokiSettings


def test_the_exported_head_is_the_published_network():
    torch.manual_seed(0)
    network = training._Network(8)
    torch.nn.init.normal_(network.output.weight)
    u, *v = arrays.unit_length(np.random.default_rng(0).standard_normal((5, 8), np.float32))
    v, head = np.array(v), network.head()
    pairs = np.hstack([np.tile(u, (4, 1)), v, np.abs(u - v), u * v])
    published = np.maximum(pairs @ head.hidden + head.hidden_bias, 0) @ head.output + head.output_bias
    assert head.hidden.shape == (32, HIDDEN)
    assert head.logits(u, v) == pytest.approx(published, abs=1e-3)
    assert network(torch.from_numpy(pairs[:, :8]), torch.from_numpy(v)).tolist() == pytest.approx(published, abs=1e-3)


def test_negatives_are_never_right_and_relatives_stop_at_two_steps(sample):
    index = artifacts.indexes().index
    negatives = Negatives(index, np.arange(len(index)), np.random.default_rng(0))
    right = index.rows([sample.keys["Kidney disease"]])
    assert right not in negatives.at_random(right, 5000)
    assert sorted(negatives.false_positives(right, np.array([right[0], 3, 4]), 50)) == [3, 4]
    assert {sample.names[key] for key in index.keys[negatives.relatives(right, 50)]} == {
        "Acute kidney injury",
        "Chronic kidney disease",
        "Chronic kidney disease stage 3",
        "Chronic kidney disease stage 4",
    }


def test_each_stage_is_selectable(sample):
    for stages in (STAGES, STAGES[::2], ()):
        said = []
        plan = TokiSettings(stages, pairs=500)
        heads = training.train(
            artifacts.indexes(), sample.corpus(), plan, progress=lambda *step, said=said: said.append(step[2])
        )
        assert said == [f"Training TOKI on {stage.replace('_', ' ')} negatives" for stage in stages]
        assert list(heads) == ["subword"]


def test_the_adapter_learns_local_words_that_the_encoder_cannot_know(sample, tmp_path):
    indexes, random = artifacts.indexes(), np.random.default_rng(0)
    (encoder,), rows = encoders(indexes), np.arange(len(indexes.index))
    vectors = encoder.concepts(None, rows)
    # Each code's vector is its concept's, plus a larger pull towards the next concept.
    sources = arrays.unit_length(vectors[:20] + 1.5 * vectors[20:40]).astype(np.float32)
    positives = [Positive(u, rows[at : at + 1], rows[20:40], False) for at, u in enumerate(sources)]
    validation, head = Validation(encoder, positives), training._Network(vectors.shape[1]).head()
    weights, draw = np.zeros((vectors.shape[1],) * 2, np.float32), Negatives(indexes.index, rows, random)
    for stage in STAGES:
        weights = adapter.train(weights, stage, positives * 20, encoder, draw, TokiSettings())
    save_heads({"plain": head, "adapted": head._replace(adapter=weights)}, tmp_path)
    stored = load_heads(tmp_path)
    assert validation.quality(stored["plain"]) < 0.6
    assert validation.quality(stored["adapted"]) > 0.9
