"""Soft-optimal planning on the shop floor, by value iteration on a grid (docs/control.md, "The shop floor").

The noise is normal and independent along each axis, so an expectation over the next position is two small matrix
products. It can be taken from any position, on the grid or off it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from revealed.agents.control.playing import Policy
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import pieces
from revealed.envs.control.shop_floor import ShopFloor

POINTS = 51
TOLERANCE = 1e-4
"""On the spread of one backup's changes over the grid. A change that is the same everywhere moves no choice."""
_PLANS_AT_ONCE, _STATES_AT_ONCE = 4, 64
"""So many fit in the processor's cache."""


@dataclass(frozen=True)
class ExactPlanner:
    """Weights are indexed [plan, term], and tables over the grid [plan, x, y]."""

    shop: ShopFloor
    discount: float

    def __call__(self, weights: FloatArray) -> Policy:
        """Return the policy of people with these ``weights``."""
        worth = np.concatenate([self.solve(weights[some]) for some in pieces(len(weights), _PLANS_AT_ONCE)])
        return lambda states, plans: softmax(self.action_values(worth, weights, states, plans), axis=1)

    def solve(self, weights: FloatArray) -> FloatArray:
        """Return the worth of arriving at each point: its displays' reward, and the discounted value from there."""
        grid = np.stack(np.meshgrid(self._axis, self._axis, indexing="ij"), axis=2)
        reward = np.moveaxis(self.shop.closeness(grid) @ weights[:, :-1].T, 2, 0)
        across, along = (self._chances(self._axis + moves[:, None])[:, None] for moves in self.shop.moves.T)
        worth, walking = reward, np.multiply.outer(self._walks, weights[:, -1])[..., None, None]
        while True:
            q = across @ worth @ along.mT + walking
            top = q.max(axis=0)
            earlier, worth = worth, reward + self.discount * (top + np.log(np.exp(q - top).sum(axis=0)))
            if np.ptp(worth - earlier, axis=(1, 2)).max() < TOLERANCE:
                return np.asarray(worth)

    def action_values(
        self, worth: FloatArray, weights: FloatArray, states: FloatArray, plans: IntArray
    ) -> FloatArray:
        """Return Q [state, action], less a constant, at ``states`` [state, axis] under their ``plans``."""
        values = np.multiply.outer(weights[plans, -1], self._walks)
        shifts, (x, y) = np.unique(self.shop.moves.T, return_inverse=True)
        for some in pieces(len(states), _STATES_AT_ONCE):
            across, along = self._chances(states[some].T[..., None] + shifts)
            values[some] += (across @ worth[plans[some]] @ along.mT)[:, x, y]
        return np.asarray(values)

    @cached_property
    def _axis(self) -> FloatArray:
        return np.linspace(0, 1, POINTS)

    @property
    def _walks(self) -> FloatArray:
        return np.asarray(np.arange(len(self.shop.moves)) > 0, float)

    def _chances(self, meant: FloatArray) -> FloatArray:
        """Return the chance [..., point] of arriving at each point. What lies beyond a wall falls on it."""
        reach = int((self.shop.stride + 5 * self.shop.noise) * POINTS) + 1
        gaps = np.arange(-reach, POINTS + reach) / (POINTS - 1) - meant[..., None]
        gaps *= gaps / (-2 * self.shop.noise**2)
        density = np.exp(np.maximum(gaps, -100, out=gaps), out=gaps)
        chances = density[..., reach:-reach]
        chances[..., 0] += density[..., :reach].sum(axis=-1)
        chances[..., -1] += density[..., -reach:].sum(axis=-1)
        return np.asarray(chances / chances.sum(axis=-1, keepdims=True))
