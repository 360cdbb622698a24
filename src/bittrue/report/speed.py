"""The time of one call, beside the float model's in ONNX Runtime."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.images.preprocess import Size, height_and_width
from bittrue.model import Model
from bittrue.report.float_model import Feeds, load_float_model
from bittrue.report.floors import LayerTimes, time_layers
from bittrue.report.progress import Progress
from bittrue.report.timing import Timing, take_turns


@dataclass(frozen=True)
class Benchmark:
    """Times are for one call on the whole batch. `speedup` is the ratio of the medians."""

    backend: str
    isa: str | None
    threads: int
    batch: int
    samples_per_second: float
    time: Timing
    float_time: Timing | None
    speedup: float | None
    layers: LayerTimes | None


def benchmark(
    model: Model,
    batch: int = 1,
    against: PathLike | None = None,
    size: Size | None = None,
    seconds: float = 2.0,
    progress: Progress | None = None,
    layers: bool = False,
) -> Benchmark:
    """Time `model.run` on random inputs.

    Args:
        against: The float ONNX model, which takes turns with this one on as many threads.
        size: Height and width, where the model leaves them free. By default, its preprocessing's.
        seconds: About how long each model runs.
        layers: Also time each layer on one sample, beside its floors on this machine.
    """
    require(batch >= 1, f"batch must be at least 1, not {batch}")
    require(0 < seconds < np.inf, f"seconds must be a number above 0, not {seconds}")
    feeds = _random_feeds(model, batch, size)
    calls: dict[str, Callable[[], object]] = {"ours": lambda: model.run(None, feeds)}
    if against is not None:
        float_model = load_float_model(against, model)
        calls["float"] = lambda: float_model(feeds)
    layer_times = time_layers(model, feeds) if layers else None
    timings = take_turns(calls, seconds, progress)
    ours, theirs = timings["ours"], timings.get("float")
    return Benchmark(
        backend=model.backend,
        isa=model.isa,
        threads=model.threads,
        batch=batch,
        samples_per_second=batch * 1e3 / ours.median_ms,
        time=ours,
        float_time=theirs,
        speedup=theirs.median_ms / ours.median_ms if theirs else None,
        layers=layer_times,
    )


def sample_shapes(model: Model, size: Size | None) -> list[tuple[int, ...]]:
    """Each input's shape for one sample. Free sides are `size`, or else the preprocessing's."""
    if size is None and model.preprocess:
        size = model.preprocess.size
    shapes = []
    for tensor in model.graph.inputs:
        # Filled from the end, since a single free side is a width: a line of text, a signal.
        sides = list(height_and_width(size)) if size else []
        require(
            tensor.shape.count(None) <= len(sides),
            f"the input {tensor.name!r} is {list(tensor.shape)}; give a size (--size)",
        )
        shapes.append(tuple([side or sides.pop() for side in reversed(tensor.shape)][::-1]))
    return shapes


def _random_feeds(model: Model, batch: int, size: Size | None) -> Feeds:
    random = np.random.default_rng(0)
    feeds: Feeds = {}
    for tensor, (first, *rest) in zip(model.graph.inputs, sample_shapes(model, size), strict=True):
        shape = [batch * first, *rest]
        try:
            feeds[tensor.name] = random.standard_normal(tuple(shape), np.float32)
        except (MemoryError, ValueError) as error:
            raise Error(f"cannot make an input of shape {shape}: {error}") from error
    return feeds
