"""Progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress

from bittrue.report.terminal import printable, stderr

# Takes the stage, the steps done, and the steps in all where that is known.
Progress = Callable[[str, int, int | None], None]


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Progress | None]:
    """A callback that draws the current stage, or None where standard error is no terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    display = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    current: dict[str, rich.progress.TaskID] = {}

    def show(stage: str, done: int, total: int | None) -> None:
        if stage not in current:
            if current:
                display.remove_task(current.popitem()[1])
            current[stage] = display.add_task(printable(stage), total=total)
        display.update(current[stage], completed=done, total=total)

    with display:
        stderr.show_cursor()  # a signal may end the process before Rich would
        yield show
