"""Believed rewards whose scale the task leaves open (docs/belief.md, "The scale of rewards").

No choice changes if a constant is added to all rewards, or if they are stretched while rationality shrinks. It
takes two different fixed rewards to rule that out. With fewer, the likelihood has an exactly flat, curved ridge,
on which chains stick. Here the ridge is made an axis: one reward's unconstrained form stretches the others, and
nothing else.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from revealed.agents.model import Parameter
from revealed.core.arrays import FloatArray
from revealed.envs.belief.believed import Believed

_WIDEST = 1.5


@dataclass(frozen=True)
class Gauge:
    """Rewards are known by their numbers among the parameters, which go on with rationality."""

    rewards: list[int]
    level: float
    """The one fixed reward, or else the world's value of the ``base``."""
    base: int | None
    """If no reward is fixed, the one that moves all the others with it."""
    unit: int
    """The reward farthest from the level, whose distance from it stretches the others'."""
    distance: float
    """That distance in the world, with its sign."""
    rationality: int

    @classmethod
    def of(cls, believed: Believed) -> Self | None:
        """Return None if the scale is fixed: by two numbers, or by a reward that is also a probability."""
        cells = set(believed.tables["reward"][believed.reachable].flat) if "reward" in believed.tables else ()
        free = believed.parameters
        world = {number: item.world for number, (name, item) in enumerate(free.items()) if name in cells}
        fixed = [cell for cell in cells if cell not in free]
        if not world or len(fixed) > 1 or any(free[name].most for name in free if name in cells):
            return None
        base = None if fixed else min(world)
        level = fixed[0] if base is None else world[base]
        unit = max(world, key=lambda number: abs(world[number] - level))
        if math.isclose(world[unit], level, abs_tol=1e-12):
            return None
        return cls(list(world), level, base, unit, world[unit] - level, len(free))

    def bounded(self, parameters: Sequence[Parameter]) -> list[Parameter]:
        """Keep the unit on its side of the level, so that its unconstrained form is the logarithm of the stretch."""
        unit = parameters[self.unit]
        low, high = (self.level, math.inf) if self.distance > 0 else (-math.inf, self.level)
        shrink = min(1 / abs(self.distance), _WIDEST / unit.width)
        own = replace(unit, low=low, high=high, width=unit.width * shrink, spread=unit.spread * shrink)
        return [own if item is unit else item for item in parameters]

    def stretch(self, values: FloatArray) -> None:
        """Turn ``values`` [..., parameter] that are stated for the world's unit into those for their own."""
        factor = ((values[..., self.unit] - self.level) / self.distance).clip(1e-12)
        origin = self.level if self.base is None else values[..., self.base]
        values[..., self.unit] = self.level + self.distance
        for number in set(self.rewards) - {self.base}:
            values[..., number] = origin + factor * (values[..., number] - self.level)
        values[..., self.rationality] /= factor
