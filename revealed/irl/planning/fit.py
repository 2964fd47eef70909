"""The result of any planning estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.planning.decisions import Sessions
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray
from revealed.core.notebook import as_html
from revealed.envs.planning.mdp import FiniteMDP
from revealed.irl.archive import Archive
from revealed.irl.planning.baselines import Counts
from revealed.irl.planning.estimate import Z90, Estimate
from revealed.irl.planning.identification import Identification
from revealed.irl.planning.storage import stored
from revealed.logs.outline import LogOutline


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanningFit:
    """Rewards, and the discount, of people who plan in ``task``. Intervals are 90%.

    Where the discount is not identified, ``discount`` is None, and every interval covers its whole range.
    """

    method: str
    """``pooled``, ``shared``, ``neural``, ``airl`` or ``lp``."""
    planner: Planner
    estimate: Estimate
    alternatives: Sequence[Estimate] = ()
    """The estimates across the discount's range, if it is not identified."""
    identification: Identification
    profile: Mapping[float, float] = field(default_factory=dict)
    """The highest log-likelihood of a shared reward at each discount tried."""
    scales: FloatArray
    """The typical size of each feature where people went, indexed [term]."""
    outline: LogOutline
    sessions: Sessions
    counts: Counts
    notes: Sequence[str] = ()
    """What a reader must know of how the fit was made."""

    def __repr__(self) -> str:
        return f"<{self._describe()}>\n{self.terms.round(4).to_string(index=False, max_rows=30)}"

    def _repr_html_(self) -> str:
        return as_html(f"{self._describe()}. The reward:", self.terms)

    def _describe(self) -> str:
        discount = "not identified" if self.discount is None else f"{self.discount:.4g}"
        people = len(self.outline.people)
        return f"{self.method} fit of planning to {people:,} people, discount {discount}: {self.stop_reason}"

    @property
    def task(self) -> FiniteMDP:
        """The moves under which the log was made."""
        return self.planner.task

    @property
    def discount(self) -> float | None:
        """The discount, or None if it is not identified. If each person has their own, it is the median person's."""
        return None if self.alternatives else self.estimate.discount

    @property
    def log_likelihood(self) -> float:
        """Of the log's decisions; in a pooled fit, at each person's own estimate. NaN for ``lp``."""
        return self.estimate.log_likelihood

    @property
    def converged(self) -> bool:
        """Whether the estimator met its standard of convergence."""
        return self.estimate.converged

    @property
    def stop_reason(self) -> str:
        """Why the estimator stopped."""
        if self.posterior:
            return str(self.posterior.stop_reason)
        if self.method in ("neural", "airl"):
            return "finished its training"
        return "converged" if self.converged else "the optimiser did not converge"

    @property
    def posterior(self) -> Any:
        """The engine's result, or None if people were not pooled."""
        return self.estimate.posterior

    @property
    def effects(self) -> pd.DataFrame | None:
        """With ``by``, the table of ``effects.csv``."""
        return self.posterior and self.posterior.effects

    @property
    def segments(self) -> pd.DataFrame | None:
        """With ``segments``, the table of ``segments.csv``."""
        return self.posterior and self.posterior.segments

    @property
    def segment_profiles(self) -> pd.DataFrame | None:
        """With ``segments``, the table of ``segment_profiles.csv``."""
        return self.posterior and self.posterior.segment_profiles

    @cached_property
    def terms(self) -> pd.DataFrame:
        """``term, coefficient, standard_error``: the shared reward, or the population's mean.

        The error is ∞ for a term to which the log sets no limit, and NaN for one that is not identified.
        """
        coefficients, errors = self.estimate.coefficients, self._errors(self.estimate)
        for other in self.alternatives:
            errors = np.maximum(errors, np.abs(other.coefficients - coefficients) / Z90 + self._errors(other))
        return pd.DataFrame({"term": self.task.terms, "coefficient": coefficients, "standard_error": errors})

    @cached_property
    def terms_by_discount(self) -> pd.DataFrame:
        """``discount, term, coefficient, standard_error`` across its range, or else at its one value."""
        return pd.concat(
            [
                pd.DataFrame({"discount": each.discount, "term": self.task.terms}).assign(
                    coefficient=each.coefficients, standard_error=self._errors(each)
                )
                for each in self.alternatives or [self.estimate]
            ],
            ignore_index=True,
        )

    @cached_property
    def rewards(self) -> pd.DataFrame:
        """``person, term, reward, lower, upper``. People who were not pooled have the same, and no intervals."""
        shape = (len(self.outline.people), len(self.task.terms))
        lower, upper = zip(*map(self._bounds, [self.estimate, *self.alternatives]), strict=True)
        columns = {
            "reward": self.estimate.behaviour()[:, :-2],
            "lower": np.min(lower, axis=0),
            "upper": np.max(upper, axis=0),
        }
        index = pd.MultiIndex.from_product([self.outline.people, self.task.terms], names=["person", "term"])
        flat = {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()}
        return pd.DataFrame(flat, index).reset_index()

    @cached_property
    def parameters(self) -> pd.DataFrame | None:
        """``person, parameter, estimate, lower, upper`` of rationality, discount and lapses, if people were pooled."""
        if not (posterior := self.posterior):
            return None
        names = posterior.model.names[posterior.model.rationality :]
        columns = {"estimate": posterior.median, "lower": posterior.lower, "upper": posterior.upper}
        table = pd.DataFrame({column: values[names].stack() for column, values in columns.items()})
        return table.rename_axis(["person", "parameter"]).reset_index()

    @cached_property
    def population(self) -> pd.DataFrame | None:
        """For the same parameters: the median person's ``estimate, lower, upper``, and how far people differ.

        Nine people in ten lie between ``people_from`` and ``people_to``.
        """
        if not (posterior := self.posterior):
            return None
        model, reach = posterior.model, Z90 * posterior.spreads
        low, high = (
            np.median(model.values(posterior.typical_scores + step), axis=0) for step in (-reach, reach)
        )
        table = posterior.population[["parameter", "estimate", "lower", "upper"]]
        return pd.DataFrame(table.assign(people_from=low, people_to=high).iloc[model.rationality :])

    def summary(self) -> dict[str, Any]:
        """What was learned beyond the tables, and the diagnostics, for ``summary.json``."""
        found, pooled = self.identification, {"lapse": self.estimate.lapse, "population": self.population}
        return {
            "method": self.method,
            "discount": self.discount,
            "discount_is": found.discount,
            "discount_range": found.discount_range,
            "log_likelihood": self.log_likelihood,
            "converged": self.converged,
            "stop_reason": self.stop_reason,
            "noiseless": found.noiseless,
            "terms_not_identified": found.unidentified,
            "terms_held_at_zero": found.held,
            "terms_unbounded": found.unbounded,
            "notes": list(self.notes),
            **(pooled | {"fit": self.posterior.summary()} if self.posterior else {}),
        }

    def files(self) -> dict[str, Any]:
        """The tables that ``revealed fit planning`` writes, by file name."""
        return {
            "terms.csv": self.terms,
            "rewards.csv": self.rewards,
            **({"discounts.csv": self.terms_by_discount} if self.alternatives else {}),
            **({"parameters.csv": self.parameters, **self.posterior.files()} if self.posterior else {}),
        }

    def archive(self) -> Archive:
        """Return what ``save`` writes."""
        return Archive("planning", stored(self))

    def save(self, folder: str | PathLike[str]) -> Path:
        """Save the fit in ``folder``, for ``load_fit`` and ``revealed predict``. Returns the file's path."""
        return self.archive().save(folder)

    def _errors(self, estimate: Estimate) -> FloatArray:
        return np.where(
            np.isin(self.task.terms, self.identification.unidentified), np.nan, estimate.standard_errors
        )

    def _bounds(self, estimate: Estimate) -> FloatArray:
        """Return the lower and the upper bounds, indexed [side, person, term]."""
        if posterior := estimate.posterior:
            bounds = posterior.model.spread_out(np.array([posterior.lower, posterior.upper]))[..., :-2]
            limits = estimate.limits[:, None]
            bounds = np.where(np.isinf(limits), limits, bounds)
        else:  # the doubt about a shared reward says nothing of how far one person among several is from it
            bounds = estimate.limits[:, None] * (1 if len(self.outline.people) == 1 else np.nan)
        return np.where(np.isnan(self._errors(estimate)), np.nan, bounds)
