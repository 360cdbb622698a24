import math

import pytest

from bittrue.quantizer.judge import Score
from bittrue.quantizer.rescue import widen

NAMES = [f"t{n}" for n in range(128)]


def search(harms, ceiling=math.inf, share=0.01):
    """Harms add up, as far as the ceiling."""
    tried = set()

    def start(wide):
        tried.add(wide)
        noise = 0.001 + sum(harms.get(name, 5e-5) for name in NAMES if name not in wide)
        return lambda: Score({"y": -10 * math.log10(min(noise, ceiling))}, None)

    return widen(dict.fromkeys(NAMES, share), start), len(tried)


def test_the_most_harmful_are_widened_until_the_result_is_fair():
    wide, trials = search({"t5": 0.006, "t70": 0.03, "t127": 0.02})
    assert wide == {"t70", "t127"}
    assert trials <= 2 + 2 * (math.log2(len(NAMES)) + 2)


@pytest.mark.parametrize("hidden", ["t1", "t64", "t127"])
def test_a_ruinous_tensor_hides_no_other(hidden):
    assert search({"t0": 5, hidden: 5}, ceiling=1)[0] == {"t0", hidden}


def test_noise_that_is_spread_evenly_widens_nothing():
    assert search(dict.fromkeys(NAMES, 4e-4))[0] == set()


@pytest.mark.parametrize(("share", "expected"), [(0.04, {"t3", "t9"}), (0.06, {"t3"})])
def test_only_a_poor_model_widens_a_costly_tensor(share, expected):
    assert search({"t3": 0.03, "t9": 0.015}, share=share)[0] == expected
