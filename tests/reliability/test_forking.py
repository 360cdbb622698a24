"""A fork waits for other threads' work, and never for ever."""

import logging
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bittrue.forking import delaying_forks
from tests.reliability.forking import exit_code

AMID_THE_FIRST_IMPORT = """
import sys, threading, bittrue
from tests.reliability.forking import exit_code

threading.Thread(target=lambda: bittrue.load).start()
while "bittrue.model" not in sys.modules:
    pass
assert exit_code(lambda: bittrue.load) == 0
"""


@delaying_forks()
def work():
    pass


def test_a_child_forked_amid_the_first_import_can_import():
    command = [sys.executable, "-c", AMID_THE_FIRST_IMPORT]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_two_threads_may_fork_from_inside_their_work():
    both = threading.Barrier(2)

    @delaying_forks()
    def fork(_):
        both.wait()
        return os.waitpid(os.fork() or os._exit(work() or 0), 0)[1]

    def check():
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(fork, range(2))) == [0, 0]

    assert exit_code(check) == 0


def test_the_awaited_work_may_log_and_wait_for_new_work():
    entered = threading.Event()

    @delaying_forks()
    def outer():
        entered.set()
        time.sleep(0.1)  # for the fork to begin
        logging.getLogger("a new logger")
        with ThreadPoolExecutor(1) as pool:
            pool.submit(work).result()

    def check():
        threading.Thread(target=outer).start()
        entered.wait()
        assert exit_code(work) == 0

    assert exit_code(check) == 0
