"""Finding the few tensors whose 8 bits cost a model most of its accuracy."""

from collections.abc import Callable, Sequence

from bittrue.quantizer.judge import Score

POOR_DECIBELS = 15  # below this, the search is worth its time
WORTHWHILE = 0.25  # the share of the noise that one tensor must account for
MOST_TENSORS = 8


def widen(candidates: Sequence[str], measure: Callable[[frozenset[str]], Score]) -> frozenset[str]:
    """The tensors to keep in 16 bits. Each is found by halving the candidates."""
    wide: frozenset[str] = frozenset()
    while len(wide) < MOST_TENSORS and (score := measure(wide)).worst < POOR_DECIBELS:
        suspects = [name for name in candidates if name not in wide]
        everything = wide.union(suspects)
        floor = measure(everything).noise
        if floor > score.noise * (1 - WORTHWHILE):
            break
        # With all others wide, a tensor's harm shows even where a second one hides it.
        while len(suspects) > 1:
            halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            harm = [measure(everything.difference(half)).noise - floor for half in halves]
            suspects = halves[harm[1] > harm[0]]
            if max(harm) < score.noise * WORTHWHILE:
                return wide
        wide = wide.union(suspects)
    return wide
