"""Ranking, without Django. Start at `ml.api` to use it, and at `ml.plugins` to extend it."""

import os

# ONNX Runtime and the Hugging Face libraries report usage to their makers unless these are set before they are
# imported. Only this package imports them, and this file runs before any of its modules.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
