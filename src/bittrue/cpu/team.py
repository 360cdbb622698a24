"""The helper threads, which all of a process's models share."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from bittrue.cpu.driver import MAILBOX_WORDS, driver
from bittrue.cpu.plan.memory import allocate

MOST_THREADS = 256


def usable_cpus(root: Path = Path("/")) -> int:
    """The CPUs that this process may run on, within its container's quota."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return min(count, MOST_THREADS, *_quotas(root))


def _quotas(root: Path) -> Iterator[int]:
    """The CPUs of this process's control group and of each one above it, in cgroup v2 and v1."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            own, files = Path(group.lstrip("/")), ["cpu.max"]
            if "cpu" in controllers.split(","):
                own, files = "cpu" / own, ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            elif controllers:
                continue
            for folder in (root / "sys/fs/cgroup" / up for up in (own, *own.parents)):
                with suppress(OSError, ValueError):  # no such file, or no quota in it
                    words = (word for name in files for word in (folder / name).read_text().split())
                    quota, period = map(int, words)
                    if quota > 0:
                        yield math.ceil(quota / period)


class Team:
    """One call leads it at a time, and holds `lock`. A helper spins briefly, then sleeps."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self._mailboxes = allocate(MOST_THREADS * MAILBOX_WORDS * 8).view(np.int64)
        self.address: int = self._mailboxes.ctypes.data
        self._bells: list[threading.Lock] = []

    def wake(self, threads: int) -> None:
        while len(self._bells) < threads - 1:
            self._bells.append(threading.Lock())
            arguments = self._bells[-1], len(self._bells)
            threading.Thread(target=self._help, args=arguments, name="bittrue", daemon=True).start()
        for bell in self._bells[: threads - 1]:
            if bell.locked():
                bell.release()

    def _help(self, bell: threading.Lock, thread: int) -> None:
        native, mailboxes = driver(), self._mailboxes  # held, so that they outlive a shutdown
        while bell.acquire():
            native.serve(mailboxes.ctypes.data + thread * MAILBOX_WORDS * 8, thread)


TEAM = Team()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=TEAM.reset)
