"""The float model that a quantized one is compared with."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from bittrue.errors import require
from bittrue.files import PathLike
from bittrue.model import Model

Feeds = dict[str, NDArray[Any]]


def load_float_model(path: PathLike, model: Model) -> Callable[[Feeds], list[NDArray[Any]]]:
    """A call that runs the ONNX file on `model`'s thread count, and gives `model`'s outputs."""
    # Imported here, since running an integer-only model must not load ONNX Runtime.
    from bittrue.importer.session import FloatReference

    reference = FloatReference(path, threads=model.threads)
    names = [output.name for output in model.get_outputs()]

    def run(feeds: Feeds) -> list[NDArray[Any]]:
        outputs = reference.run(feeds)
        missing = [name for name in names if name not in outputs]
        require(not missing, f"{path} is another model: it lacks the outputs {missing}")
        return [outputs[name] for name in names]

    return run
