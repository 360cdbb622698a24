import numpy as np

from bittrue.quantizer.feedback import round_nearest, round_with_feedback


def test_feedback_cuts_the_error_on_unseen_correlated_inputs():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(6, 80))
    seen, unseen = rng.normal(size=(2, 4000, 6)) @ mixing + 0.2 * rng.normal(size=(2, 4000, 80))
    steps = rng.normal(0, 30, (1, 50, 80)).astype(np.float32)
    codes = round_with_feedback(steps, (seen.T @ seen)[None], np.ones((1, 80)), len(seen))
    feedback, nearest = (np.var(unseen @ (c - steps)[0].T) for c in (codes, round_nearest(steps)))
    assert feedback < nearest / 5


def test_independent_unseen_or_overflowing_inputs_round_to_nearest():
    steps = np.random.default_rng(0).normal(0, 60, (3, 5, 40)).astype(np.float32)
    moments = np.stack([np.eye(40), np.zeros((40, 40)), np.full((40, 40), np.inf)])
    codes = round_with_feedback(steps, moments, np.ones((3, 40)), 100)
    np.testing.assert_array_equal(codes, np.rint(steps).clip(-127, 127))
