"""A model's outputs for many files, from this machine or from a cluster."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bittrue.errors import Error
from bittrue.model import Model
from bittrue.report.progress import Progress
from bittrue.report.samples import Result, read_batches, run_batch


def run_files(
    model: Model,
    paths: Sequence[Path],
    skip: Callable[[Path, Error], None],
    progress: Progress | None = None,
    cluster: str | None = None,
    keep_feeds: bool = False,
) -> Iterator[Result]:
    """In order, and in flat memory. A cluster sends the feeds back only with `keep_feeds`."""
    if cluster is None:
        return (run_batch(model, batch) for batch in read_batches(model, paths, skip, progress))
    from bittrue.report.cluster import run_on_cluster

    return run_on_cluster(model, paths, skip, progress, cluster, keep_feeds)
