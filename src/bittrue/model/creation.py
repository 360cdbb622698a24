"""`bittrue.quantize`. This is the only way that ONNX comes to be loaded for an integer model."""

import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import onnx
from threadpoolctl import threadpool_limits

from bittrue.arith import SoftmaxCircuit, Tile
from bittrue.arith.exponent import Method
from bittrue.cpu import ISAS, CpuExecutor, choose_isa, convolution_cycles
from bittrue.cpu.export import TARGETS
from bittrue.cpu.launcher import Launcher
from bittrue.errors import Error, require, require_choice
from bittrue.files import PathLike
from bittrue.graph import FloatSegment, Graph
from bittrue.images import Preprocess, as_preprocess, read_class_names
from bittrue.importer import nodes
from bittrue.importer.model import FloatModel
from bittrue.model.about import About, Metadata, Port
from bittrue.model.engine import Engine, Runner, run_segments
from bittrue.model.model import Model, require_class_names
from bittrue.model.samples import Samples
from bittrue.quantizer.crew import Crew
from bittrue.quantizer.options import Options
from bittrue.quantizer.pipeline import Workshop, quantize_graph

GPU_PRODUCTS_A_BYTE = 300  # int8 products in the time of one byte from memory


def quantize(
    model: PathLike | onnx.ModelProto,
    calibration: Any = None,
    *,
    preprocess: str | Preprocess | None = None,
    classes: PathLike | Sequence[str] | None = None,
    winograd: str = "auto",
    winograd_scales: str = "tap",
    winograd_calibration: str = "auto",
    weight_rounding: str = "feedback",
    scales: str = "auto",
    keep: Mapping[str, str] | None = None,
    softmax: Method | SoftmaxCircuit = "chords",
    accumulator_bits: int | None = None,
    target: str = "host",
    integer_only: bool = False,
    progress: Callable[[str, int, int | None], None] | None = None,
) -> Model:
    """Turn a float ONNX model into an integer one that is ready to run.

    Args:
        calibration: A folder of images or .npy files; an iterable of arrays with a batch axis,
            or of {input name: array}; or a reader with `get_next()`. A QDQ model needs none.
        preprocess: For images: a preset's name, or a `Preprocess`. It is stored in the model.
        classes: Class names, or a file of them.
        winograd: "auto", "off", or a tile for every eligible layer: "F2", "F4" or "F4i".
        winograd_scales: "tap", or "tensor" for one scale on each transformed tensor.
        winograd_calibration: "auto", or where to clip them: "max", "percentile" or "mse".
        weight_rounding: "feedback" or "nearest".
        scales: "auto", or "tensor" for one scale on each activation and each weight tensor.
        keep: "int16", "float" or "direct", by a pattern of ONNX node names.
        softmax: "chords", "linear" or "quadratic", or a whole `arith.SoftmaxCircuit`.
        accumulator_bits: Coarsen weights until every sum is proven to fit this width.
        target: What to optimize for: an ISA, an export target or "cuda". The model runs on any.
        integer_only: Refuse a model that needs a float operator.
        progress: Called with a stage's name, the steps done, and their total if it is known.
    """
    start = time.perf_counter()
    circuit = softmax if isinstance(softmax, SoftmaxCircuit) else SoftmaxCircuit.design(softmax)
    isas = ISAS | {name: each.isa for name, each in TARGETS.items()}
    require_choice("target", target, ("host", *isas, "cuda"))
    isa = choose_isa(None) if target == "host" else isas.get(target)  # none for the GPU
    target = isa.name if isa and target == "host" else target
    options = Options(
        winograd,
        winograd_scales,
        weight_rounding,
        scales,
        dict(keep or {}),
        circuit,
        winograd_calibration,
        accumulator_bits,
        bool(isa and isa.sums_quads),
        bool(isa and isa.pairs_products),
        isa.thin_share if isa else 0,
    )
    cycles = partial(convolution_cycles, isa) if isa else _gpu_cycles
    preprocess = None if preprocess is None else as_preprocess(preprocess)
    names = read_class_names(classes) if isinstance(classes, str | os.PathLike) else classes

    engine = Engine.choose()
    float_model = FloatModel(model, options.patterns("float"), engine.threads)
    source = float_model.graph
    options.require_matches(float_model.node_names)
    foreign = [
        name for node in source.nodes if isinstance(node, nodes.Foreign) for name in node.operators
    ]
    require(
        not (integer_only and foreign),
        f"integer_only is set, and these need float: {', '.join(foreign)}",
    )
    if names is not None:
        require_class_names(names, source.shapes[source.outputs[0].name])
    shapes = {port.name: source.shapes[port.name] for port in source.inputs}
    samples = None if calibration is None else Samples(calibration, preprocess, shapes)

    def report(stage: str, done: int) -> None:
        if progress is not None:
            progress(stage, done, samples.total if samples and stage == "calibrating" else None)

    pixels = None if preprocess is None else (preprocess.channel_mean, preprocess.channel_std)
    # BLAS's own threads spin against every other, and their number would change the sums' order.
    with threadpool_limits(1, "blas"), Crew(engine.threads) as crew:
        shop = Workshop(target, crew, cycles, partial(_load_for_trial, engine), report)
        graph, summary = quantize_graph(float_model, samples, pixels, options, shop)
    if summary.ruin and options.is_lossy:
        warnings.warn(f"with the options that were given, {summary.ruin}", RuntimeWarning, 2)
    elif summary.ruin:
        raise Error(
            f"{summary.ruin}. Check that the preprocessing is the model's own and that the "
            "samples are like its real inputs, or name sensitive nodes in keep"
        )
    metadata = {**source.description, "custom_metadata_map": source.metadata}
    has_batch = all(shape[0] == 1 for shape in shapes.values())
    about = About(
        inputs=[_port(port, has_batch) for port in source.inputs],
        outputs=[_port(port, has_batch) for port in source.outputs],
        metadata=msgspec.convert(metadata, Metadata, strict=False),
        preprocess=preprocess,
        classes=None if names is None else tuple(map(str, names)),
        softmax=circuit,
        summary=replace(summary, seconds=time.perf_counter() - start),
    )
    return Model(graph, about, engine)


def _load_for_trial(engine: Engine, graph: Graph) -> Runner:
    """The finished model's own kernels, so they compile once, but each call on one thread."""

    def load(part: Graph | FloatSegment) -> Runner:
        if isinstance(part, FloatSegment):
            return replace(engine, threads=1).load_segment(part)
        executor = CpuExecutor(part, choose_isa(engine.isa), engine.threads)
        return Launcher(part.inputs, executor.program, 1).run

    return run_segments(graph, load) if graph.float_segments else load(graph)


def _gpu_cycles(sizes: object, inputs: int, outputs: int, tile: Tile | None) -> float:
    """For each output pixel, in tensor-core products. Winograd's stages pass through memory."""
    if tile is None:
        return 9 * inputs * outputs
    passed_bytes = 2 * (inputs + 4 * outputs)
    return tile.taps * (inputs * outputs + GPU_PRODUCTS_A_BYTE * passed_bytes) / tile.span**2


def _port(port: nodes.Port, has_batch: bool) -> Port:
    """Any batch size works, so a fixed one is shown as free."""
    if not has_batch:
        return Port(port.name, list(port.shape), port.type)
    named = [size if isinstance(size, str) else "batch" for size in port.shape[:1]]
    return Port(port.name, [*named, *port.shape[1:]], port.type)
