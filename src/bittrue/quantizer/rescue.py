"""Finding the few tensors whose 8 bits cost a model most of its accuracy."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from bittrue.quantizer.judge import Verdict

POOR_DECIBELS = 16  # below this, the search is worth its time, and 16 bits their cost
FAIR_DECIBELS = 17
COSTLY = 0.05  # of the model's products; only a poor model is worth doubling so many
WORTHWHILE = 0.08  # the share of the noise that one tensor must account for
ADDITIVE_NOISE = 0.1  # beyond it, one part can be as harmful as the whole


def widen(
    candidates: Mapping[str, float], start: Callable[[frozenset[str]], Verdict]
) -> frozenset[str]:
    """The tensors to keep in 16 bits: the most harmful first, until the result is fair.

    Each candidate comes with the share of the model's products that read it.
    `start` begins a trial with some tensors wide, unless it has begun that one before.
    """
    wide, everything = frozenset[str](), frozenset(candidates)
    if (score := start(wide)()).worst >= POOR_DECIBELS:
        return wide
    floor = start(everything)().noise

    def harm_of(suspects: Sequence[str]) -> float:
        """With all others wide, a tensor's harm shows even where a second one hides it."""
        return start(everything.difference(suspects))().noise - floor

    def culprits(suspects: Sequence[str]) -> Iterator[str]:
        """Halve the most harmful group until it is one tensor. Each trial is a whole model."""
        groups = [(harm_of(suspects), suspects)] if suspects else []
        while groups and max(groups)[0] >= (least := min(score.noise, 1) * WORTHWHILE):
            harm, group = groups.pop(groups.index(max(groups)))
            first, second = _halves(group)
            start(everything.difference(first))
            # Beside that trial runs one that is sure to be needed, or else likely.
            if second and harm >= ADDITIVE_NOISE:
                start(everything.difference(second))
            elif groups and max(groups)[0] >= least:
                start(everything.difference(_halves(max(groups)[1])[0]))
            if not second:
                if (measured := harm_of(group)) < harm:  # it was only inferred
                    groups.append((measured, group))
                else:
                    yield group[0]
                continue
            part = harm_of(first)
            adds_up = part <= harm < ADDITIVE_NOISE
            groups += [(part, first), (harm - part if adds_up else harm_of(second), second)]

    before = None
    while wide != before:  # harms only roughly add, so a second round may find more
        before = wide
        for name in culprits([name for name in candidates if name not in wide]):
            if score.worst >= POOR_DECIBELS and candidates[name] > COSTLY:
                return wide
            wide |= {name}
            if (score := start(wide)()).worst >= FAIR_DECIBELS:
                return wide
    return wide


def _halves(group: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """A lone tensor is its own first half."""
    middle = max(len(group) // 2, 1)
    return group[:middle], group[middle:]
