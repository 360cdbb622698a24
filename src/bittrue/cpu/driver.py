"""The native code that runs a program's steps, and hands shares of them to other threads.

The caller offers each helper its share in a mailbox. Whoever takes an offer first runs it, so a
helper that sleeps, is preempted or was lost in a fork delays nothing that it has not begun.

A share comes in portions. A thread runs its own from the first on, and then its neighbours' from
the last on, since cores differ in speed.
"""

import ctypes
from collections.abc import Callable
from enum import IntEnum
from functools import cache

from bittrue.cpu.host import cached_object, host_machine
from bittrue.cpu.kernels.product import LINE
from bittrue.cpu.llvm import Function, Index, Module, Pointer, Value, least
from bittrue.cpu.llvm.library import Library
from bittrue.cpu.llvm.machine import Machine
from bittrue.cpu.llvm.processor import default_rounding, pause
from bittrue.cpu.llvm.text import type_of
from bittrue.cpu.llvm.values import call

IDLE, OFFERED, TAKEN = range(3)
MAILBOX_WORDS = 16  # two cache lines, since those are fetched in pairs
SPINS = 20_000  # about half a millisecond
SPINS_A_YIELD = 128
HELPED_NEIGHBOURS = 3
HALF = 32  # bits


class Job(IntEnum):
    """The int64 words that describe a call. Three more follow for each base."""

    STEPS = 0
    STEP_COUNT = 1
    SAMPLES = 2
    THREADS = 3
    MAILBOXES = 4
    SCRATCH = 5
    SCRATCH_PITCH = 6
    BASE_COUNT = 7
    BASE_TABLES = 8  # room for each thread's table of bases
    NEXT_SAMPLE = 9
    SAMPLE_STOP = 10
    BASES = 11  # address, bytes a sample, bytes a thread


class Row(IntEnum):
    """The int64 words of one step."""

    KERNEL = 0
    ARGUMENTS = 1
    PORTIONS = 2  # in each share; 0 if one thread runs it all
    NEXT_CODE = 3  # fetched meanwhile, since a model's weights push it out of every cache
    NEXT_BYTES = 4


class Mail(IntEnum):
    STATE = 0
    STEP = 1
    BASES = 2
    SCRATCH = 3
    THREADS = 4
    LEFT = 5  # upper half: those left after the first; lower half: those that others took
    IN_USE = 8  # while set, the helper does not go to sleep


def _word(record: Pointer, field: Index) -> Pointer:
    return record + field * 8


def _read(record: Pointer, field: Index) -> Value:
    return _word(record, field).load("int64")


def _mailbox(job: Pointer, thread: Index) -> Pointer:
    return _word(_word(job, Job.MAILBOXES).follow(), thread * MAILBOX_WORDS)


def _count(counter: Pointer) -> Value:
    before = counter.load("int64")
    counter.store(before + 1)
    return before


def _begin(f: Function, step: Pointer) -> list[Pointer]:
    """A step's kernel and arguments."""
    coming = _word(step, Row.NEXT_CODE).follow()
    for line in f.loop(_read(step, Row.NEXT_BYTES) // LINE):
        (coming + line * LINE).prefetch()
    return [_word(step, field).follow() for field in (Row.KERNEL, Row.ARGUMENTS)]


class _Driver:
    def __init__(self, machine: Machine) -> None:
        self.module = Module(machine.triple)
        self.yielder = "SwitchToThread" if "windows" in machine.triple else "sched_yield"
        self.work = self._work()
        self.take = self._take()
        self.dispatch = self._dispatch()
        self.sample = self._sample()
        self._run(self._samples())
        self._serve()

    def _pause(self, f: Function, spins: Value) -> None:
        """Now and then, offer the core: the thread that this one waits for may have none."""
        pause(f)
        for _ in f.when((spins % SPINS_A_YIELD).compare("==", SPINS_A_YIELD - 1)):
            call(f.builder, self.yielder, type_of("int32"))

    def _work(self) -> Function:
        """work(mailbox, thread): run portions until none that this thread may have is left."""
        with Function(self.module, "work", pointers=1, integers=1) as f:
            (mailbox,), (thread,), going = f.pointers, f.integers, f.local(8)
            step, *places = (
                _word(mailbox, field).follow() for field in (Mail.STEP, Mail.BASES, Mail.SCRATCH)
            )
            kernel, *pointers = *_begin(f, step), *places
            threads, portions = _read(mailbox, Mail.THREADS), _read(step, Row.PORTIONS)

            def run_from(owner: Value, place: Callable[[Value, Value], Value], step: int) -> None:
                counter = _word(mailbox, (owner - thread) * MAILBOX_WORDS + Mail.LEFT)
                for _ in f.repeat(going):
                    drawn = counter.draw_number(step - (1 << HALF))
                    left, lost = drawn >> HALF, drawn & (1 << HALF) - 1
                    going.store(left - 1)
                    for _ in f.when(left > 0):
                        portion = owner * portions + portions - place(left, lost)
                        f.call(kernel, [*pointers, portion, threads * portions])

            pointers[-1].store(f.constant(-1))
            f.call(kernel, [*pointers, thread * portions, threads * portions])
            for _ in f.when(portions > 1):
                run_from(thread, lambda left, lost: left + lost, 0)
                was_helped = _word(mailbox, Mail.LEFT).observe() & (1 << HALF) - 1 > 0
                helped = was_helped.select(f.constant(0), least(threads - 1, HELPED_NEIGHBOURS))
                for n in f.loop(helped):
                    run_from((thread + n + 1) % threads, lambda _, lost: lost + 1, 1)
        return f

    def _take(self) -> Function:
        """take(mailbox, thread): run the offer there, unless another has taken it."""
        with Function(self.module, "take", pointers=1, integers=1) as f:
            (mailbox,), (thread,) = f.pointers, f.integers
            for _ in f.when(mailbox.observe().compare("==", OFFERED)):
                for _ in f.when(mailbox.claim(OFFERED, TAKEN)):
                    f.call(self.work, [mailbox, thread])
                    mailbox.publish(IDLE)
        return f

    def _dispatch(self) -> Function:
        """dispatch(job, step, bases, scratch): one step on all threads."""
        with Function(self.module, "dispatch", pointers=4) as f:
            job, step, bases, scratch = f.pointers
            threads, portions = _read(job, Job.THREADS), _read(step, Row.PORTIONS)
            for thread in f.loop(threads):
                mailbox, theirs = (
                    _mailbox(job, thread),
                    scratch + thread * _read(job, Job.SCRATCH_PITCH),
                )
                offer: list[Pointer | Value] = [step, bases, theirs, threads]
                for field, value in enumerate(offer, Mail.STEP):
                    _word(mailbox, field).store(value)
                _word(mailbox, Mail.LEFT).publish(portions - 1 << HALF)
                for _ in f.when(thread > 0):
                    mailbox.publish(OFFERED)
            f.call(self.work, [_mailbox(job, 0), 0])
            for thread in f.loop(threads, start=1):
                f.call(self.take, [_mailbox(job, thread), thread])
            state, spins = f.local(8), f.local(8)
            spins.store(f.constant(0))
            for thread in f.loop(threads, start=1):
                for _ in f.repeat(state):
                    state.store(_mailbox(job, thread).observe())
                    for _ in f.when(state.load("int64") > IDLE):
                        self._pause(f, _count(spins))
        return f

    def _sample(self) -> Function:
        """sample(job, index, thread, threads): every step for one sample, in a thread's arena."""
        with Function(self.module, "sample", pointers=1, integers=3) as f:
            (job,), (index, thread, threads) = f.pointers, f.integers
            count = _read(job, Job.BASE_COUNT)
            bases = _word(_word(job, Job.BASE_TABLES).follow(), thread * count)
            for base in f.loop(count):
                entry = _word(job, base * 3 + Job.BASES)
                _word(bases, base).store(
                    entry.follow() + (index * _read(entry, 1) + thread * _read(entry, 2))
                )
            scratch = _word(job, Job.SCRATCH).follow() + thread * _read(job, Job.SCRATCH_PITCH)
            for number in f.loop(_read(job, Job.STEP_COUNT)):
                step = _word(_word(job, Job.STEPS).follow(), number * len(Row))
                is_shared = (_read(step, Row.PORTIONS) > 0) & (threads > 1)
                for _ in f.when(is_shared):
                    f.call(self.dispatch, [job, step, bases, scratch])
                for _ in f.when(is_shared ^ 1):
                    kernel, arguments = _begin(f, step)
                    f.call(kernel, [arguments, bases, scratch, 0, 1])
        return f

    def _samples(self) -> Function:
        """A kernel whose arguments are the job: run whole samples for as long as any are left."""
        with Function(self.module, "samples", pointers=3, integers=2, internal=True) as f:
            job, thread, left = f.pointers[0], f.integers[0], f.local(8)
            for _ in f.repeat(left):
                index = _word(job, Job.NEXT_SAMPLE).draw_number()
                left.store(_read(job, Job.SAMPLE_STOP) - index)
                for _ in f.when(left.load("int64") > 0):
                    f.call(self.sample, [job, index, thread, 1])
        return f

    def _run(self, samples: Function) -> None:
        """run(job): threads take whole samples while there is one for each, then split layers."""
        with Function(self.module, "run", pointers=1) as f:
            (job,) = f.pointers
            count, threads = _read(job, Job.SAMPLES), _read(job, Job.THREADS)
            whole = (threads > 1).select(count - count % threads, 0)
            _word(job, Job.NEXT_SAMPLE).store(f.constant(0))
            _word(job, Job.SAMPLE_STOP).store(whole)
            for _ in default_rounding(f):
                self._mark_in_use(f, job, threads, 1)
                for _ in f.when(whole > 0):
                    step, one, none = f.local(8 * len(Row)), f.constant(1), f.constant(0)
                    words: list[Pointer | Value] = [samples.address, job, one, job, none]
                    for field, word in zip(Row, words, strict=True):
                        _word(step, field).store(word)
                    f.call(self.dispatch, [job, step, job, _word(job, Job.SCRATCH).follow()])
                for index in f.loop(count, start=whole):
                    f.call(self.sample, [job, index, 0, threads])
                self._mark_in_use(f, job, threads, 0)

    def _mark_in_use(self, f: Function, job: Pointer, threads: Value, mark: int) -> None:
        for thread in f.loop(threads, start=1):
            _word(_mailbox(job, thread), Mail.IN_USE).publish(mark)

    def _serve(self) -> None:
        """serve(mailbox, thread): take offers, and return once there has been none for a while."""
        with Function(self.module, "serve", pointers=1, integers=1) as f:
            (mailbox,), (thread,), patience = f.pointers, f.integers, f.local(8)
            spins = f.local(8)
            patience.store(f.constant(SPINS))
            spins.store(f.constant(0))
            for _ in default_rounding(f):
                for _ in f.repeat(patience):
                    f.call(self.take, [mailbox, thread])
                    self._pause(f, _count(spins))
                    in_use = _word(mailbox, Mail.IN_USE).observe() > 0
                    patience.store(in_use.select(f.constant(SPINS), patience.load("int64") - 1))


class Driver:
    def __init__(self) -> None:
        machine = host_machine()
        code = cached_object("driver", machine, lambda: _Driver(machine).module)
        self._library = Library(code, "run", "serve")
        addresses = self._library.addresses
        self.run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(addresses["run"])
        self.serve = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(addresses["serve"])


@cache
def driver() -> Driver:
    return Driver()
