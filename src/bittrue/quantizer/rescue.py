"""Finding the few tensors whose 8 bits cost a model most of its accuracy."""

from collections.abc import Callable, Sequence

from bittrue.quantizer.judge import Score

POOR_DECIBELS = 16  # below this, the search is worth its time, and 16 bits their cost
FAIR_DECIBELS = 17
WORTHWHILE = 0.08  # the share of the noise that one tensor must account for


def widen(candidates: Sequence[str], measure: Callable[[frozenset[str]], Score]) -> frozenset[str]:
    """The tensors to keep in 16 bits: the most harmful first, until the result is fair."""
    wide, everything = frozenset[str](), frozenset(candidates)
    if (score := measure(wide)).worst >= POOR_DECIBELS:
        return wide
    floor = measure(everything).noise

    def culprits(suspects: Sequence[str]) -> list[tuple[float, str]]:
        """With all others wide, a tensor's harm shows even where a second one hides it."""
        harm = measure(everything.difference(suspects)).noise - floor
        if not suspects or harm < min(score.noise, 1) * WORTHWHILE:
            return []
        half = len(suspects) // 2
        return (
            culprits(suspects[:half]) + culprits(suspects[half:]) if half else [(harm, suspects[0])]
        )

    # One tensor's harm can dwarf the next one's, so each round judges by the noise that is left.
    while found := culprits([name for name in candidates if name not in wide]):
        for _, name in sorted(found, reverse=True):
            wide |= {name}
            if (score := measure(wide)).worst >= FAIR_DECIBELS:
                return wide
    return wide
