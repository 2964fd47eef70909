"""Shopping models as a user would write them."""

import numpy as np

import revealed
from revealed import Parameter


class Sticky(revealed.ShoppingModel):
    parameters = (Parameter("stickiness", 1.0),)

    def preferences(self, state, stickiness):
        return state.rationality * state.rewards + stickiness * state.is_current


class Curious(revealed.ShoppingModel):
    """Has a shared parameter, listed first, and never takes the same page twice in a row."""

    parameters = (Parameter("power", 1.0, low=0, shared=True), Parameter("novelty", 0.5))

    def preferences(self, state, power, novelty):
        wanted = state.rationality * state.weights**power * (state.max_views - 1 - state.counts)
        return np.where(state.is_current, -np.inf, wanted + novelty * (state.counts == 0))


class Relative(revealed.ShoppingModel):
    """Each page's preference depends on the other pages' weights."""

    def preferences(self, state):
        return state.rationality * state.rewards / state.weights.mean(axis=1, keepdims=True) / 3
