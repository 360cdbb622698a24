"""Finding the few tensors whose 8 bits cost a model most of its accuracy."""

from collections.abc import Callable, Iterator, Sequence

from bittrue.quantizer.judge import Score

POOR_DECIBELS = 16  # below this, the search is worth its time, and 16 bits their cost
FAIR_DECIBELS = 17
WORTHWHILE = 0.08  # the share of the noise that one tensor must account for
ADDITIVE_NOISE = 0.1  # beyond it, one part can be as harmful as the whole


def widen(candidates: Sequence[str], measure: Callable[[frozenset[str]], Score]) -> frozenset[str]:
    """The tensors to keep in 16 bits: the most harmful first, until the result is fair."""
    wide, everything = frozenset[str](), frozenset(candidates)
    if (score := measure(wide)).worst >= POOR_DECIBELS:
        return wide
    floor = measure(everything).noise

    def harm_of(suspects: Sequence[str]) -> float:
        """With all others wide, a tensor's harm shows even where a second one hides it."""
        return measure(everything.difference(suspects)).noise - floor

    def culprits(suspects: Sequence[str]) -> Iterator[str]:
        """Halve the most harmful group until it is one tensor. Each trial is a whole model."""
        groups = [(harm_of(suspects), suspects)] if suspects else []
        while groups and max(groups)[0] >= min(score.noise, 1) * WORTHWHILE:
            harm, group = groups.pop(groups.index(max(groups)))
            if len(group) == 1:
                if (measured := harm_of(group)) < harm:  # it was only inferred
                    groups.append((measured, group))
                else:
                    yield group[0]
                continue
            first, second = group[: len(group) // 2], group[len(group) // 2 :]
            part = harm_of(first)
            adds_up = part <= harm < ADDITIVE_NOISE
            groups += [(part, first), (harm - part if adds_up else harm_of(second), second)]

    before = None
    while wide != before:  # harms only roughly add, so a second round may find more
        before = wide
        for name in culprits([name for name in candidates if name not in wide]):
            wide |= {name}
            if (score := measure(wide)).worst >= FAIR_DECIBELS:
                return wide
    return wide
