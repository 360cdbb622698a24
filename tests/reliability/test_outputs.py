"""A command that fails, or is stopped, leaves its old outputs and its inputs as they were."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import bittrue
from bittrue.cli import main
from tests.reliability.forking import exit_code

WRITERS = {
    "quantize float.onnx x.npy -o out/old": ["old"],
    "run model x.npy -o out/old.npy": ["old.npy"],
    "run model x.npy -o out/old.npz": ["old.npz"],
    "run model x.npy -o out": ["x.npy"],
    "inspect model --html out/old": ["old"],
    "export model --target riscv32 -o out": ["model.o", "model.h"],
    "trace model x.npy -o out/trace": [],
}


@pytest.fixture(autouse=True)
def folder(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(project.source)
    onnx.save(model, "float.onnx", save_as_external_data=True, location="weights")
    shutil.copy(project.file, "model")
    np.save("x.npy", project.x)
    Path("out").mkdir()


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def with_little_room(command, on_excess):
    """Past 256 bytes a write fails as on a full disk, or the kernel kills the process."""
    sys.dont_write_bytecode = True  # Python would keep a cut-off .pyc, and fail on it ever after
    signal.signal(signal.SIGXFSZ, on_excess)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (256, 256))
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    os.environ["BITTRUE_CACHE"] = "off"
    main(command.split())


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize(("command", "outputs"), WRITERS.items())
def test_a_full_disk_or_a_kill_leaves_the_old_output(command, outputs, killed):
    for name in outputs:
        Path("out", name).write_text("old")
    before = contents()
    code = exit_code(with_little_room, command, signal.SIG_DFL if killed else signal.SIG_IGN)
    assert code == (-signal.SIGXFSZ if killed else 2)
    after = contents()
    if killed:
        after = {path: after[path] for path in after if ".partial" not in str(path)}
    assert after == before


@pytest.mark.parametrize(
    "command",
    [
        *(f"quantize float.onnx x.npy -o {name}" for name in ("float.onnx", "weights", "x.npy")),
        "quantize float.onnx x.npy --classes model -o model",
        "run model x.npy -o out/../x.npy",
        "run model x.npy -o .",
        "run model x.npy -o link.npy",
        "inspect model --html model",
        "inspect model --images x.npy --html link.npy",
        "inspect model --images x.npy --against float.onnx --html weights",
        "export model.o --target riscv32 -o .",
    ],
)
def test_no_command_writes_over_an_input(cli, command):
    Path("link.npy").symlink_to("x.npy")
    shutil.copy("model", "model.o")
    before, result = contents(), cli(*command.split())
    assert result.code == 2
    assert "is an input too" in result.err
    assert contents() == before


def test_saving_keeps_a_private_file_private(project):
    Path("model").chmod(0o600)
    project.model.save("model")
    assert Path("model").stat().st_mode & 0o777 == 0o600


def test_saving_does_not_replace_a_pipe(project):
    os.mkfifo("pipe")
    with pytest.raises(bittrue.Error, match="a folder or a device"):
        project.model.save("pipe")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_standard_output_is_one_message():
    command = [sys.executable, "-m", "bittrue", "inspect", "model", "--json"]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "error: No space left on device\n")


BUSY = """
import hashlib, itertools, os, signal
from bittrue.cli.interrupts import at_once, with_deadline
from bittrue.files import replacing

def interrupt_soon():
    if os.fork() == 0:
        import time
        time.sleep(0.1)
        os.kill(os.getppid(), signal.SIGINT)
        os._exit(0)

signal.signal(signal.SIGINT, signal.default_int_handler)
"""
WITHOUT_THE_GIL = """
with with_deadline(), replacing("model") as partial:
    partial.write_text("half")
    interrupt_soon()
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
"""
WITH_THE_GIL = """
with with_deadline(), at_once():
    interrupt_soon()
    sum(itertools.count())
"""


@pytest.mark.parametrize(("script", "code"), [(WITHOUT_THE_GIL, 130), (WITH_THE_GIL, -2)])
def test_ctrl_c_ends_a_native_call_that_would_not_return(script, code):
    before = contents()
    assert subprocess.run([sys.executable, "-c", BUSY + script], timeout=120).returncode == code
    assert contents() == before
