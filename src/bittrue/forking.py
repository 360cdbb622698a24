"""Making a fork wait for work in other threads that may hold a lock.

A child has only the forking thread, so it would wait forever for such a lock. Most are not ours to
reset: LLVM's, ONNX Runtime's and those of imports.
"""

# These two take locks before a fork that the awaited work needs. Hooks run in reverse order, so
# theirs must be registered before ours.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# New work gives way to a fork, but not for ever: the work that the fork awaits may depend on it.
GIVE_WAY_SECONDS = 1.0


class _Gate:
    def __init__(self) -> None:
        self._working: set[int] = set()  # threads, as is the next
        self._forking: set[int] = set()
        self._changed = threading.Condition()

    @contextmanager
    def delaying_forks(self) -> Iterator[None]:
        """Also a decorator. It covers any threads that the work starts and joins."""
        me = threading.get_ident()
        if me in self._working:
            yield
            return
        try:
            with self._changed:
                self._changed.wait_for(lambda: not self._forking, GIVE_WAY_SECONDS)
                self._working.add(me)
            yield
        finally:
            with self._changed:
                self._working.discard(me)
                self._changed.notify_all()

    def before_fork(self) -> None:
        self._changed.acquire()
        self._forking.add(threading.get_ident())
        self._changed.wait_for(lambda: self._working <= self._forking)

    def in_parent(self) -> None:
        self._forking.discard(threading.get_ident())
        self._changed.notify_all()
        self._changed.release()

    def in_child(self) -> None:
        self._working &= {threading.get_ident()}
        self._forking, self._changed = set(), threading.Condition()


_GATE = _Gate()
delaying_forks = _GATE.delaying_forks

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_GATE.before_fork, after_in_parent=_GATE.in_parent, after_in_child=_GATE.in_child
    )
