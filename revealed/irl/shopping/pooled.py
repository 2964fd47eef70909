"""The satiation reward, fitted with people pooled under a Dirichlet population (docs/pooled.md)."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from revealed.agents.shopping.maxent import SoftOptimal
from revealed.agents.shopping.satiation import SHARPEST
from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.core.storable import storable
from revealed.envs.shopping.task import MAX_VIEWS, ShoppingTask
from revealed.irl.fit import Origin
from revealed.irl.inference import Posterior, sample_posterior
from revealed.irl.shopping.choice_rule import Rule, choose_rule, rule_model
from revealed.irl.shopping.fit import ShoppingFit
from revealed.logs.events import ShoppingLog

BRIEF_DRAWS = 40
"""Of each chain. With fewer, the posterior means of people with a handful of clicks are noticeably noisy."""


@storable(by="of", also=("baselines",))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledFit(ShoppingFit):
    """Posterior means of people's weights with 90% intervals, and the population that was learned with them."""

    posterior: Posterior = field()
    given_views: int | None
    """M, if it was not estimated."""

    @classmethod
    def of(
        cls,
        posterior: Posterior,
        method: str,
        given_views: int | None,
        origin: Origin,
        reason: str = "as asked",
    ) -> Self:
        """Make the tables of a shopping fit from a ``posterior``."""
        pages = pd.Index(posterior.outline.pages, name="page")
        tables = posterior.mean, posterior.lower, posterior.upper
        mean, lower, upper = (table.iloc[:, : len(pages)].set_axis(pages, axis=1) for table in tables)

        def of_pages(table: pd.DataFrame | None) -> pd.DataFrame | None:
            """Leave out the row for rationality that follows each set of pages."""
            if table is None:
                return None
            return table[table.index % (len(pages) + 1) < len(pages)].reset_index(drop=True)

        return cls(
            method=method,
            weights=mean,
            # A very skewed posterior has its mean beyond a quantile; the interval stretches to hold it.
            lower=np.minimum(lower, mean),
            upper=np.maximum(upper, mean),
            converged=posterior.converged,
            stop_reason=posterior.stop_reason,
            effects=of_pages(posterior.effects),
            segments=posterior.segments,
            segment_profiles=of_pages(posterior.segment_profiles),
            posterior=posterior,
            given_views=given_views,
            origin=origin,
            reason=reason,
        )

    @cached_property
    def population(self) -> pd.DataFrame:
        """Per parameter: ``parameter, page``, the median ``estimate``, ``lower, upper, r_hat, effective_draws``."""
        posterior, pages = self.posterior, list(self.weights.columns)
        model, scores = posterior.model, posterior.typical_scores
        draws = np.column_stack([model.values(scores), posterior.spreads[:, len(pages)]])
        draws[:, : len(pages)] = model.parameters[0].value(scores[:, : len(pages)])
        names = [*["concentration"] * len(pages), *model.names[len(pages) :], "rationality_spread"]
        table = posterior.summarise(draws, parameter=range(len(names))).assign(parameter=names)
        table.insert(1, "page", [*pages, *[None] * (len(names) - len(pages))])
        return table

    @property
    def rule(self) -> Rule:
        """How the fitted shoppers choose."""
        return "soft-optimal" if isinstance(self.posterior.model, SoftOptimal) else "softmax"

    @property
    def concentration(self) -> pd.Series:
        """The population's Dirichlet parameters, indexed [page]."""
        values = self.population["estimate"].to_numpy()[: self.weights.shape[1]]
        return pd.Series(values, self.weights.columns, name="concentration")

    @property
    def rationality(self) -> float:
        """That of the median person."""
        return self._estimate("rationality")

    @property
    def rationality_spread(self) -> float:
        """The standard deviation of its logarithm between people."""
        return self._estimate("rationality_spread")

    @property
    def lapse(self) -> float:
        return self._estimate("lapse")

    @property
    def max_views(self) -> float:
        """M: the views at which a page stops paying."""
        posterior = self.posterior
        return self.given_views or float(np.median(posterior.model.values(posterior.typical_scores)[:, -1]))

    @property
    def task(self) -> ShoppingTask:
        """The task with the nearest whole M."""
        return ShoppingTask(tuple(self.weights.columns), int(np.clip(round(self.max_views), 1, MAX_VIEWS)))

    @property
    def as_good_as_greedy(self) -> bool:
        """Whether the rationality is so high that clicks cannot tell it from any higher one."""
        return bool(self.rationality * self.max_views * self.weights.max(axis=1).median() > SHARPEST / 2)

    @cached_property
    def people(self) -> pd.DataFrame:
        """Per person: ``clicks, own_share, r_hat, effective_draws``, their ``rationality``, and ``outlier``."""
        table = self.posterior.people.rename(columns={"events": "clicks"})
        table["rationality"] = self.posterior.median.iloc[:, self.weights.shape[1]].to_numpy()
        return table[["clicks", "own_share", "r_hat", "effective_draws", "rationality", "outlier"]]

    @property
    def sampling(self) -> dict[str, int]:
        """The chains, their warm-up and draws, and how many people the population was learned from."""
        return self.posterior.convergence.sampling

    def tastes(self, people: int, rng: np.random.Generator, draw: int | None = None) -> FloatArray:
        """Return the weights [person, page] of new people; with ``draw``, from that one plausible population."""
        return self.posterior.model.values(self.posterior.new_people(people, rng, draw))[
            :, : self.weights.shape[1]
        ]

    def probabilities(self, log: ShoppingLog) -> FloatArray:
        return self.posterior.probabilities(log)

    def cautions(self) -> list[str]:
        cautions = super().cautions()
        if self.people["own_share"].median() < 0.5:
            cautions.append(
                "Most of these people's weights owe more to the population than to their own clicks."
            )
        if self.converged and (settled := self.posterior.convergence.people_settled or 0) < 0.98:
            cautions.append(
                f"The weights of {1 - settled:.0%} of the people differ between the chains; people.csv has each R-hat."
            )
        if (outliers := (self.people["outlier"] > 0.5).mean()) > 0.1 and self.segments is None:
            cautions.append(
                f"{outliers:.0%} of the people are unlike the rest. --segments auto may describe them."
            )
        if self.lapse > 0.5:
            cautions.append(f"The fit takes {self.lapse:.0%} of the clicks to be random.")
        return cautions

    def summary(self) -> dict[str, Any]:
        found = {
            name: getattr(self, name) for name in ("rationality", "rationality_spread", "lapse", "max_views")
        }
        if (effects := self.posterior.effects) is not None:
            found["rationality_effects"] = effects.iloc[self.weights.shape[1] :: self.weights.shape[1] + 1]
        return {
            **super().summary(),
            "rule": self.rule,
            "concentration": self.concentration.to_dict(),
            **found,
            "own_share": float(self.people["own_share"].mean()),
        }

    def tables(self) -> dict[str, Any]:
        return super().tables() | {"people.csv": self.people.reset_index(), "population.csv": self.population}

    def _estimate(self, parameter: str) -> float:
        """Return a median of the population, or 0 for a parameter that the model lacks."""
        return float(self.population["estimate"][self.population["parameter"] == parameter].sum())


def fit_pooled(
    log: ShoppingLog,
    method: str = "bayes",
    *,
    max_views: int | None = None,
    by: str | None = None,
    segments: int | Literal["auto"] = 1,
    brief: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> PooledFit:
    """Fit the choice rule that suits the log; the method ``maxent`` takes it to be soft-optimal.

    A ``brief`` fit does not compare the rules. The rest is as in ``fit_model``.
    """
    rule: Rule = "soft-optimal" if method == "maxent" else "softmax"
    if method != "maxent" and not brief:
        rule = choose_rule(log, max_views, seed)
    model = rule_model(rule, log, max_views)
    posterior = sample_posterior(
        model,
        log,
        by=by,
        segments=segments,
        brief=brief,
        max_iterations=BRIEF_DRAWS if brief else None,
        seed=seed,
        progress=progress,
    )
    return PooledFit.of(posterior, method, max_views, Origin(log))
