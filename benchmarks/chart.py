"""Draw our speed over the fastest peer's as SVG: `python -m benchmarks.chart RESULTS CHART`."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import jinja2

_TEMPLATE = """\
{% set left, width, bar, top = 150, 480, 16, 56 %}
{% set pitch = bar * threads | length + 12 %}
{% set bottom = top + pitch * rows | length %}
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 690 {{ bottom + 28 }}" width="690" role="img"
 font-family="sans-serif" font-size="13" fill="#222">
<title>{{ title }}</title>
<rect width="100%" height="100%" fill="white"/>
<text x="{{ left }}" y="20" font-weight="bold">{{ title }}</text>
{% for count in threads %}
{% set x = left + 110 * loop.index0 %}
<rect x="{{ x }}" y="30" width="12" height="12" fill="{{ loop.cycle(*colors) }}"/>
<text x="{{ x + 17 }}" y="41">{{ count }} thread{{ "s" if count != "1" }}</text>
{% endfor %}
{% for tick in range(limit + 1) %}
{% set x = (left + width * tick / limit) | round(1) %}
<path d="M{{ x }} {{ top - 6 }}V{{ bottom }}" stroke="{{ '#222' if tick == 1 else '#ddd' }}"/>
<text x="{{ x }}" y="{{ bottom + 18 }}" text-anchor="middle">{{ tick }}x</text>
{% endfor %}
{% for name, ratios in rows.items() %}
{% set y = top + pitch * loop.index0 %}
<text x="{{ left - 8 }}" y="{{ y + pitch // 2 - 2 }}" text-anchor="end">{{ name }}</text>
{% for count in threads %}
{% set length, y = (width * ratios[count] / limit) | round(1), y + bar * loop.index0 %}
<rect x="{{ left }}" y="{{ y }}" width="{{ length }}" height="{{ bar - 2 }}"
 fill="{{ loop.cycle(*colors) }}"/>
<text x="{{ left + length + 5 }}" y="{{ y + 12 }}">{{ "%.2f" | format(ratios[count]) }}x</text>
{% endfor %}
{% endfor %}
</svg>
"""


def draw(results: dict[str, Any]) -> str:
    rows = {name: model["speedups"] for name, model in results["models"].items()}
    rows["Geometric mean"] = means = results["geometric_mean_speedups"]
    isa = next(iter(results["models"].values()))["isa"]
    batch = results["settings"].get("batch", 1)
    template: jinja2.Template = jinja2.Template(_TEMPLATE, autoescape=True, trim_blocks=True)
    return template.render(
        title=f"Speed over the fastest peer: {isa}, batch {batch}",
        rows=rows,
        threads=list(means),
        limit=math.ceil(max(ratio for ratios in rows.values() for ratio in ratios.values())),
        colors=("#1f6fb2", "#e08a1e", "#3a9a5c", "#8a5cb8"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="results.json, from python -m benchmarks")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text())
    if not results.get("geometric_mean_speedups"):
        parser.error(f"{arguments.results} holds no times of the suite")
    arguments.chart.write_text(draw(results) + "\n")


if __name__ == "__main__":
    main()
