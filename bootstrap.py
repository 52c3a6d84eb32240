#!/usr/bin/env python3
"""Set Leveret up in .venv, then run it. Needs only Python 3.11 or newer.

python3 bootstrap.py                 open the demo, with sample data
python3 bootstrap.py serve           open your real work
python3 bootstrap.py test [ARGS]     run the tests; ARGS go to pytest
python3 bootstrap.py setup [--dev]   only install; --dev adds the test tools
python3 bootstrap.py COMMAND [ARGS]  run any manage.py command
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def say(message: str) -> None:
    sys.stderr.write(message + "\n")


def succeeds(*command: object, hide_output: bool = False) -> bool:
    try:
        return subprocess.run([str(part) for part in command], capture_output=hide_output).returncode == 0
    except OSError:
        return False


def pip_install(*arguments: object, hide_output: bool = False) -> bool:
    quiet = ("--quiet", "--disable-pip-version-check")
    return succeeds(PYTHON, "-m", "pip", "install", *quiet, *arguments, hide_output=hide_output)


def install_cpu_torch() -> None:
    """On Linux a plain install brings gigabytes of CUDA. A build that is already there is kept."""
    pin = next(line for line in (ROOT / "requirements.txt").read_text().splitlines() if line.startswith("torch=="))
    if pip_install("--no-deps", "--no-index", pin, hide_output=True):  # Installed, or a wheel that pip has on disk.
        return
    say("Downloading the CPU build of PyTorch")
    if not pip_install("--no-deps", "--index-url", TORCH_CPU_INDEX, pin + "+cpu"):
        sys.exit(
            f"Could not get PyTorch's CPU build from {TORCH_CPU_INDEX}. Install any build yourself, then run "
            f"this again:\n  {PYTHON} -m pip install {pin}"
        )


def set_up(dev: bool) -> None:
    """Does nothing if these requirements are already installed."""
    files = ["requirements.txt", "requirements-dev.txt"] if dev else ["requirements.txt"]
    digests = {VENV / f"{name}.installed": hashlib.sha256((ROOT / name).read_bytes()).hexdigest() for name in files}
    if PYTHON.exists() and all(stamp.exists() and stamp.read_text() == digest for stamp, digest in digests.items()):
        return
    if not succeeds(PYTHON, "-m", "pip", "--version", hide_output=True):
        say(f"Creating {VENV}")
        if not succeeds(sys.executable, "-m", "venv", VENV):
            sys.exit("Could not create a virtual environment. On Debian or Ubuntu: apt install python3-venv")
    say("Installing Leveret's packages. The first time takes a few minutes.")
    if sys.platform == "linux":
        install_cpu_torch()
    # Python compiles what it imports, which is a small part of what is installed.
    if not pip_install("--no-compile", "--requirement", ROOT / files[-1]):
        sys.exit("Installing failed; pip's message is above. Running this again carries on.")
    for stamp, digest in digests.items():
        stamp.write_text(digest)


def hand_over(*arguments: str) -> None:
    """Become the command, so that signals reach it. Windows has no such call."""
    command = [str(PYTHON), *arguments]
    if os.name != "nt":
        os.execv(command[0], command)
    try:
        sys.exit(subprocess.call(command))
    except KeyboardInterrupt:
        sys.exit(130)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Leveret needs Python 3.11 or newer. This is {sys.version.split()[0]}.")
    arguments = sys.argv[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        say(str(__doc__))
        return
    if not arguments or arguments[0].startswith("-"):
        arguments.insert(0, "demo")
    command, *rest = arguments
    set_up(dev=command == "test" or arguments == ["setup", "--dev"])
    if command == "test":
        os.chdir(ROOT)
        hand_over("-m", "pytest", *rest)
    elif command != "setup":
        hand_over(str(ROOT / "manage.py"), *arguments, *(["--open"] if command in ("demo", "serve") else []))


if __name__ == "__main__":
    main()
