"""The model file: safetensors, with one JSON metadata key for the graph."""

import hashlib
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, get_origin

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from bittrue.arith.lanes import Array
from bittrue.errors import Error, require
from bittrue.files import LFS_POINTER, ZIP, PathLike, replacing
from bittrue.graph import OPERATORS
from bittrue.graph.graph import Graph
from bittrue.graph.limits import require_model_size, require_node_count
from bittrue.graph.tensor import FreeShape, Quantization, Tensor

KEY = "bittrue"
VERSION = 1
NO_CHECKSUM = "0" * 64
LONGEST_HEADER = 100_000_000  # the limit of safetensors


class _Container(msgspec.Struct):
    metadata: dict[str, str] | None = msgspec.field(default=None, name="__metadata__")


@dataclass
class _Stamp:
    version: int
    checksum: str


@dataclass
class _Tensor:
    name: str
    shape: FreeShape
    codes: Quantization | None


@dataclass
class _Header(_Stamp):
    inputs: list[str]
    outputs: list[str]
    tensors: list[dict[str, Any]]
    operators: list[dict[str, Any]]
    about: dict[str, Any]


def save(path: PathLike, graph: Graph, about: dict[str, Any]) -> None:
    """Write a graph, and JSON-ready facts about its model."""
    arrays: dict[str, Array] = {}

    def refer(value: Tensor | Array | np.generic) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Tensor):
            return value.name
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(value)
        return name

    def plain(value: object) -> Any:
        return msgspec.to_builtins(value, enc_hook=refer)

    header = _Header(
        VERSION,
        NO_CHECKSUM,
        plain(graph.inputs),
        plain(graph.outputs),
        [plain(_Tensor(t.name, t.shape, t.codes)) for t in graph.tensors],
        [{"type": type(operator).__name__, **plain(operator)} for operator in graph.operators],
        about,
    )
    header.checksum = checksum(msgspec.json.encode(header).decode(), arrays)
    content = safetensors.numpy.save(arrays, {KEY: msgspec.json.encode(header).decode()})
    require_model_size(len(content))
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def load(path: PathLike) -> tuple[Graph, dict[str, Any]]:
    """Read and validate all of a file."""
    try:
        return decode(read(Path(path)))
    except Error as error:
        raise Error(f"cannot load {path}: {error}") from None


def read(path: Path) -> bytes:
    """A file's content, unless its header or its size shows that it is no model."""
    try:
        with path.open("rb", buffering=0) as file:
            _graph_text(file)
            require_model_size(os.fstat(file.fileno()).st_size)
            file.seek(0)
            return file.readall()
    except OSError as error:
        raise Error(error.strerror or str(error)) from None


def decode(content: bytes) -> tuple[Graph, dict[str, Any]]:
    """Validate all of a file's content."""
    try:
        text, arrays = _graph_text(io.BytesIO(content)), _arrays(content)
        stamp = msgspec.json.decode(text, type=_Stamp)
        require(
            stamp.version == VERSION,
            f"it has format version {stamp.version}; upgrade bittrue, which reads {VERSION}",
        )
        intact = stamp.checksum == checksum(text.replace(stamp.checksum, NO_CHECKSUM, 1), arrays)
        require(intact, "its checksum is wrong, so it was damaged or altered; copy it again")
        header = msgspec.json.decode(text, type=_Header)
        return _build(header, arrays), header.about
    except (msgspec.DecodeError, RecursionError) as error:
        raise Error(str(error)) from None


def checksum(text: str, arrays: dict[str, Array]) -> str:
    """SHA-256 of the header, its own checksum as zeros, and of the arrays in the order of names."""
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {list(array.shape)}".encode())
        digest.update(array.tobytes() if array.ndim == 0 else array.data)
    return digest.hexdigest()


def _graph_text(file: BinaryIO) -> str:
    """From the header, since the library gives metadata only for a path."""
    start = file.read(32)
    require(not start.startswith(LFS_POINTER), "it is a Git LFS pointer; run git lfs pull")
    require(
        not start.startswith(ZIP),
        "it is a zip or PyTorch file; export to ONNX, then quantize that",
    )
    require(start[8:9] == b"{", "it is no model file; make one from ONNX with bittrue quantize")
    file.seek(8)
    header = file.read(min(int.from_bytes(start[:8], "little"), LONGEST_HEADER))
    try:
        text = (msgspec.json.decode(header, type=_Container).metadata or {}).get(KEY)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _damaged(error) from None
    require(text, "it holds tensors but no graph; make one with bittrue quantize")
    return str(text)


def _arrays(content: bytes) -> dict[str, Array]:
    try:
        return safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:  # or NumPy lacks a type
        raise _damaged(error) from None


def _damaged(error: Exception) -> Error:
    return Error(f"it is cut off or damaged ({error}); copy it again")


def _build(header: _Header, arrays: dict[str, Array]) -> Graph:
    require_node_count(len(header.operators))
    # Layers may share stored weights, but each checks and packs its own copy.
    weights = (arrays.get(str(fields.get("weights"))) for fields in header.operators)
    require_model_size(sum(array.nbytes for array in weights if array is not None))
    tensors: dict[str, Tensor] = {}

    def resolve(kind: type, name: object) -> Any:
        table = arrays if (get_origin(kind) or kind) is np.ndarray else tensors
        require(isinstance(name, str) and name in table, f"it refers to a missing {name!r}")
        return table[str(name)]

    for fields in header.tensors:
        stored = msgspec.convert(fields, _Tensor, dec_hook=resolve)
        tensors[stored.name] = Tensor(stored.name, stored.shape, stored.codes)
    operators = []
    for fields in header.operators:
        kind = str(fields.get("type"))
        require(kind in OPERATORS, f"operator {kind} is unknown; upgrade bittrue")
        operators.append(msgspec.convert(fields, OPERATORS[kind], dec_hook=resolve))
    inputs, outputs = (
        tuple(resolve(Tensor, name) for name in names) for names in (header.inputs, header.outputs)
    )
    graph = Graph(inputs, outputs, tuple(operators))
    for part in graph.segments() if graph.float_segments else [graph]:
        if isinstance(part, Graph) and not part.has_free_sizes:
            part.bind([tuple(size or 1 for size in tensor.shape) for tensor in part.inputs])
    return graph
