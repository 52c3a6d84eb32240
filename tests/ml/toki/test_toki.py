import numpy as np
import pytest
import torch

from mapper.ranking import artifacts
from ml import arrays
from ml.toki import training
from ml.toki.head import HIDDEN
from ml.toki.negatives import Negatives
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
