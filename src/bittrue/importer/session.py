"""Float execution in ONNX Runtime."""

import ctypes
import os
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from bittrue.errors import Error, require
from bittrue.files import PathLike

Arrays = dict[str, NDArray[Any]]

FATAL_ONLY = 4  # a lesser fault reaches the user as an Error, and needs no log line too
# This can fuse away an inner tensor that one of our submodels gives as an output.
LOSE_OUTPUTS = ["ConvAddActivationFusion"]
FLOAT_TYPES = {
    "tensor(float16)": "float16",
    "tensor(float)": "float32",
    "tensor(double)": "float64",
}

_sessions = weakref.WeakSet[onnxruntime.InferenceSession]()


def _keep_sessions_forever() -> None:
    """Freeing one, even at exit, would wait for threads that a forked child does not have."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_sessions_forever)


def float_session(
    model: bytes | PathLike, threads: int | None = None, *, spin: bool = True, fuse_qdq: bool = True
) -> onnxruntime.InferenceSession:
    """A CPU session. Without `spin`, its idle threads leave the cores to other code at once.

    Without `fuse_qdq`, a model that is already quantized runs as written, in float.
    """
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = threads or 0
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spin)))
    options.add_session_config_entry("session.disable_quant_qdq", str(int(not fuse_qdq)))
    label = "the float model"
    # Which external data ONNX Runtime refuses depends on its version.
    if not isinstance(model, bytes) or b"location" in model:
        from bittrue.importer.protobuf import external_files_of  # running needs no onnx

        external_files_of(model)
    if not isinstance(model, bytes):
        model = label = os.fspath(model)
    try:
        session = onnxruntime.InferenceSession(
            model,
            options,
            providers=["CPUExecutionProvider"],
            enable_fallback=False,
            disabled_optimizers=LOSE_OUTPUTS if isinstance(model, bytes) else [],
        )
    except Exception as error:  # its exceptions share no other base
        raise Error(f"ONNX Runtime cannot load {label}: {error}") from error
    _sessions.add(session)
    return session


def run_session(session: onnxruntime.InferenceSession, feeds: Mapping[str, NDArray[Any]]) -> Arrays:
    """Every output, by name."""
    try:
        results = session.run(None, feeds)
    except Exception as error:
        raise Error(f"ONNX Runtime cannot run the float model: {error}") from error
    return dict(zip((port.name for port in session.get_outputs()), results, strict=True))


class FloatReference:
    """An ONNX file, run on float32 batches of any size whatever type and batch it declares."""

    def __init__(self, path: PathLike, threads: int | None = None) -> None:
        self.session = float_session(path, threads)
        inputs = self.session.get_inputs()
        self._types = {port.name: FLOAT_TYPES.get(port.type) for port in inputs}
        batches = (port.shape[0] for port in inputs if port.shape)
        self._batch = next((size for size in batches if isinstance(size, int) and size > 0), None)

    def run(self, feeds: Mapping[str, NDArray[Any]]) -> Arrays:
        require(
            feeds.keys() == self._types.keys(),
            f"the float model takes the inputs {list(self._types)}, not {list(feeds)}",
        )
        counts = {len(array) for array in feeds.values()}
        require(len(counts) == 1 and 0 not in counts, "the inputs need one batch size, above 0")
        count = counts.pop()
        batch = self._batch or count
        chunks = [
            self._run_chunk(feeds, range(start, min(start + batch, count)), batch)
            for start in range(0, count, batch)
        ]
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def _run_chunk(
        self, feeds: Mapping[str, NDArray[Any]], rows: Sequence[int], batch: int
    ) -> Arrays:
        filled = np.resize(rows, batch)  # a short last chunk repeats its samples
        chunk = {name: np.asarray(feeds[name][filled], kind) for name, kind in self._types.items()}
        kept = slice(len(rows) if len(rows) < batch else None)
        return {
            name: np.array(array, np.float32 if array.dtype.kind == "f" else None, ndmin=1)[kept]
            for name, array in run_session(self.session, chunk).items()
        }
