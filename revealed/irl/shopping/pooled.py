"""The satiation reward, fitted with people pooled under a Dirichlet population (docs/pooled.md)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.agents.shopping.click_model import SHARPEST, ClickModel
from revealed.core.arrays import FloatArray
from revealed.core.storable import storable
from revealed.envs.shopping.task import MAX_VIEWS, ShoppingTask
from revealed.irl.fit import Origin
from revealed.irl.inference import Posterior, sample_posterior
from revealed.irl.shopping.choice_rule import choose_rules, rule_model
from revealed.irl.shopping.fit import ShoppingFit, Tie
from revealed.logs.events import ShoppingLog

BRIEF_DRAWS = 40
"""Of each chain. With fewer, the posterior means of people with a handful of clicks are noticeably noisy."""


@storable(by="of", also=("baselines",))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledFit(ShoppingFit):
    """Posterior means of people's weights with intervals, and the population that was learned with them."""

    posterior: Posterior = field()

    @classmethod
    def of(
        cls, posterior: Any, method: str, origin: Origin, reason: str = "as asked", tie: Tie | None = None
    ) -> Self:
        """Make the tables of a shopping fit from a ``posterior`` of a ``ClickModel``."""
        pages = pd.Index(posterior.model.pages, name="page")
        tables = posterior.mean, posterior.lower, posterior.upper
        mean, lower, upper = (table.iloc[:, : len(pages)].set_axis(pages, axis=1) for table in tables)
        effects, profiles = (
            None if table is None else table[~_of_rationality(table, posterior.model)].reset_index(drop=True)
            for table in (posterior.effects, posterior.segment_profiles)
        )
        return cls(
            method=method,
            interval=posterior.interval,
            weights=mean,
            # A very skewed posterior has its mean beyond a quantile; the interval stretches to hold it.
            lower=np.minimum(lower, mean),
            upper=np.maximum(upper, mean),
            converged=posterior.converged,
            stop_reason=posterior.stop_reason,
            effects=effects,
            segments=posterior.segments,
            segment_profiles=profiles,
            posterior=posterior,
            origin=origin,
            reason=reason,
            tie=tie,
        )

    @property
    def model(self) -> Any:
        """The ``ClickModel`` that was fitted."""
        return self.posterior.model

    @property
    def shopper(self) -> Any:
        return self.model.shopper

    @property
    def rule(self) -> str:
        """How the fitted shoppers choose: softmax, soft-optimal, or the name of your own model."""
        return self.posterior.name

    @property
    def name(self) -> str:
        return f"the model {self.rule}" if type(self.model) is ClickModel else super().name

    @property
    def label(self) -> str:
        return self.rule if type(self.model) is ClickModel else super().label

    @cached_property
    def population(self) -> pd.DataFrame:
        """Per parameter: ``parameter, page``, the median ``estimate``, ``lower, upper, r_hat, effective_draws``."""
        model, positions, pages = self.model, self.posterior.typical_scores, len(self.model.pages)
        draws = np.hstack([model.values(positions), self.posterior.spreads[:, pages : _personal(model)]])
        draws[:, :pages] = model.parameters[0].value(positions[:, :pages])
        spreads = (f"{name}_spread" for name in model.names[pages : _personal(model)])
        names = [*["concentration"] * pages, *model.names[pages:], *spreads]
        table = self.posterior.summarise(draws, parameter=range(len(names))).assign(parameter=names)
        table.insert(1, "page", pd.Series(model.pages))
        return table

    @cached_property
    def typical(self) -> dict[str, float]:
        """By name, the medians of ``population`` but for the concentrations; and M, if it was given."""
        found = self.population.set_index("parameter")["estimate"].drop("concentration")
        return {"max_views": self.model.max_views, **found}

    @property
    def concentration(self) -> pd.Series:
        """The population's Dirichlet parameters, indexed [page]."""
        return self.population.dropna(subset="page").set_index("page")["estimate"].rename("concentration")

    @property
    def rationality(self) -> float:
        """That of the median person."""
        return self.typical["rationality"]

    @property
    def rationality_spread(self) -> float:
        """The standard deviation of its logarithm between people."""
        return self.typical["rationality_spread"]

    @property
    def lapse(self) -> float:
        """The share of clicks made at random."""
        return self.typical["lapse"]

    @property
    def max_views(self) -> float:
        """M: the views at which a page stops paying."""
        return self.typical["max_views"]

    @property
    def task(self) -> ShoppingTask:
        """The task with the nearest whole M."""
        return ShoppingTask(self.model.pages, int(np.clip(round(self.max_views), 1, MAX_VIEWS)))

    @property
    def as_good_as_greedy(self) -> bool:
        """Whether the rationality is so high that clicks cannot tell it from any higher one."""
        return bool(self.rationality * self.max_views * self.weights.max(axis=1).median() > SHARPEST / 2)

    @cached_property
    def people(self) -> pd.DataFrame:
        """Per person: ``clicks, own_share, r_hat, effective_draws``, ``rationality`` and any more, and ``outlier``."""
        table = self.posterior.people.rename(columns={"events": "clicks"})
        medians = self.posterior.median.iloc[:, len(self.model.pages) : _personal(self.model)]
        return pd.concat([table.drop(columns="outlier"), medians, table["outlier"]], axis=1)

    def new_people(
        self, count: int, rng: np.random.Generator, draw: int | None = None
    ) -> tuple[FloatArray, pd.DataFrame]:
        """The shared parameters are at their medians, so that one task holds everybody."""
        positions, shared = self.posterior.new_people(count, rng, draw), slice(_personal(self.model), None)
        positions[:, shared] = np.median(self.posterior.typical_scores[:, shared], axis=0)
        return self.model.people(positions)  # type: ignore[no-any-return]

    def in_sessions(self, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        """A person's gamma variables are taken to have the population's mean total."""
        if not (spreads := list(self.posterior.session_spread.values())[: weights.shape[1]]):
            return weights
        weight = self.model.parameters[0]
        varied = weight.value(rng.normal(weight.score(weights * self.concentration.sum()), spreads))
        return np.asarray(varied / varied.sum(axis=1, keepdims=True))

    def probabilities(self, log: ShoppingLog) -> FloatArray:
        return self.posterior.probabilities(log)

    def cautions(self) -> list[str]:
        unsettled = 1 - (self.posterior.convergence.people_settled or 0)
        outliers = (self.people["outlier"] > 0.5).mean()
        cautions = super().cautions()
        if self.people["own_share"].median() < 0.5:
            cautions.append(
                "Most of these people's weights owe more to the population than to their own clicks."
            )
        if self.converged and unsettled > 0.02:
            cautions.append(
                f"The weights of {unsettled:.0%} of the people differ between the chains; people.csv has each R-hat."
            )
        if outliers > 0.1 and self.segments is None:
            cautions.append(
                f"{outliers:.0%} of the people are unlike the rest. --segments auto may describe them."
            )
        if self.lapse > 0.5:
            cautions.append(f"The fit takes {self.lapse:.0%} of the clicks to be random.")
        return cautions

    def summary(self) -> dict[str, Any]:
        found = {
            "rule": self.rule,
            "concentration": self.concentration.to_dict(),
            **self.typical,
            "own_share": float(self.people["own_share"].mean()),
        }
        if (effects := self.posterior.effects) is not None:
            found["rationality_effects"] = effects[_of_rationality(effects, self.model)]
        return super().summary() | found

    def tables(self) -> dict[str, Any]:
        tables = super().tables() | {
            "people.csv": self.people.reset_index(),
            "population.csv": self.population,
        }
        return tables | ({"parameters.csv": self.posterior.parameters} if self.shopper.parameters else {})


def _personal(model: ClickModel) -> int:
    """Count the parameters in which people differ."""
    return sum(not each.shared for each in model.parameters)


def _of_rationality(table: pd.DataFrame, model: ClickModel) -> Any:
    """Mark its rows, in a table that repeats the personal parameters. A page may have the same name."""
    return table.index % _personal(model) == len(model.pages)


def fit_pooled(
    log: ShoppingLog,
    method: str = "bayes",
    *,
    model: Any = None,
    rules: Sequence[str] = (),
    max_views: int | None = None,
    brief: bool = False,
    seed: int = 0,
    **sampling: Any,
) -> PooledFit:
    """Fit the ``model``, or else the choice rule that suits the log; the method ``maxent`` takes it to be soft-optimal.

    ``rules`` are those of ``choose_rules``, if it has been called. Where they tie, the intervals cover both. A
    ``brief`` fit does not compare them. The rest is as in ``sample_posterior``.
    """

    def fit(rule: Any, brief: bool) -> PooledFit:
        draws = BRIEF_DRAWS if brief else None
        posterior = sample_posterior(
            rule_model(rule, log, max_views), log, brief=brief, max_iterations=draws, seed=seed, **sampling
        )
        return PooledFit.of(posterior, method, Origin(log))

    rule = "soft-optimal" if method == "maxent" else model
    best, *tied = [rule or "softmax"] if rule or brief else rules or choose_rules(log, max_views, seed)
    found = fit(best, brief)
    return found.covering(fit(tied[0], True), f"the {tied[0]} rule") if tied else found
