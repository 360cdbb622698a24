import threading
from functools import partial

import pytest

from bittrue.quantizer.crew import Crew

PATIENCE = 60  # seconds; only a failing test waits


@pytest.fixture(params=[1, 2, 5])
def crew(request):
    before = set(threading.enumerate())
    with Crew(request.param) as crew:
        yield crew
    assert set(threading.enumerate()) <= before


def test_results_keep_their_order_and_jobs_may_wait_for_their_own(crew):
    sums = crew.map(lambda n: sum(crew.map(abs, range(-n, 0))), range(30))
    assert sums == [n * (n + 1) // 2 for n in range(30)]


def test_the_caller_works_beside_the_helpers():
    meeting = threading.Barrier(3)
    with Crew(3) as crew:
        assert sorted(crew.map(meeting.wait, [PATIENCE] * 3)) == [0, 1, 2]


def test_a_fault_is_raised_where_its_result_is_asked_for(crew):
    failing, other = crew.start(lambda: 1 / 0), crew.start(lambda: 7)
    crew.wait(failing)
    assert crew.result(other) == 7
    with pytest.raises(ZeroDivisionError):
        crew.result(failing)


def test_a_stream_takes_few_items_ahead(crew):
    taken = []
    items = (taken.append(n) or n for n in range(20))
    leads = [len(taken) - 1 - n for n in crew.stream(abs, items, 2)]
    assert (len(leads), max(leads)) == (20, 2 if crew.threads > 1 else 0)


def test_an_interrupt_ends_a_helper_that_waits_for_the_interrupted_job():
    running, begun = threading.Event(), threading.Event()

    def interrupted():
        running.set()
        assert begun.wait(PATIENCE)
        raise KeyboardInterrupt

    def work(crew):
        crew.start(partial(running.wait, PATIENCE))  # holds the helper until the caller has `job`
        job = crew.start(interrupted)
        crew.start(lambda: begun.set() or crew.result(job))
        crew.result(job)

    with pytest.raises(KeyboardInterrupt), Crew(2) as crew:
        work(crew)


def test_a_crew_whose_threads_cannot_start_works_alone(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with Crew(4) as crew:
        assert crew.map(abs, [-1, -2]) == [1, 2]
