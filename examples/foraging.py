"""A task from outside the package: when do people leave a patch that pays less with each harvest?

    revealed validate examples.foraging:Foraging

docs/extending.md explains each part.
"""

import gymnasium
import numpy as np
import pandas as pd
from gymnasium import spaces

import revealed
from revealed import Parameter, option

HARVEST, LEAVE = 0, 1


class Orchard(gymnasium.Env):
    """Each harvest pays the tree's ``offer``, and depletes it. Leaving takes ``travel`` steps, and finds a new tree."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(
        {name: spaces.Box(0, np.inf, (), float) for name in ("offer", "harvests", "travel")}
    )

    def __init__(self, travel=3.0, depletion=0.8):
        self.travel, self.depletion = travel, depletion

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.arrive()
        return self.observe(), {}

    def step(self, action):
        pay = self.offer if action == HARVEST else 0.0
        if action == HARVEST:
            self.offer, self.harvests = self.offer * self.depletion, self.harvests + 1
        else:
            self.arrive()
        return self.observe(), pay, False, False, {}

    def arrive(self):
        self.offer, self.harvests = self.np_random.uniform(6, 14), 0
        self.next_travel = self.np_random.uniform(0.5, 1.5) * self.travel

    def observe(self):
        seen = {"offer": self.offer, "harvests": self.harvests, "travel": self.next_travel}
        return {name: np.array(value, float) for name, value in seen.items()}


class Threshold(revealed.Model):
    """Leave when the offer falls below a threshold, which a longer journey lowers (the marginal value theorem)."""

    parameters = (
        Parameter("threshold", 8.0, low=0, spread=0.3),
        Parameter("rationality", 1.0, low=0, spread=0.3),
        Parameter("travel_cost", 0.2, low=0, shared=True),
    )

    def preferences(self, events, threshold, rationality, travel_cost):
        worth_leaving = threshold / (1 + travel_cost * events["travel"])
        return rationality * events["offer"], rationality * worth_leaving


class Counting(revealed.Model):
    """Leave after about so many harvests, whatever they pay."""

    parameters = (
        Parameter("patience", 3.0, low=0, spread=0.3),
        Parameter("rationality", 1.0, low=0, spread=0.3),
    )

    def preferences(self, events, patience, rationality):
        return rationality * (patience - events["harvests"]), 0


class LastOffer:
    """A quick estimator: a person's threshold is the mean offer at which they left."""

    def fit(self, log, task, seed):
        left = log.table[log.actions == LEAVE]
        thresholds = (
            (left["offer"] * (1 + 0.2 * left["travel"])).groupby(left["person"], observed=False).mean()
        )
        return pd.DataFrame({"threshold": thresholds.fillna(8.0), "rationality": 1.0, "travel_cost": 0.2})


class Foraging(revealed.Task):
    """Harvests of trees, and when each person moves on."""

    name = "foraging"
    actions = ("harvest", "leave")
    inputs = ("offer", "harvests", "travel", "pay")
    models = (Threshold, Counting)
    estimators = {"last-offer": LastOffer()}  # noqa: RUF012

    class CohortSettings(revealed.Task.CohortSettings):
        """The orchard."""

        travel: float = option(3.0, "The mean length of a journey between trees.", high=100)
        depletion: float = option(0.8, "The share of an offer that is left after a harvest.", high=1)

    def environment(self, settings):
        return Orchard(settings.travel, settings.depletion)

    def describe_fit(self, fit, questions, progress):
        """Add a sentence and a number of this task's own to the usual report."""
        harvests = fit.log.table["harvests"][fit.log.actions == LEAVE].mean()
        own = revealed.Report(
            support=f"They leave after {harvests:.1f} harvests.", summary={"harvests": harvests}
        )
        return super().describe_fit(fit, questions, progress) + own
