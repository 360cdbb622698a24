"""Writing output tensors as they come, stacked along the batch axis."""

import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import require
from bittrue.files import replacing

SUFFIXES = (".npy", ".npz")


class _Stack:
    """One .npy file that grows along its first axis."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._shape: tuple[int, ...] = ()

    def append(self, tensor: NDArray[Any]) -> None:
        rows, *rest = self._shape or (0, *tensor.shape[1:])
        require(
            tuple(rest) == tensor.shape[1:],
            f"outputs of shapes {rest} and {list(tensor.shape[1:])} do not fit in one file; "
            "name a folder as the output",
        )
        self._shape = (rows + len(tensor), *rest)
        # NumPy leaves room in the header for the first axis to grow, so it is rewritten in place.
        header = {"descr": tensor.dtype.str, "fortran_order": False, "shape": self._shape}
        self.file.seek(0)
        np.lib.format.write_array_header_1_0(self.file, header)
        self.file.seek(0, 2)
        self.file.write(tensor.tobytes())


@contextmanager
def stacking(path: Path, names: Sequence[str]) -> Iterator[Callable[[list[NDArray[Any]]], None]]:
    """Yield a call that appends one batch of each named output to a .npy or .npz file."""
    is_archive = path.suffix.lower() == ".npz"
    require(is_archive or len(names) == 1, f"{path} cannot hold {len(names)} outputs; name a .npz")
    with replacing(path) as partial, ExitStack() as files:
        folder = partial.parent
        folder.mkdir(parents=True, exist_ok=True)
        if is_archive:
            # An archive's members are written one after another, but outputs arrive side by side.
            stacks = [_Stack(files.enter_context(TemporaryFile(dir=folder))) for _ in names]
        else:
            stacks = [_Stack(files.enter_context(partial.open("wb")))]

        def append(tensors: list[NDArray[Any]]) -> None:
            for stack, tensor in zip(stacks, tensors, strict=True):
                stack.append(tensor)

        yield append
        if is_archive:
            with zipfile.ZipFile(partial, "w") as archive:
                for name, stack in zip(names, stacks, strict=True):
                    stack.file.seek(0)
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        shutil.copyfileobj(stack.file, member)
