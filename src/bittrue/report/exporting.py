"""Writing a model as an object file and a C header."""

from dataclasses import dataclass
from pathlib import Path

from bittrue.cpu.export import export_graph
from bittrue.files import PathLike, replacing, writing
from bittrue.model import Model
from bittrue.report.speed import sample_shapes


@dataclass(frozen=True)
class Exported:
    """RAM is the workspace, the inputs and the outputs. The stack comes on top."""

    target: str
    object: str
    header: str
    flash_bytes: int
    workspace_bytes: int
    ram_bytes: int


def export_paths(folder: PathLike, name: str) -> tuple[Path, Path]:
    return Path(folder) / f"{name}.o", Path(folder) / f"{name}.h"


def export(
    model: Model,
    target: str,
    folder: PathLike,
    name: str = "model",
    size: int | tuple[int, int] | None = None,
) -> Exported:
    """Write `NAME.o` and `NAME.h`, whose function is `NAME_run`.

    Args:
        size: The height and width, where the model leaves them free.
    """
    made = export_graph(model.graph, sample_shapes(model, size), target, name)
    code, header = export_paths(folder, name)
    with writing(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
    with replacing(code) as new_code, replacing(header) as new_header:
        new_code.write_bytes(made.code)
        new_header.write_text(made.header, "ascii")
    ram = made.workspace_bytes + made.port_bytes
    return Exported(target, str(code), str(header), made.flash_bytes, made.workspace_bytes, ram)
