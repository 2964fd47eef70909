"""The result of any control estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from revealed.agents.control.dynamics import Solver
from revealed.agents.deep.threads import one_thread
from revealed.core.arrays import FloatArray
from revealed.core.intervals import critical_value
from revealed.core.storable import storable
from revealed.irl.baselines import Baselines, chosen
from revealed.irl.comparison import Comparison
from revealed.irl.control.features import PersonalFeatures
from revealed.irl.estimators import PointFit
from revealed.irl.fit import Fit
from revealed.irl.planning.identification import Identifiability
from revealed.irl.predictions import Predictions
from revealed.logs.control import ControlLog
from revealed.logs.events import KEYS
from revealed.logs.sequences import Sequences

LINEAR, DIFFERENCES, CLONING = "personal rewards", "cloning with personal rewards", "cloning"


@storable(without=("converged", "stop_reason"), also=("baselines",))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ControlFit(Fit):
    """Each person's weights for the features of a step, in nats for one unit.

    If the fit is ``relative``, no linear reward explains what people share, and ``estimates`` are differences from
    the typical person's weights.
    """

    event = "step"

    discount: float
    term_names: Sequence[str]
    identification: Identifiability
    cloned: PersonalFeatures
    """The cloned policy of the log, with its successor features."""
    people: Any
    """The fit of the terms that are not held at 0: the engine's, or a user's point estimates."""
    by_member: FloatArray | None = None
    """The weights [1 + member, person + 1, term] of a quick fit under all networks, and under each. The last row is
    the population's mean."""
    typical: FloatArray | None = None
    """In a relative fit, the nearest linear reward [1 + member, term]: under all networks, and under each."""
    planned: bool = False
    """Whether it was refined by planning in the environment."""
    held_out: Comparison | None = None

    def __post_init__(self) -> None:
        vars(self).update(converged=self.people.converged, stop_reason=self.people.stop_reason)

    def __repr__(self) -> str:
        return f"<{self.describe()}>\n{self.terms.round(4).to_string(index=False, max_rows=30)}"

    @property
    def name(self) -> str:
        return DIFFERENCES if self.relative else LINEAR

    @property
    def label(self) -> str:
        return self.name if self.posterior else self.method

    @property
    def remedy(self) -> str:
        return "Add to the state whatever people go by, such as their last action."

    @property
    def why_not_compared(self) -> str:
        return f"{self.method} is not fitted again with steps held out"

    @property
    def overview(self) -> pd.DataFrame:
        return self.terms

    @property
    def relative(self) -> bool:
        """Whether ``estimates`` are differences from the typical person."""
        return self.typical is not None

    @property
    def posterior(self) -> Any:
        """The engine's result, or None for a user's estimator. Its own intervals leave out the networks' error."""
        return self.people.posterior

    @property
    def unidentified(self) -> list[str]:
        """The terms whose own weight means nothing."""
        return self.identification.unidentified

    # Tables.

    @cached_property
    def terms(self) -> pd.DataFrame:
        """``term, coefficient, standard_error``: the population's mean. The error is NaN if it is not identified."""
        mean, variance = self._means.mean(axis=0), self._means.var(axis=0) + self._network_variance[-1]
        if self.typical is not None:
            mean, variance = self.typical[0], variance + np.sum(_jackknife(self.typical) ** 2, axis=0)
        errors = np.where(self._known, np.sqrt(variance), np.nan)
        return pd.DataFrame({"term": self.term_names, "coefficient": mean, "standard_error": errors})

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Indexed [person, term]."""
        return self._by_term(self.people.estimates) - self.relative * self._means.mean(axis=0)

    @cached_property
    def weights(self) -> pd.DataFrame:
        """Each person's whole weights: in a relative fit, their differences plus ``terms``."""
        return self.estimates + self.relative * self.terms["coefficient"].to_numpy()

    @property
    def whole_estimates(self) -> pd.DataFrame:
        return self.weights

    @cached_property
    def lower(self) -> pd.DataFrame:
        return self.estimates - self._reach(self.people.lower)

    @cached_property
    def upper(self) -> pd.DataFrame:
        return self.estimates + self._reach(self.people.upper)

    @cached_property
    def rewards(self) -> pd.DataFrame:
        """The same as ``person, term, reward, lower, upper``."""
        return self.long_table("reward").astype({"person": str, "term": str})

    def draws(self, count: int) -> FloatArray:
        """Return joint draws [draw, person, term] of ``weights``, which hold the networks' error too."""
        if self.by_member is None:
            return np.asarray(self.weights.to_numpy()[None])
        drawn = self.posterior.scores(count) @ self.cloned.to_weights.T
        mixtures = np.random.default_rng(0).standard_normal((count, len(self.by_member) - 1))
        shift = self.weights.to_numpy() - self._by_term(self.people.estimates).to_numpy()
        return np.asarray(drawn + shift + np.tensordot(mixtures, _jackknife(self.by_member)[:, :-1], 1))

    def tables(self) -> dict[str, Any]:
        return {"terms.csv": self.terms, "rewards.csv": self.rewards}

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "discount": self.discount,
            "rewards_are": "differences from the typical person's" if self.relative else "whole",
            "planned_in_environment": self.planned,
            "terms_not_identified": self.unidentified,
            "terms_held_at_zero": self.identification.held,
        }

    # Prediction.

    def sequences(self, log: Any) -> Sequences:
        return Sequences.of(log, choice=log.actions)

    def probabilities(self, log: Any) -> FloatArray:
        return np.asarray(self.people.probabilities(log))

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines.of(self.sequences(self.log), len(self.log.action_names))

    def choice_names(self, log: Any) -> Sequence[object]:
        return list(log.action_names)

    def forecast(self, log: ControlLog) -> Predictions:
        """Predict each step, in a row for each action: ``person, session, step, action, chance, taken``."""
        found, actions = super().forecast(log), len(log.action_names)
        found.chances.insert(1, CLONING, chosen(self.cloned.plans.clone(log.states), log.actions))
        action = np.tile(np.arange(actions), len(log))
        table = log.table[list(KEYS)].iloc[np.arange(len(log)).repeat(actions)].reset_index(drop=True)
        table["action"] = pd.Categorical.from_codes(action, list(log.action_names))
        table["chance"] = found.table.iloc[:, len(KEYS) :].to_numpy().ravel()
        return replace(found, table=table.assign(taken=1 * (action == log.actions.repeat(actions))))

    def policy(self, log: ControlLog) -> FloatArray:
        """Return each fitted person's chances [event, action] in ``log``, at their estimates."""
        at_estimates = PointFit(method=self.method, model=self.people.model, estimates=self.people.estimates)
        return at_estimates.probabilities(log)

    def evaluate(self, log: ControlLog, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the policy [event, action] of someone with ``weights`` in ``log``, and its values with no entropy.

        The values are those of the clone, tilted to ``weights``, less their mean over actions.
        """
        plans, first = self.cloned.plans, np.zeros(len(log), int)
        change = weights - self.terms["coefficient"].to_numpy()
        with one_thread():
            solvers = [Solver(dynamics, log.states) for dynamics in plans.dynamics]
            values = np.array([[each.evaluate(each.tilted(change))] for each in solvers])
        own = replace(plans, values=values).successors(log.states, first).mean(axis=0)
        logits = own @ np.append(weights, 1)
        if self.relative:
            successors = plans.successors(log.states, first).mean(axis=0)[..., :-1]
            logits = np.log(plans.clone(log.states)) + successors @ change
        return np.asarray(softmax(logits, axis=1)), own[..., :-1] @ weights

    def _by_term(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.reindex(columns=pd.Index(self.term_names, name="term"), fill_value=0.0)

    @cached_property
    def _means(self) -> FloatArray:
        """Draws [draw, term] of the population's mean."""
        if not self.posterior:
            return np.asarray(self._by_term(self.people.estimates).mean().to_numpy()[None])
        return np.asarray(self.posterior.typical_scores @ self.cloned.to_weights.T)

    @property
    def _known(self) -> Any:
        return ~np.isin(self.term_names, self.unidentified) & bool(self.posterior)

    @cached_property
    def _network_variance(self) -> FloatArray:
        """Indexed [person + 1, term]."""
        if self.by_member is None:
            return np.zeros((1, 1))
        return np.asarray(
            np.sum(_jackknife(self.by_member - self.relative * self.by_member[:, -1:]) ** 2, axis=0)
        )

    def _reach(self, end: pd.DataFrame | None) -> Any:
        """Return the distance [person, term] to one ``end`` of the intervals, with the networks' error added."""
        if end is None:
            return np.nan
        sampled = self._by_term(end - self.people.estimates) ** 2
        total = sampled + critical_value(self.interval) ** 2 * self._network_variance[:-1]
        return np.where(self._known, np.sqrt(total), np.nan)


def _jackknife(estimates: FloatArray) -> FloatArray:
    """Return each member's deviation, scaled so that their squares add up to the variance of the ensemble's estimate.

    ``estimates`` [1 + member, ...] are the ensemble's, and then those of members that each left out a fold. Taking
    deviations from the first, and not from the members' mean, also counts the bias that a network's noise brings.
    """
    return np.asarray((estimates[1:] - estimates[0]) * np.sqrt(1 - 1 / (len(estimates) - 1)))
