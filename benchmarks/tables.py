"""The comparisons as tables."""

from collections.abc import Mapping, Sequence

from rich.table import Table

from benchmarks.compare import Comparison, Score
from bittrue.report.tables import percent, table


def model_table(model: str, comparison: Comparison) -> Table:
    """Every engine on one model."""
    threads = list(comparison.speedups)
    headers = [
        "",
        *(f"ms, {count}T" for count in threads),
        *("Top-1", "Agree", "dB", "Quant. s", "MB"),
    ]
    rows = [(name, *_figures(score, threads)) for name, score in comparison.scores.items()]
    rows += [(name, "failed") for name in comparison.missing]
    return table(headers, rows, f"{model} on {comparison.isa}")


def _figures(score: Score, threads: Sequence[int]) -> list[str]:
    figures = [f"{score.median_ms[count]:.2f}" if score.median_ms else "" for count in threads]
    figures.append(percent(score.top1))
    if score.cost:
        figures += [percent(score.agreement), f"{score.sqnr:.1f}"]
        figures += [f"{score.cost.seconds:.1f}", f"{score.cost.peak_bytes / 1e6:.0f}"]
    return figures


def speedup_table(comparisons: Mapping[str, Comparison], means: Mapping[int, float]) -> Table:
    """Our speed over the fastest peer's, and where Winograd is in use."""
    rows = [
        (model, _winograd(comparison), *(f"{ratio:.2f}x" for ratio in comparison.speedups.values()))
        for model, comparison in comparisons.items()
    ]
    rows.append(("Geometric mean", "", *(f"{ratio:.2f}x" for ratio in means.values())))
    headers = ["", "Eligible layers", *(f"{count}T" for count in means)]
    return table(headers, rows, "Speed over the fastest peer", names=2)


def _winograd(comparison: Comparison) -> str:
    counts = sorted(comparison.algorithms.items())
    return ", ".join(f"{count} {algorithm}" for algorithm, count in counts) or "none"
