"""Ctrl-C. Python hears of it only between native calls, and some of those take many seconds."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bittrue.files import remove_partials

GRACE_SECONDS = 0.4
EXIT_CODE = 128 + signal.SIGINT


@contextmanager
def with_deadline() -> Iterator[None]:
    """Let Ctrl-C unwind the block for a moment, then remove partial outputs and exit."""
    if not _is_ours():
        yield
        return
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    threading.Thread(target=_watch, args=[receiver], name="bittrue-ctrl-c", daemon=True).start()
    previous = signal.set_wakeup_fd(sender.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        sender.close()


@contextmanager
def at_once() -> Iterator[None]:
    """Let Ctrl-C end the process, in a block that leaves nothing to clean up.

    Parsing ONNX holds the GIL, so there even the deadline would wait.
    """
    if not _is_ours():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _is_ours() -> bool:
    """Not so in a background job, which ignores the signal, or inside another program."""
    in_main = threading.current_thread() is threading.main_thread()
    return in_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _watch(receiver: socket.socket) -> None:
    with receiver:
        while numbers := receiver.recv(64):
            if signal.SIGINT in numbers:
                time.sleep(GRACE_SECONDS)
                remove_partials()
                os._exit(EXIT_CODE)
