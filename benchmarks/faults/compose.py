"""Team mode as docker-compose.yml describes it."""

import secrets
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import yaml

FILE = Path(__file__).parents[2] / "docker-compose.yml"
# Only ever sent in headers: every request goes to loopback.
SITE = "https://localhost"


@cache
def services() -> dict[str, dict[str, Any]]:
    """Leveret's own services, from `docker-compose config`, which also validates the file."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(FILE, folder)
        Path(folder, ".env").write_text(f"LEVERET_URL={SITE}\nPOSTGRES_PASSWORD={secrets.token_hex(16)}\n")
        program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
        config = subprocess.run([*program, "config"], cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    return {name: service for name, service in yaml.safe_load(config)["services"].items() if "build" in service}


def on_loopback(words: list[str], port: int) -> list[str]:
    """A command of the file, for an ordinary process."""
    return [word.replace("0.0.0.0", "127.0.0.1").replace("8000", str(port)).replace("$$", "$") for word in words]
