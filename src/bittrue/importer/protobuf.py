"""Parsing ONNX, and what to check before any library follows its references."""

from collections.abc import Iterator
from functools import cache
from mmap import ACCESS_READ, mmap
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped]

from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.importer.signatures import read_head, require_onnx_file


def parse_file(path: PathLike) -> onnx.ModelProto:
    """The model without its external data."""
    require_onnx_file(path)
    require(
        Path(path).stat().st_size < 2**31,
        f"{path} is past protobuf's limit of 2 GiB; export the model with external data",
    )
    return parse(Path(path).read_bytes(), str(path))


def parse(content: bytes, origin: str) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(content)
    except DecodeError as error:
        raise Error(
            f"{origin} is cut off, or not an ONNX model; download or export it again"
        ) from error


def external_files(model: onnx.ModelProto, folder: Path | None) -> list[Path]:
    """The files that hold the model's tensors. One that is outside `folder` is an error."""
    locations = dict.fromkeys(
        location
        for tensor in _find(model, onnx.TensorProto)
        if tensor.data_location == onnx.TensorProto.EXTERNAL
        for location in [e.value for e in tensor.external_data if e.key == "location"] or [""]
    )
    return [_contained(location, folder) for location in locations]


def external_files_of(source: bytes | PathLike) -> list[Path]:
    """The same for a file, or for bytes, which have no folder. Most need no parsing to tell."""
    if isinstance(source, bytes):
        return external_files(parse(source, "a float segment"), None)
    require_onnx_file(source)
    with Path(source).open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        if content.find(b"location") < 0:
            return []
    return external_files(parse_file(source), Path(source).absolute().parent)


def count_nodes(model: onnx.ModelProto) -> int:
    """With those of subgraphs, and with a function's for each of its calls."""
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    @cache
    def in_call(key: tuple[str, str, str]) -> int:
        return max(inside(functions[key]), 1) if key in functions else 1

    def inside(body: Message) -> int:
        return sum(in_call((n.domain, n.op_type, n.overload)) for n in _find(body, onnx.NodeProto))

    try:
        return inside(model.graph)
    except RecursionError:
        raise Error("the model's functions call each other without end") from None


def _contained(location: str, folder: Path | None) -> Path:
    if folder is None:
        raise Error(
            f"the model keeps tensors in the external data file {location}; "
            "pass the model's path, or load it with its external data"
        )
    try:
        path = folder / location
        inside = path.resolve().is_relative_to(folder.resolve())
        present = inside and path.is_file()
    except (OSError, RuntimeError, TypeError, ValueError) as error:  # garbled, or a loop of links
        raise Error(f"the model's external data {location!r} is no valid path") from error
    require(
        inside,
        f"the model's external data {location} lies outside its folder {folder}; "
        "copy the model and its data into one folder, as plain files",
    )
    require(present, f"the model's external data {path} is missing; keep it beside the .onnx file")
    read_head(path, "the model's external data")
    return path


def _find[T](message: Message, kind: type[T]) -> Iterator[T]:
    """Every part of this kind at any depth, whichever field holds it."""
    if isinstance(message, kind):
        yield message
    # Listing a tensor's fields would copy its data.
    if isinstance(message, onnx.TensorProto | onnx.ValueInfoProto):
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if isinstance(value, Message) else value:
                yield from _find(part, kind)
