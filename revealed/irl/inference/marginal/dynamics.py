"""How sessions with hidden intents go on: the switches between them, and each one's chance of leaving.

With one intent, leaving is a logistic regression of its own. With several it is the main sign of which is in force,
so it is fitted together with the choices.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from revealed.core.arrays import FloatArray
from revealed.envs.intents import Switching
from revealed.irl.inference.marginal.widths import NormalPrior
from revealed.irl.intents import SwitchingTerms


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The ``free`` parameters are the coefficients of the log odds of leaving, and then the switching ``terms``."""

    free: FloatArray
    terms: SwitchingTerms
    prior: NormalPrior

    def moved(self, step: FloatArray) -> Self:
        return replace(self, free=self.free + step)

    @property
    def departures(self) -> FloatArray:
        """``free`` less the prior's mean."""
        return self.free - self.prior.mean

    @property
    def leaving(self) -> FloatArray:
        return self.free[: -len(self.terms.prior_mean)]

    @cached_property
    def switching(self) -> Switching:
        return self.terms.switching(self.free[len(self.leaving) :])
