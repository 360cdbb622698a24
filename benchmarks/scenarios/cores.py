"""Holding a process to some of the CPUs."""

import os
import sys

from bittrue.errors import Error, require


def use_cores(count: int) -> None:
    """For this thread, and the threads and processes that it starts from now on."""
    if sys.platform != "linux":
        raise Error("this scenario needs Linux, to choose its CPUs")
    cpus = sorted(os.sched_getaffinity(0))
    require(count <= len(cpus), f"there are only {len(cpus)} CPUs; give --threads")
    os.sched_setaffinity(0, cpus[:count])
