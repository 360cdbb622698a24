"""All that a model file holds beside its graph."""

from dataclasses import dataclass

from bittrue.arith import SoftmaxCircuit
from bittrue.images import Preprocess
from bittrue.quantizer.summary import Summary


@dataclass(frozen=True)
class Port:
    """An input or output, with the fields of ONNX Runtime's NodeArg."""

    name: str
    shape: list[int | str | None]
    type: str = "tensor(float)"


@dataclass(frozen=True)
class Metadata:
    """The fields of ONNX Runtime's ModelMetadata."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class About:
    inputs: list[Port]
    outputs: list[Port]
    metadata: Metadata
    preprocess: Preprocess | None
    classes: tuple[str, ...] | None
    softmax: SoftmaxCircuit  # behind `classify`
    summary: Summary
