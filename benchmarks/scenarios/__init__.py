"""What users meet around the suite's latency: `python -m benchmarks.scenarios`.

Each scenario yields rows of figures. New processes import it to measure, so it imports no engine.
"""

Row = dict[str, str | int | float]
