"""Sharing the quantizer's work among threads, without changing any result."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any, Self

MOST_HELPERS = 7  # more would queue for the interpreter's lock, each with a layer's temporaries


class Job[T]:
    def __init__(self, work: Callable[[], T]) -> None:
        self.done = False
        self._work: Callable[[], T] | None = work
        self._fault: BaseException | None = None

    def run(self) -> None:
        work, self._work = self._work, None  # its arguments may be large
        assert work is not None
        try:
            self._value = work()
        except BaseException as fault:
            self._fault = fault
            if not isinstance(fault, Exception):  # an interrupt must not wait its turn
                raise
        finally:
            self.done = True

    def outcome(self) -> T:
        if self._fault is not None:
            raise self._fault
        return self._value


class Crew:
    """The caller and `threads - 1` helpers.

    A thread that waits for a job does queued ones meanwhile. So no core idles, and a job may wait
    for others, provided that those wait for none.
    """

    def __init__(self, threads: int) -> None:
        self.threads, self._is_open = threads, True
        self._queue: dict[Job[Any], None] = {}  # the oldest first
        self._changed = threading.Condition()
        self._helpers: list[threading.Thread] = []

    def __enter__(self) -> Self:
        with suppress(RuntimeError):  # no thread can be started
            for _ in range(min(self.threads - 1, MOST_HELPERS)):
                helper = threading.Thread(target=self._help, name="bittrue quantizer", daemon=True)
                helper.start()
                self._helpers.append(helper)
        return self

    def __exit__(self, *_: object) -> None:
        """Jobs that have not begun are dropped."""
        with self._changed:
            self._is_open = False
            self._queue.clear()
            self._changed.notify_all()
        for helper in self._helpers:
            helper.join()

    def start[T](self, work: Callable[[], T]) -> Job[T]:
        job = Job(work)
        with self._changed:
            self._queue[job] = None
            self._changed.notify()
        return job

    def wait(self, job: Job[Any]) -> None:
        while self._work_toward(job):
            pass

    def result[T](self, job: Job[T]) -> T:
        self.wait(job)
        return job.outcome()

    def map[T, U](self, work: Callable[[T], U], items: Iterable[T]) -> list[U]:
        jobs = [self.start(partial(work, item)) for item in items]
        return list(map(self.result, jobs))

    def stream[T, U](self, work: Callable[[T], U], items: Iterable[T], ahead: int) -> Iterator[U]:
        """As `map`, with no more than `ahead` items taken beyond the one that is given."""
        jobs: deque[Job[U]] = deque()
        for item in items:
            jobs.append(self.start(partial(work, item)))
            if len(jobs) > (ahead if self._helpers else 0):
                yield self.result(jobs.popleft())
        while jobs:
            yield self.result(jobs.popleft())

    def _help(self) -> None:
        with suppress(BaseException):  # the crew has ended, or the caller has been interrupted
            while self._work_toward(None):
                pass

    def _work_toward(self, wanted: Job[Any] | None) -> bool:
        """Do that job, or the oldest if another thread has it. False once it is done."""
        with self._changed:
            while True:
                if wanted and wanted.done:
                    return False
                if not self._is_open:
                    raise CancelledError
                if self._queue:
                    break
                self._changed.wait()
            job = wanted if wanted in self._queue else next(iter(self._queue))
            del self._queue[job]
        try:
            job.run()
        finally:
            with self._changed:
                self._changed.notify_all()
        return True
