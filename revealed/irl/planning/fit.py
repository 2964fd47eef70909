"""The result of any planning estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.model import model_name
from revealed.agents.planning.decisions import SessionDesign, observe
from revealed.agents.planning.model import Optimal
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray
from revealed.core.intervals import critical_value
from revealed.core.storable import storable
from revealed.envs.planning.mdp import FiniteMDP
from revealed.irl.fit import Fit
from revealed.irl.intents import Intents, chances_table
from revealed.irl.planning.baselines import ChoiceCounts
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.identification import Identifiability
from revealed.irl.planning.intent_filter import IntentFilter
from revealed.irl.predictions import Predictions
from revealed.logs.events import KEYS
from revealed.logs.planning import PlanningLog
from revealed.logs.sequences import matching_sessions

LEAST_CHANCE = 1e-6
"""What a decision that a model rules out is scored as."""
_MOST_WORK = 2_000_000
"""Above this many moves × steps × goals, fitting twice more for a held-out check would take longer than it is worth."""


@storable(without=("converged", "stop_reason"), also=("baselines",))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanningFit(Fit):
    """Rewards, and the discount, of people who plan in ``task``.

    Where the discount is not identified, ``discount`` is None, and every interval covers its whole range.
    """

    event = "decision"

    method: str
    """``pooled``, ``shared``, ``sparse``, ``neural``, ``airl``, ``lp`` or the name of your own estimator."""
    planner: Planner
    estimate: RewardEstimate
    alternatives: Sequence[RewardEstimate] = ()
    """The estimates across the discount's range, if it is not identified."""
    identification: Identifiability
    profile: Mapping[float, float] = field(default_factory=dict)
    """The highest log-likelihood of a shared reward at each discount tried."""
    scales: FloatArray
    """The typical size of each feature where people went, indexed [term]."""
    sessions: SessionDesign
    intents: Intents | None = None
    ends: FloatArray | None = None
    """With several intents or any habits, ``IntentFilter.ends`` of the fitted log."""

    def __post_init__(self) -> None:
        reason = "converged" if self.estimate.converged else "the search stopped short of a maximum"
        if self.posterior:
            reason = self.posterior.stop_reason
        elif self.method in ("neural", "airl"):
            reason = "finished its training"
        elif self.estimate.converged is None:
            reason = Fit.stop_reason
        elif short := [
            f"{each.discount:g}"
            for each in self.alternatives
            if not (each.converged or self.estimate.converged)
        ]:
            reason += f" at the discount {', '.join(short)}"
        vars(self).update(converged=self.estimate.converged, stop_reason=reason)

    def __repr__(self) -> str:
        return f"<{self.describe()}>\n{self.terms.round(4).to_string(index=False, max_rows=30)}"

    @property
    def name(self) -> str:
        discount = "not identified" if self.discount is None else f"{self.discount:.4g}"
        return f"{self.model_name} planning, with the discount {discount},"

    @property
    def model_name(self) -> str:
        """The name of the way of planning."""
        return model_name(self.estimate.model)

    @property
    def label(self) -> str:
        return self.method if isinstance(self.estimate.model, Optimal) else self.model_name

    @property
    def remedy(self) -> str:
        return "Add features." if self.method == "neural" else "Add features, or try the neural method."

    @property
    def too_large_to_compare(self) -> bool:
        """Whether the task is too large for ``comparison``."""
        return bool(self.planner.work * self.sessions.starts["goal"].nunique() > _MOST_WORK)

    @property
    def why_not_compared(self) -> str:
        large = "The task is too large to fit again with decisions held out"
        return large if self.too_large_to_compare else super().why_not_compared

    @property
    def overview(self) -> pd.DataFrame:
        return self.terms

    @property
    def task(self) -> FiniteMDP:
        """The moves under which the log was made."""
        return self.planner.task

    @property
    def discount(self) -> float | None:
        """The discount, or None if it is not identified. If each person has their own, it is the median person's."""
        return None if self.alternatives else self.estimate.discount

    @property
    def across_discounts(self) -> Sequence[RewardEstimate]:
        """The estimates across the discount's range, or else the one at its one value."""
        return self.alternatives or [self.estimate]

    @cached_property
    def baselines(self) -> ChoiceCounts:
        return ChoiceCounts.of(self.planner, observe(self.log, self.planner))

    @property
    def log_likelihood(self) -> float:
        """Of the log's decisions; in a pooled fit, at each person's own estimate. NaN for ``lp``."""
        return self.estimate.log_likelihood

    @property
    def posterior(self) -> Any:
        """The engine's result, or None if people were not pooled."""
        return self.estimate.posterior

    @cached_property
    def terms(self) -> pd.DataFrame:
        """``term, coefficient, standard_error``: the shared reward, or the population's mean.

        With several intents, ``intent`` comes first. The error is ∞ for a term to which the log sets no limit,
        and NaN for one that is not identified.
        """
        return self._labelled(self.coefficients)

    @cached_property
    def habits(self) -> pd.DataFrame | None:
        """``habit, coefficient, standard_error``: what each adds to the log odds of a choice, if any were fitted."""
        table = self.coefficients.iloc[len(self.terms) :].rename(columns={"term": "habit"})
        return table.reset_index(drop=True) if len(table) else None

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The rows of both, each named as in ``estimates``."""
        coefficients, reach = self.estimate.coefficients, critical_value(self.interval)
        covering = [
            np.abs(each.coefficients - coefficients) / reach + self._errors(each)
            for each in (self.estimate, *self.alternatives)
        ]
        errors = np.max(covering, axis=0)
        return pd.DataFrame({"term": self._names, "coefficient": coefficients, "standard_error": errors})

    @cached_property
    def terms_by_discount(self) -> pd.DataFrame:
        """``discount, term, coefficient, standard_error`` across its range, or else at its one value."""
        tables = (
            {
                "discount": each.discount,
                "term": self._names,
                "coefficient": each.coefficients,
                "standard_error": self._errors(each),
            }
            for each in self.across_discounts
        )
        return pd.concat(map(pd.DataFrame, tables), ignore_index=True)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The rewards, indexed [person, term]. People who were not pooled have the same, and no intervals.

        With several intents a term is named as ``cart (intent 2)``.
        """
        return self._by_person(self.estimate.rewards)

    @cached_property
    def lower(self) -> pd.DataFrame:
        return self._by_person(self._bounds.min(axis=0)[0])

    @cached_property
    def upper(self) -> pd.DataFrame:
        return self._by_person(self._bounds.max(axis=0)[1])

    @property
    def unidentified(self) -> list[str]:
        """The terms of which the log gives no estimate: those that are held at 0, confounded or unbounded."""
        found = self.identification
        return list(dict.fromkeys([*found.unidentified, *found.references, *found.unbounded]))

    def draws(self, count: int) -> FloatArray:
        """Return up to ``count`` joint draws [draw, person, term] of ``estimates``, across any range of discounts.

        A method with no measure of doubt gives the estimates alone, and a shared reward has one row.
        """
        rng, across = np.random.default_rng(0), self.across_discounts
        draws = np.concatenate([each.draws(max(count // len(across), 1), rng) for each in across])
        return draws[..., : len(self.terms)] if len(draws) else self.estimates.to_numpy()[None]

    @cached_property
    def rewards(self) -> pd.DataFrame:
        """The same as ``person, term, reward, lower, upper``, with any ``intent`` before the term."""
        return self._labelled(self.long_table("reward").astype({"person": str, "term": str}))

    @cached_property
    def parameters(self) -> pd.DataFrame | None:
        """``person, parameter, estimate, lower, upper`` of rationality, discount and lapses, if people were pooled."""
        if not (posterior := self.posterior):
            return None
        table = posterior.parameters.astype({"person": str, "parameter": str})
        return pd.DataFrame(table[table["parameter"].isin(posterior.model.traits)].reset_index(drop=True))

    @cached_property
    def population(self) -> pd.DataFrame | None:
        """For the same parameters: the median person's ``estimate, lower, upper``, and how far people differ.

        Nine people in ten lie between ``people_from`` and ``people_to``.
        """
        if not (posterior := self.posterior):
            return None
        model, reach = posterior.model, critical_value(0.9) * posterior.spreads
        low, high = (
            np.median(model.values(posterior.typical_scores + step), axis=0) for step in (-reach, reach)
        )
        table = posterior.population[["parameter", "estimate", "lower", "upper"]]
        return pd.DataFrame(
            table.assign(people_from=low, people_to=high)[table["parameter"].isin(model.traits)]
        )

    def summary(self) -> dict[str, Any]:
        """What was learned beyond the tables, and the diagnostics, for ``summary.json``."""
        found, pooled = self.identification, {"lapse": self.estimate.lapse, "population": self.population}
        return {
            **super().summary(),
            "model": self.model_name,
            "discount": self.discount,
            "discount_is": found.discount,
            "discount_range": found.discount_range,
            "log_likelihood": self.log_likelihood,
            "noiseless": found.noiseless,
            "terms_not_identified": found.unidentified,
            "terms_held_at_zero": found.held,
            "terms_unbounded": found.unbounded,
            **(pooled if self.posterior else {}),
        }

    def tables(self) -> dict[str, Any]:
        return {
            "terms.csv": self.terms,
            "habits.csv": self.habits,
            "rewards.csv": self.rewards,
            "discounts.csv": self.terms_by_discount if self.alternatives else None,
            "parameters.csv": self.parameters,
        }

    def settled(self) -> dict[str, Any]:
        return {"intents": len(self.intents)} if self.intents else {}

    def intent_chances(self, log: PlanningLog | None = None) -> pd.DataFrame | None:
        if len(self.intents or ()) < 2:
            return None
        log = self.log if log is None else log
        return chances_table(log, self._filter(log).beliefs)

    def forecast(self, log: PlanningLog) -> Predictions:
        """Predict each decision, in a row for each action: ``person, session, step, action, chance, taken``."""
        task, decisions = self.task, observe(log, self.planner)
        offers, decision = decisions.offers(task)
        if self.posterior:
            chances = self.posterior.probabilities(log)[offers.row, task.choice_place[offers.choice]]
        elif self.estimate.purposes:
            filtered = self._filter(log)
            chances = filtered.predicted(filtered.chances)
        else:
            person = self.people_ids.get_indexer(log.people)[offers.person]
            chances = self.estimate.chances(self.planner, offers, person)
        taken = offers.choice == decisions.choice[decision]
        action = pd.Categorical.from_codes(
            task.choice_action[offers.choice], task.actions
        ).remove_unused_categories()
        table = log.table[list(KEYS)].iloc[offers.row].reset_index(drop=True)
        table = table.assign(action=action, chance=chances, taken=taken.astype(int))
        models = {self.label: chances[taken], **self.baselines.chances(self.planner, decisions)}
        return Predictions(
            log, table, pd.DataFrame(models, decisions.row).clip(lower=LEAST_CHANCE), decisions.notes
        )

    def _filter(self, log: PlanningLog) -> IntentFilter:
        """Follow the fitted log, or another whose sessions may go on from it."""
        continued, people = matching_sessions(log, self.outline)[0], self.people_ids.get_indexer(log.people)
        ends = np.where(continued[:, None] < 0, np.nan, np.asarray(self.ends)[continued])
        return IntentFilter(log, self.planner, self.estimate, people if self.posterior else None, ends)

    @cached_property
    def _names(self) -> list[str]:
        return self.estimate.people().names(self.task)

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.estimate.purposes.labelled(table) if self.estimate.purposes else table

    def _by_person(self, values: FloatArray) -> pd.DataFrame:
        terms = pd.Index(self._names[: len(self.terms)], name="term")
        return pd.DataFrame(
            np.broadcast_to(values[:, : len(terms)], (len(self.people_ids), len(terms))),
            self.people_ids,
            terms,
        )

    def _errors(self, estimate: RewardEstimate) -> FloatArray:
        unknown = np.resize(np.isin(self.task.terms, self.identification.unidentified), len(self._names))
        return np.where(unknown, np.nan, estimate.standard_errors)

    @cached_property
    def _bounds(self) -> FloatArray:
        """The lower and the upper bounds, indexed [discount, side, person, term]."""
        bounds = np.array([each.personal_limits(self.interval) for each in self.across_discounts])
        # The doubt about a shared reward says nothing of how far one person among several is from it.
        known = self.coefficients["standard_error"].notna() & bool(
            self.posterior or len(self.people_ids) == 1
        )
        return np.where(known, bounds, np.nan)
