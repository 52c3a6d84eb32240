"""The set-up script, with the commands that it would run recorded in place of being run."""

import subprocess
import sys

import pytest

import bootstrap


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Returns the commands that one run of the script gives. Those that hold `failing` fail."""
    (tmp_path / "requirements.txt").write_text("Django\ntorch==2.13.0\n")
    (tmp_path / "requirements-dev.txt").write_text("-r requirements.txt\n")
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/python").touch()
    for name, value in (("ROOT", tmp_path), ("VENV", tmp_path / ".venv"), ("PYTHON", tmp_path / ".venv/python")):
        monkeypatch.setattr(bootstrap, name, value)
    monkeypatch.chdir(tmp_path)

    def script(*arguments, failing="nothing fails"):
        commands = []

        def record(command, **_):
            commands.append(" ".join(command))
            return subprocess.CompletedProcess(command, int(failing in commands[-1]))

        with monkeypatch.context() as patch:
            patch.setattr(sys, "argv", ["bootstrap.py", *arguments])
            patch.setattr(sys, "platform", "linux")
            patch.setattr(subprocess, "run", record)
            patch.setattr(bootstrap, "hand_over", lambda *command: record(command))
            bootstrap.main()
        return commands

    return script


def test_torch_comes_from_the_cpu_index_before_anything_can_ask_for_cuda(run):
    *_, torch, requirements, demo = run(failing="--no-index")
    assert torch.endswith(f"--index-url {bootstrap.TORCH_CPU_INDEX} torch==2.13.0+cpu")
    assert requirements.endswith("requirements.txt")
    assert demo.endswith("manage.py demo --open")


def test_it_installs_again_only_when_more_is_needed(run, tmp_path):
    run()
    assert len(run("serve")) == 1
    assert run("test", "-q")[-2].endswith("requirements-dev.txt")
    assert run("test", "-q") == ["-m pytest -q"]
    (tmp_path / "requirements.txt").write_text("Django>=6\ntorch==2.13.0\n")
    assert len(run("serve")) > 1


def test_a_failed_install_is_tried_again(run):
    with pytest.raises(SystemExit, match="Installing failed"):
        run(failing="--requirement")
    assert any("--requirement" in command for command in run())
