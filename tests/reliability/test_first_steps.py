"""What a new user tries first."""

import json
import subprocess
import sys
from http.client import HTTPConnection
from importlib.metadata import version
from pathlib import Path

import bittrue

SERVER = Path(__file__).parents[2] / "examples" / "serve.py"


def test_the_version_is_told(cli):
    assert cli("--version").out == f"bittrue {version('bittrue')}\n"


def test_one_import_reaches_every_documented_name():
    script = "import bittrue; bittrue.report.evaluate, bittrue.arith.softmax, bittrue.load"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    assert {"load", "quantize", "Preprocess"} <= set(dir(bittrue))


def post(address, content):
    connection = HTTPConnection(address, timeout=120)
    connection.request("POST", "/", content)
    with connection.getresponse() as response:
        return response.status, json.load(response)


def test_the_example_server_classifies_a_photo_and_refuses_other_bytes(project):
    command = [sys.executable, SERVER, project.file, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip().removeprefix("http://")
            (expected,) = project.model.classify(project.images[:1], top=3)
            answer = post(address, project.images[0].read_bytes())
            assert answer == (200, [each._asdict() for each in expected])
            assert post(address, b"no photo")[0] == 400
        finally:
            server.kill()
