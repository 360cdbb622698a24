"""An integer model, ready to run."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from bittrue.arith.exponent import below_greatest
from bittrue.arith.lanes import Array
from bittrue.errors import require
from bittrue.files import PathLike
from bittrue.forking import delaying_forks
from bittrue.graph import Graph, storage
from bittrue.graph.tensor import holds_class_scores
from bittrue.images import ImageLike
from bittrue.model import ranking, timing, tracing
from bittrue.model.about import About, Metadata, Port
from bittrue.model.engine import Engine, Runner
from bittrue.model.feeds import checked_feeds, image_feeds
from bittrue.model.outline import Outline
from bittrue.model.prepared import Prepared
from bittrue.reference import Arithmetic, LayerTrace

Feeds = Mapping[str, ArrayLike]


class Model:
    """Made by `bittrue.quantize` and `bittrue.load`. Several threads may call it at once."""

    @delaying_forks()
    def __init__(self, source: Graph | Prepared, about: About, engine: Engine) -> None:
        self._source, self.about, self.engine = source, about, engine
        self.backend, self.isa, self.threads = engine.backend, engine.isa, engine.threads
        self.preprocess, self.classes, self.summary = about.preprocess, about.classes, about.summary
        self.outline = outline = Outline.of(source) if isinstance(source, Graph) else source.outline
        self.integer_only, (first, shape) = outline.integer_only, outline.outputs[0]
        self.is_classifier = holds_class_scores(shape) and first not in self.summary.decided_outputs
        if self.classes is not None:
            require_class_names(self.classes, shape)
        self._shapes = dict(outline.inputs)
        self._positions = {name: index for index, (name, _) in enumerate(outline.outputs)}
        self._run = engine.load(source) if isinstance(source, Graph) else source.run

    @cached_property
    @delaying_forks()
    def graph(self) -> Graph:
        """A model that runs from the cache reads it only now."""
        return self._source if isinstance(self._source, Graph) else self._source.twin.graph()

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.graph, self.about, self.engine)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feeds, run_options: object = None
    ) -> list[Array]:
        """As ONNX Runtime's `InferenceSession.run`, for any batch size. `run_options` is unused."""
        for name in output_names or ():
            require(
                name in self._positions,
                f"the model has the outputs {list(self._positions)}, not {name!r}",
            )
        outputs = self._run(self.checked(input_feed))
        return (
            [outputs[self._positions[name]] for name in output_names] if output_names else outputs
        )

    @delaying_forks()
    def prepare(self, image: ImageLike) -> dict[str, Array]:
        """The feeds for one image, by the stored preprocessing."""
        return image_feeds(image, self.preprocess, self._shapes)

    def rank(self, feeds: Feeds, top: int = 5) -> list[list[ranking.Prediction]]:
        """Each sample's likeliest classes, by the first output and the integer softmax."""
        return self.rank_outputs(self.run(None, feeds), top)

    def rank_outputs(
        self, outputs: Sequence[Array], top: int = 5
    ) -> list[list[ranking.Prediction]]:
        """As `rank`, for what `run` gave."""
        name, shape = self.outline.outputs[0]
        require(
            self.is_classifier,
            f"output {name!r} of shape {shape} holds no class scores; use run",
        )
        require(isinstance(top, Integral) and top >= 1, f"top must be at least 1, not {top!r}")
        require(isinstance(outputs[0], np.ndarray), "ranking takes NumPy arrays, not GPU tensors")
        probabilities = scores = outputs[0].reshape(len(outputs[0]), -1)
        if self._softmax is not None:
            (probabilities,) = self._softmax([below_greatest(scores)])
        rows = zip(scores, probabilities, strict=True)
        return [ranking.top_classes(*row, top, self.classes) for row in rows]

    def classify(self, images: Iterable[ImageLike], top: int = 5) -> list[list[ranking.Prediction]]:
        """Each image's likeliest classes. An image is a path, a PIL image or uint8 pixels."""
        is_pixels = isinstance(images, np.ndarray) and images.ndim < 4
        single = is_pixels or isinstance(images, str | os.PathLike | Image.Image)
        require(not single, "classify takes a list of images; put this one in brackets")
        return [self.rank(self.prepare(image), top)[0] for image in images]

    @delaying_forks()
    def trace(
        self,
        feeds: Feeds,
        accumulator_bits: int | None = None,
        overflow: str = "wrap",
        rounding: str = "half_even",
    ) -> dict[str, LayerTrace]:
        """Every integer layer's codes, sums and saturation counts, by name, from the reference.

        Args:
            accumulator_bits: Sum convolutions and dense layers in a register of this width.
            overflow: What that register does: "wrap" or "saturate".
            rounding: Of every rescale: "half_even", "half_up", "floor", "toward_zero" or "double".
        """
        arithmetic = Arithmetic(accumulator_bits, overflow, rounding)
        layers = tracing.trace(self.graph, self.checked(feeds), self.engine, arithmetic).layers
        return {layer.name: record for layer, record in layers.items()}

    def checked(self, feeds: Feeds) -> list[Array]:
        """The batches that the graph takes."""
        return checked_feeds(feeds, self._shapes, self.backend == "cuda")

    @delaying_forks()
    def time_layers(self, feeds: Feeds, repeats: int = 30) -> dict[str, float]:
        """Each layer's median seconds in generated code, on the first sample."""
        return timing.time_layers(self.graph, self.checked(feeds), self.engine, repeats)

    def get_inputs(self) -> list[Port]:
        return copy.deepcopy(self.about.inputs)

    def get_outputs(self) -> list[Port]:
        return copy.deepcopy(self.about.outputs)

    def get_modelmeta(self) -> Metadata:
        return copy.deepcopy(self.about.metadata)

    @delaying_forks()
    def save(self, path: PathLike) -> None:
        about = replace(self.about, summary=replace(self.summary, seconds=0.0))
        storage.save(path, self.graph, msgspec.to_builtins(about))

    @cached_property
    @delaying_forks()
    def softmax_graph(self) -> Graph | None:
        """What `classify` runs after the model, unless that ends in a softmax of its own."""
        if not self.is_classifier or self.outline.ends_in_softmax:
            return None
        return ranking.softmax_graph(self.outline.class_count, self.about.softmax)

    @cached_property
    @delaying_forks()
    def _softmax(self) -> Runner | None:
        return None if self.softmax_graph is None else self.engine.load(self.softmax_graph)


def require_class_names(names: Sequence[str], shape: Sequence[int | None]) -> None:
    count = shape[1] if holds_class_scores(shape) else "no"
    require(
        len(names) == count,
        f"there are {len(names)} class names, and the first output has {count} classes",
    )
