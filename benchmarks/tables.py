"""The comparisons as tables."""

import statistics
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


def speedup_table(
    comparisons: Mapping[str, Comparison],
    threads: Sequence[int],
    peers: tuple[str, ...],
    title: str,
) -> Table:
    """Our speed over the fastest of these peers', and where Winograd is in use."""
    ratios = [[each.speedup_over(peers, n) for n in threads] for each in comparisons.values()]
    ratios.append([statistics.geometric_mean(column) for column in zip(*ratios, strict=True)])
    names = [
        *((model, _winograd(each)) for model, each in comparisons.items()),
        ("Geometric mean", ""),
    ]
    rows = [(*name, *(f"{r:.2f}x" for r in row)) for name, row in zip(names, ratios, strict=True)]
    return table(["", "Eligible layers", *(f"{n}T" for n in threads)], rows, title, names=2)


def _winograd(comparison: Comparison) -> str:
    counts = sorted(comparison.algorithms.items())
    return ", ".join(f"{count} {algorithm}" for algorithm, count in counts) or "none"
