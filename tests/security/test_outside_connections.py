"""The main job runs in a process of its own, behind a mock proxy that is also the model hub and forwards nothing."""

import hashlib
import os
import socket
import string
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from mapper.ranking import artifacts, service
from mapper.vocabulary import sample
from ml.retrieval import sentence_download
from ml.types import Term

ROOT = Path(__file__).parents[2]
MODEL, REVISION = next(iter(sentence_download.REVISIONS.items()))
DIAGNOSES = ("Asthma", "Myocardial infarction")
MAIN_JOB = """
import os, sys

def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host != "127.0.0.1":
            print("Went around the proxy to", host, file=sys.stderr, flush=True)
            os._exit(3)

sys.addaudithook(refuse_other_hosts)
import django
django.setup()
from django.core.management import call_command
for command in sys.argv[1:]:
    call_command(*command.split())
from mapper.ranking import artifacts
assert artifacts.notices() == [] and "onnxruntime" in sys.modules
"""


class Hub(BaseHTTPRequestHandler):
    """Notes every request, and serves the files of one revision of one model."""

    def do_GET(self):
        self.server.asked.append(self.path)
        file = self.server.folder / urlsplit(self.path).path.removeprefix(f"/{MODEL}/resolve/{REVISION}/").lstrip("/")
        body = file.read_bytes() if file.is_file() else b""
        self.send_response(200 if body else 404)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header(*(("ETag", hashlib.sha1(body).hexdigest()) if body else ("X-Error-Code", "EntryNotFound")))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_POST = do_CONNECT = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizer

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.folder = [], tmp_path_factory.mktemp("model")
        letters = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *(p + c for c in string.ascii_lowercase for p in ("", "##"))]
        BertTokenizer({token: number for number, token in enumerate(letters)}).save_pretrained(server.folder)
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        BertModel(BertConfig(vocab_size=len(letters), **sizes)).save_pretrained(server.folder)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def behind(port, folder):
    """The variables that send every request to this port."""
    address = f"http://127.0.0.1:{port}"
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), address) | {"no_proxy": ""}
    hub = {"HF_ENDPOINT": address, "HF_HOME": str(folder / "hub"), "HF_HUB_OFFLINE": "0"}
    return proxies | {name.upper(): value for name, value in proxies.items()} | hub


def test_the_main_job_connects_only_to_download_the_pinned_model(hub, tmp_path):
    sample.write_athena(tmp_path / "athena")
    (tmp_path / "codes.csv").write_text("code,name\nA,wheezing asthma\nB,heart attack\n")
    rows = "".join(f"{name[0]},{name},{sample.key(name)}\n" for name in DIAGNOSES)
    (tmp_path / "mapped.csv").write_text(f"source_code,source_code_description,target_concept_id\n{rows}")
    commands = [
        "migrate --verbosity 0",
        "load_vocabulary athena",
        "import_mappings mapped.csv --list Mapped",
        "map_codes codes.csv --list New --domain Condition --out ranked.csv",
        "train",
        "export_mappings --list Mapped --format stcm --out exported.csv",
    ]
    # Nothing is inherited, because libraries keep quiet by themselves when they see variables such as CI.
    environment = behind(hub.server_port, tmp_path) | {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "PYTHONPATH": str(ROOT),
        "LEVERET_HOME": str(tmp_path / "home"),
        "DJANGO_SETTINGS_MODULE": "mapper.settings",
        "OMP_NUM_THREADS": "1",
    }
    job = [sys.executable, "-c", MAIN_JOB, *commands]
    done = subprocess.run(job, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert str(sample.key("Asthma")) in (tmp_path / "exported.csv").read_text()
    address = environment["HF_ENDPOINT"]
    assert f"{address}/{MODEL}/resolve/{REVISION}/model.safetensors" in hub.asked
    assert [url for url in hub.asked if not (url.startswith(f"{address}/") and MODEL in url)] == []


def test_ranking_goes_on_behind_a_proxy_that_never_answers(vocabulary, settings, monkeypatch, tmp_path):
    settings.LEVERET_SENTENCE_MODEL = "nobody/model"
    monkeypatch.setattr(sentence_download, "ANSWER_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for name, value in behind(silent.getsockname()[1], tmp_path).items():
            monkeypatch.setenv(name, value)
        service.prepare(domains=["Condition"])
    assert "could not be loaded" in artifacts.notices()[0]
    (failure,) = settings.LEVERET_HOME.rglob("*.failed")
    assert failure.read_text() == "The download was stopped after 2 seconds."
    (ranked,) = service.Session([]).rank_terms([Term("asthma")], domains=["Condition"])
    assert ranked.keys[0] == sample.key("Asthma")
