"""Results as tables for people to read."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from bittrue.model import Prediction, Summary
from bittrue.report.evaluation import Evaluation
from bittrue.report.exporting import Exported
from bittrue.report.floors import LayerTimes
from bittrue.report.simulation import Simulation
from bittrue.report.speed import Benchmark
from bittrue.report.terminal import counted, printable
from bittrue.report.trace_folder import Manifest

Row = Sequence[str]


def table(headers: Row, rows: Iterable[Row], title: str | None = None, names: int = 1) -> Table:
    """A table of `names` columns of text, then columns of figures."""
    result = Table(
        *(
            Column(Text(header), justify="left" if index < names else "right", overflow="fold")
            for index, header in enumerate(headers)
        ),
        title=title and Text(printable(title), style="bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_header=any(headers),
        show_edge=False,
        pad_edge=False,
    )
    for row in rows:
        result.add_row(*(Text(printable(cell)) for cell in row))
    return result


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def summary_table(summary: Summary) -> Table:
    """What `quantize` chose, and what that cost."""
    judged = f"{summary.held_out} others" if summary.held_out else "the same, which flatters"
    weights = f"{summary.weight_bytes / 1e6:.1f} MB"
    if summary.weight_bytes != summary.direct_weight_bytes:
        weights += f" ({summary.direct_weight_bytes / 1e6:.1f} MB without Winograd)"
    algorithms = Counter(summary.algorithms.values()).most_common()
    rows = [
        ("Target", summary.target),
        (
            "Samples",
            f"fitted on {summary.samples}, judged on {judged if summary.samples else 'noise'}",
        ),
        *_fidelity_rows(summary.agreement, summary.sqnr),
        *(
            (
                f"Cost of {summary.accumulator_bits} bits",
                f"{name}: {wide - summary.sqnr[name]:.1f} dB",
            )
            for name, wide in (summary.unlimited_sqnr or {}).items()
        ),
        ("3x3 layers", ", ".join(f"{count} {name}" for name, count in algorithms)),
        ("Weights", weights),
        ("16-bit tensors", ", ".join(summary.wide_tensors)),
        ("Float operators", ", ".join(summary.float_operators) or "none: integer-only"),
        ("Time", f"{summary.seconds:.1f} s"),
    ]
    return table(("", ""), (row for row in rows if row[1]), names=2)


def evaluation_table(result: Evaluation) -> Table:
    """Accuracy, with the float model's beside it."""
    rows = [("Images", str(result.images))]
    if 0 < result.labelled < result.images:
        rows.append(("Without a label", f"{result.images - result.labelled}, left out of top-1"))
    if result.skipped:
        rows.append(("Unreadable", f"{len(result.skipped)}, skipped"))
    for name, ours, theirs in (
        ("Top-1", result.top1, result.float_top1),
        ("Top-5", result.top5, result.float_top5),
    ):
        if ours is not None:
            beside = "" if theirs is None else f" (float: {percent(theirs)})"
            rows.append((name, percent(ours) + beside))
    rows += _fidelity_rows(result.agreement, result.sqnr)
    rows += [(f"Same {name} as float", percent(share)) for name, share in result.equal.items()]
    if simulation := result.simulation:
        shares = {
            "Top-1 of the wide model": simulation.wide_top1,
            "Top-5 of the wide model": simulation.wide_top5,
            "Same top-1 as wide": simulation.wide_agreement,
        }
        rows += [(name, percent(share)) for name, share in shares.items() if share is not None]
        rows += _circuit_rows(simulation)
    return table(("", ""), rows, names=2)


def _circuit_rows(circuit: Simulation | Manifest) -> list[tuple[str, str]]:
    rows = [("Rounding", circuit.rounding)]
    if circuit.accumulator_bits is not None:
        rows.append(("Accumulator", f"{circuit.accumulator_bits} bits, {circuit.overflow}"))
        rows.append(("First overflow", circuit.first_overflow or "none"))
    return rows


def overflow_table(simulation: Simulation) -> Table:
    """The layers that overflowed."""
    rows = [
        (name, f"{n.overflows:,}", f"{n.accumulations:,}", percent(n.overflows / n.accumulations))
        for name, n in simulation.layers.items()
        if n.overflows
    ]
    return table(("Layer", "Overflows", "Sums", "Share"), rows, "Overflows by layer")


def trace_table(manifest: Manifest) -> Group:
    """Each layer's counts, and what a simulated circuit did to the first class."""
    columns = {"At low": "saturated_low", "At high": "saturated_high"}
    if manifest.accumulator_bits is not None:
        columns["Overflows"] = "overflows"
    simulated = manifest.accumulator_bits is not None or manifest.rounding != "half_even"
    if simulated:
        columns["Changed"] = "changed_outputs"
    rows = [
        (layer.folder, layer.name, *(f"{getattr(layer, field):,}" for field in columns.values()))
        for layer in manifest.layers + manifest.classify
    ]
    facts = _circuit_rows(manifest)
    classes = {"Top-1": manifest.top1, "Wide top-1": manifest.wide_top1 if simulated else None}
    facts += [(name, ", ".join(map(str, each))) for name, each in classes.items() if each]
    if manifest.float_segments:
        facts.append(("Float, not traced", ", ".join(manifest.float_segments)))
    layers = table(("Folder", "Layer", *columns), rows, names=2)
    return Group(layers, Text(), table(("", ""), facts, names=2))


def _fidelity_rows(agreement: float | None, sqnr: dict[str, float]) -> list[tuple[str, str]]:
    rows = [] if agreement is None else [("Same top-1 as float", percent(agreement))]
    return rows + [(f"SQNR of {name}", f"{decibels:.1f} dB") for name, decibels in sqnr.items()]


def export_table(result: Exported) -> Table:
    rows = [
        ("Object file", result.object),
        ("Header", result.header),
        ("Flash", f"{result.flash_bytes:,} bytes"),
        ("RAM, beside the stack", f"{result.ram_bytes:,} bytes"),
        ("Of that, the workspace", f"{result.workspace_bytes:,} bytes"),
    ]
    return table(["", ""], rows, f"Exported for {result.target}", names=2)


def benchmark_table(result: Benchmark) -> Table:
    """Times, with the float model's below ours."""
    timings = {f"bittrue {result.isa or result.backend}": result.time}
    if result.float_time:
        timings["ONNX Runtime float"] = result.float_time
    rows = [
        (
            name,
            *(f"{ms:.3f}" for ms in (timing.median_ms, timing.fastest_ms, timing.p90_ms)),
            f"{result.batch * 1e3 / timing.median_ms:,.1f}",
        )
        for name, timing in timings.items()
    ]
    title = f"Batch {result.batch}, {counted(result.threads, 'thread')}"
    if result.speedup:
        title += f": {result.speedup:.2f}x the speed of float"
    return table(("", "Median ms", "Fastest ms", "90% ms", "Samples/s"), rows, title)


def layer_table(layers: LayerTimes) -> Group:
    """Each layer's microseconds beside its floors, and the rates that those come from."""
    names = [(row.name, row.algorithm, "x".join(map(str, row.shape[1:]))) for row in layers.rows]
    times = [(row.ms, row.compute_floor_ms, row.memory_floor_ms, row.gap_ms) for row in layers.rows]
    names.append(("Total", "", ""))
    totals = tuple(map(sum, zip(*times, strict=True)))
    rows = [
        (*name, *(f"{ms * 1e3:,.1f}" for ms in figures))
        for name, figures in zip(names, [*times, totals], strict=True)
    ]
    headers = ("Layer", "Algorithm", "Output", "Time", "Compute", "Memory", "Gap")
    rates = layers.rates
    return Group(
        table(headers, rows, "Microseconds for one sample, and their floors", names=3),
        Text(
            f"Measured: {rates.products / 1e9:,.0f} GMAC/s; weights at "
            f"{rates.weight_bytes / 1e9:,.0f} GB/s, activations at "
            f"{rates.activation_bytes / 1e9:,.0f} GB/s"
        ),
    )


def prediction_table(name: str, predictions: Sequence[Prediction]) -> Group:
    """One sample's likeliest classes."""
    grid = Table.grid(
        Column(justify="right", min_width=8),
        Column(width=10),
        Column(overflow="fold"),
        padding=(0, 1),
    )
    for prediction in predictions:
        grid.add_row(
            percent(prediction.probability),
            ProgressBar(1, prediction.probability, width=10, complete_style="cyan"),
            Text(printable(prediction.label)),
        )
    return Group(Text(printable(name), style="bold", overflow="fold"), grid)
