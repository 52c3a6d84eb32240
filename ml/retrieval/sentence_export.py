"""Turns a sentence-transformers model into a quantised ONNX file, so that using it needs no torch."""

import logging
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic
from sentence_transformers import SentenceTransformer

from ml.arrays import Array


class _Pooled(torch.nn.Module):
    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model({"input_ids": ids, "attention_mask": mask})["sentence_embedding"]


def export(name: str, folder: Path) -> None:
    """`name` is a model's name on the Hugging Face hub, or a folder."""
    model = SentenceTransformer(name, device="cpu", model_kwargs={"attn_implementation": "eager"})
    model.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    sample = model.tokenizer(["glucose", "sodium in urine"], padding=True, return_tensors="pt")
    shape = {0: "batch", 1: "tokens"}
    exact = folder / "exact.onnx"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Pooled(model).eval(),
            (sample["input_ids"], sample["attention_mask"]),
            exact,
            input_names=["ids", "mask"],
            output_names=["vector"],
            dynamic_axes={"ids": shape, "mask": shape, "vector": {0: "batch"}},
            dynamo=False,
        )
    # Seven-bit weights cannot overflow on processors without VNNI.
    logging.getLogger().addFilter(lambda record: "pre-processing before quantization" not in record.getMessage())
    quantize_dynamic(exact, folder / "model.onnx", per_channel=True, reduce_range=True)
    exact.unlink()


def gpu_encoder(name: str) -> Callable[[list[str]], Array] | None:
    if not torch.cuda.is_available():
        return None
    return partial(SentenceTransformer(name, device="cuda").encode, batch_size=512, normalize_embeddings=True)
