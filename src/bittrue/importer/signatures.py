"""Recognizing the files that people pass in place of an ONNX model."""

from pathlib import Path

from bittrue.errors import Error, require
from bittrue.files import LFS_POINTER, ZIP, PathLike

PICKLE = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def read_head(path: PathLike, what: str) -> bytes:
    """The first bytes of a file, which must be there and hold more than a pointer to its data."""
    require(not Path(path).is_dir(), f"{path} is a folder, not {what}; name the file itself")
    try:
        with Path(path).open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise Error(f"cannot read {what} at {path}: {error.strerror}") from error
    require(head, f"{path} is empty, not {what}; download or export it again")
    require(
        not head.startswith(LFS_POINTER),
        f"{path} is a Git LFS pointer, not {what}; fetch the file with `git lfs pull`",
    )
    return head


def require_onnx_file(path: PathLike) -> None:
    """Refuse a file that is plainly something else."""
    head = read_head(path, "an ONNX model")
    require(
        not head.startswith((ZIP, *PICKLE)),
        f"{path} is a PyTorch checkpoint or another archive, not an ONNX model; "
        "export the network with torch.onnx.export",
    )
    require(
        head[8:10] != b'{"',
        f"{path} is a safetensors file, not an ONNX model; pass the float model's .onnx file",
    )
