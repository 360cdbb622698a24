"""Running files on a Dask cluster. Its workers need bittrue, but none of this machine's files."""

import pickle
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from bittrue.errors import Error
from bittrue.images.decode import ImageFile
from bittrue.model import Model
from bittrue.model.samples import is_array_file
from bittrue.report.progress import Progress
from bittrue.report.samples import Batch, Result, array_rows, require_preprocessing, run_batch

try:
    from distributed import Client, KilledWorker, WorkerPlugin, get_worker
except ImportError as missing:
    raise Error("a cluster needs Dask; install bittrue with the extra `cluster`") from missing

PATIENCE = 20  # seconds, for the scheduler and for a first worker
ITEMS_A_TASK = 16
TASK_BYTES = 16 << 20  # after which a task takes no further item
TASKS_A_THREAD = 3  # under way, so that no worker waits for the next


class _Skipped(NamedTuple):
    """An unreadable image."""

    path: Path
    error: Error


Item = ImageFile | Batch | _Skipped
Outcome = Result | _Skipped


class _Shipment(WorkerPlugin):
    """The scheduler hands it once to each worker, also to those that join later."""

    def __init__(self, model: Model) -> None:
        # Dask runs a task on each of a worker's threads. The scheduler gets bytes, not a model.
        engine = replace(model.engine, asked_threads=model.engine.asked_threads or 1)
        self._pickled = pickle.dumps((model.graph, model.about, engine))

    def setup(self, worker: object) -> None:
        self.model = Model(*pickle.loads(self._pickled))


def _work(plugin: str, task: bytes, keep_feeds: bool) -> list[Outcome]:
    shipment = get_worker().plugins[plugin]
    assert isinstance(shipment, _Shipment)
    return [_outcome(shipment.model, item, keep_feeds) for item in pickle.loads(task)]


def _outcome(model: Model, item: Item, keep_feeds: bool) -> Outcome:
    if isinstance(item, ImageFile):
        try:
            item = Batch(item.path, None, model.prepare(item))
        except Error as error:
            return _Skipped(item.path, error)
    if isinstance(item, _Skipped):
        return item
    result = run_batch(model, item)
    return result if keep_feeds else result._replace(feeds={})


def run_on_cluster(
    model: Model,
    paths: Sequence[Path],
    skip: Callable[[Path, Error], None],
    progress: Progress | None,
    address: str,
    keep_feeds: bool,
) -> Iterator[Result]:
    require_preprocessing(model, paths)
    done = 0
    for outcome in _outcomes(model, address, _tasks(_items(model, paths)), keep_feeds):
        if isinstance(outcome, _Skipped):
            skip(*outcome)
        else:
            yield outcome
        done += isinstance(outcome, _Skipped) or not outcome.first_row
        if progress:
            progress("running", done, len(paths))


def _outcomes(
    model: Model, address: str, tasks: Iterator[list[Item]], keep_feeds: bool
) -> Iterator[Outcome]:
    running = deque[Any]()
    with _connected(address) as client, _shipped(client, model) as plugin:
        submit = partial(client.submit, _work, plugin, keep_feeds=keep_feeds, pure=False)
        try:
            while True:
                room = TASKS_A_THREAD * max(sum(client.nthreads().values()), 1) - len(running)
                # As bytes, which Dask passes on without searching them for other tasks.
                running += (submit(pickle.dumps(task)) for task in islice(tasks, max(room, 0)))
                if not running:
                    return
                yield from running.popleft().result()
        except (KilledWorker, CancelledError, OSError) as error:
            raise Error(f"the cluster at {address} failed: {error}") from error


def _items(model: Model, paths: Sequence[Path]) -> Iterator[Item]:
    for path in paths:
        if is_array_file(path):
            yield from array_rows(model, path)
            continue
        try:
            yield ImageFile.read(path)
        except Error as error:
            yield _Skipped(path, error)


def _tasks(items: Iterator[Item]) -> Iterator[list[Item]]:
    task: list[Item] = []
    size = 0
    for item in items:
        task.append(item)
        if isinstance(item, Batch):
            size += sum(array.nbytes for array in item.feeds.values())
        elif isinstance(item, ImageFile):
            size += len(item.content)
        if len(task) == ITEMS_A_TASK or size >= TASK_BYTES:
            yield task
            task, size = [], 0
    if task:
        yield task


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise Error(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError as error:
            raise Error(f"the cluster at {address} has no worker") from error
        yield client


@contextmanager
def _shipped(client: Any, model: Model) -> Iterator[str]:
    name = f"bittrue-{secrets.token_hex(8)}"
    try:
        try:
            client.register_plugin(_Shipment(model), name)
        except Exception as error:  # whatever the scheduler or a worker raised
            raise Error(
                f"the cluster cannot load the model: {error}. Its scheduler and its workers need "
                "this version of bittrue"
            ) from error
        yield name
    finally:
        with suppress(Exception):  # the first error says more
            client.unregister_worker_plugin(name)
