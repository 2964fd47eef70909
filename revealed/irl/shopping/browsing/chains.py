"""Intents as first-order Markov chains, by EM (Baum and Welch). They are where the full search starts."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array

from revealed.core.arrays import FloatArray
from revealed.core.simd import LANES
from revealed.envs.intents import START, Switching
from revealed.irl.intents import SwitchingTerms
from revealed.logs.sequences import Sequences

TRIAL_STEPS, FINAL_STEPS = 40, 100
"""Of EM: from each of ``LANES`` random starts at once, and then from the best."""
TRIAL_SWITCH = 0.02
"""The chance of switching at every page, while the starts are tried."""
PRIOR_CLICKS = 3.0
"""Each intent is imagined to have made so many more moves from each page, as everybody makes them."""


def fit_chains(
    sample: Sequences, pages: int, count: int, rng: np.random.Generator
) -> tuple[FloatArray, Switching]:
    """Return the chances [intent, source, action] of ``count`` intents, commonest first, and how they switch.

    The last source is the start, and the last action is leaving.
    """
    size = pages + 1
    terms = SwitchingTerms(pages, count)
    offsets = sample.offsets + np.arange(len(sample.offsets))
    actions = np.insert(sample["choice"].astype(np.int64), sample.offsets[1:], pages)
    places, copies = np.roll(actions, 1), sample["copies"][sample.offsets[:-1], None].astype(np.float32)
    cells, weights = places * size + actions, copies.repeat(np.diff(offsets))
    summing = csc_array(
        (np.ones(len(cells), np.float32), cells, np.arange(len(cells) + 1)), (size**2, len(cells))
    )
    pooled = (summing @ weights).reshape(size, size, 1) + 1 / size
    pooled /= pooled.sum(axis=1, keepdims=True)
    places[offsets[:-1]] = START

    def step(chances: Any, switching: Switching) -> tuple[Any, Any, FloatArray]:
        """``chances`` [intent, source, action, start] sum to each intent's share in the last source."""
        filtered = switching.filter(chances.reshape(count, size**2, -1).take(cells, axis=1), places, offsets)
        posteriors, switches = filtered.smooth(copies)
        counts = (
            np.array([summing @ each for each in posteriors]).reshape(chances.shape) + PRIOR_CLICKS * pooled
        )
        totals = counts.sum(axis=2, keepdims=True)
        totals[:, START] = totals[:, START].sum(axis=0)
        return (counts / totals).astype(chances.dtype), filtered.likelihoods, terms.totals(places, switches)

    # The intents' shares are in the chances of the first click, so that each start has its own.
    usual = (1 - TRIAL_SWITCH) * np.eye(count) + TRIAL_SWITCH / count
    switching = Switching.of(1 / count, np.tile(usual, (pages, 1, 1)))
    chances = pooled * rng.lognormal(0, 0.7, (count, size, size, LANES))
    chances = (chances / chances.sum(axis=2, keepdims=True)).astype(np.float32)
    chances[:, START] *= rng.dirichlet(np.ones(count), LANES).T[:, None]
    for _ in range(TRIAL_STEPS):
        chances, likelihoods, _ = step(chances, switching)
    chances = chances[..., [np.argmax(weights @ np.log(likelihoods).astype(float))]].astype(float)
    for _ in range(FINAL_STEPS):
        chances, _, totals = step(chances, switching)
        after = totals[:START] + PRIOR_CLICKS * usual
        switching = Switching.of(1 / count, after / after.sum(axis=2, keepdims=True))
    shares = chances[:, START].sum(axis=(1, 2))
    order, chances = np.argsort(-totals.sum(axis=(0, 1))), chances[..., 0] / chances.sum(axis=2)
    return chances[order], Switching.of(shares[order], switching.chances[:START, order][..., order])
