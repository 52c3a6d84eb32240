"""What the settings need before Django is up: the data folder, its secret and the site's address."""

import secrets
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

SECRET_FILE = "secret_key"


def create(folder: str | Path) -> Path:
    path = Path(folder).expanduser().resolve()
    try:
        path.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise SystemExit(f"LEVERET_HOME cannot be {path}: {error.strerror}.") from error
    return path


def secret_key(home: Path) -> str:
    """This install's secret, made by whichever process needs it first."""
    file = home / SECRET_FILE
    if not file.exists():
        with FileLock(home / ".secret_key.lock"):
            if not file.exists():
                draft = file.with_suffix(".part")
                draft.touch(mode=0o600)
                draft.write_text(secrets.token_urlsafe(50))
                draft.replace(file)
    return file.read_text().strip()


def host_of(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path or "*" in url:
        raise SystemExit(f"LEVERET_URL must look like https://leveret.example.org, with no path. It is {url}")
    return parts.hostname
