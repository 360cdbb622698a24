"""`bittrue.load`."""

from pathlib import Path

import msgspec

from bittrue.errors import Error
from bittrue.files import PathLike
from bittrue.forking import delaying_forks
from bittrue.graph import Graph, storage
from bittrue.model.about import About
from bittrue.model.engine import Engine
from bittrue.model.model import Model
from bittrue.model.prepared import Fields, Prepared, find_prepared, may_prepare, prepare
from bittrue.model.twin import Twin


@delaying_forks()
def load(
    path: PathLike, backend: str = "cpu", isa: str | None = None, threads: int | None = None
) -> Model:
    """Open a saved model.

    Args:
        backend: "cpu", "cuda" for an NVIDIA GPU, or "reference" for NumPy. All give the same bytes.
        isa: The instruction set; by default the best that this CPU has.
        threads: By default, the CPUs that this process may use.
    """
    engine = Engine.choose(backend, isa, threads)
    try:
        found = find_prepared(Path(path), engine) if may_prepare(engine) else None
        source, fields = found or _read(Path(path), engine)
        about = msgspec.convert(fields, About)
    except (msgspec.ValidationError, Error) as error:
        raise Error(f"cannot load {path}: {error}") from None
    return Model(source, about, engine)


def _read(path: Path, engine: Engine) -> tuple[Graph | Prepared, Fields]:
    content = storage.read(path)
    graph, fields = storage.decode(content)
    twin = Twin.store(content, path) if may_prepare(engine, graph) else None
    del content  # before the packed weights take as much again
    return graph if twin is None else prepare(graph, fields, twin, engine), fields
