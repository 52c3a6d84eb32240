import os
import subprocess
import sys
import time

from benchmarks.services import wait_for
from mapper import scratch

HOLDER = """
import pathlib, sys
from mapper import scratch
with scratch.folder_in(pathlib.Path(sys.argv[1])) as folder:
    (folder / "database.sqlite3").write_text("codes")
    print(flush=True)
    input()
"""


def test_a_killed_process_leaves_no_folder(tmp_path):
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        assert list(tmp_path.glob("*/database.sqlite3"))
        holder.kill()
    wait_for("the folder to go", lambda: not list(tmp_path.iterdir()))


def test_the_next_use_deletes_what_a_power_cut_left_and_nothing_else(tmp_path):
    with scratch.folder_in(tmp_path) as busy:
        abandoned, other = tmp_path / f"{scratch.PREFIX}old", tmp_path / ".backup-of-mine"
        for folder in (abandoned, other, busy):
            folder.mkdir(exist_ok=True)
            os.utime(folder, (time.time() - 60,) * 2)
        with scratch.folder_in(tmp_path):
            pass
        assert set(tmp_path.iterdir()) == {busy, other}
