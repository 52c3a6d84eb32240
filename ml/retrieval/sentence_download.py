"""Downloads a sentence model into the Hugging Face cache. This is the only outside connection that ranking makes."""

import subprocess
import sys
from pathlib import Path

# The shipped weights were fitted with this commit of the default model, and its publisher may replace the files.
REVISIONS = {"sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"}
ANSWER_SECONDS = 30
DOWNLOAD_SECONDS = 600

_ASK = "import sys, huggingface_hub as hub; hub.hf_hub_download(sys.argv[1], 'config.json', revision=sys.argv[2])"
_FETCH = (
    "import sys, sentence_transformers as s; s.SentenceTransformer(sys.argv[1], revision=sys.argv[2], device='cpu')"
)


def download(name: str) -> str:
    """Returns why the download failed, or an empty string. An earlier download may still be in the cache."""
    if Path(name).exists() or Path(name).is_absolute():
        return ""
    try:
        # One small file comes first, so that a network that never answers costs only the shorter wait.
        _run(_ASK, name, ANSWER_SECONDS)
        fetched = _run(_FETCH, name, DOWNLOAD_SECONDS)
    except subprocess.TimeoutExpired as error:
        return f"The download was stopped after {error.timeout:.0f} seconds."
    return fetched.stderr.decode(errors="replace")[-500:].strip() if fetched.returncode else ""


def _run(script: str, name: str, seconds: float) -> subprocess.CompletedProcess[bytes]:
    """Some of the hub client's requests have no time limit, so they run in a process that can be stopped."""
    command = [sys.executable, "-P", "-c", script, name, REVISIONS.get(name, "main")]
    return subprocess.run(command, capture_output=True, timeout=seconds, check=False)
