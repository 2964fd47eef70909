"""A study's results, and their means and intervals over repeats."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from revealed.experiments.study.plan import Plan

AMOUNTS = ("people", "sessions", "steps")
"""The options that say how much data there is."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    plan: Plan
    results: pd.DataFrame
    """The table of ``results.csv``: the varied options, ``repeat``, ``seed``, scores, and any ``error``."""
    resumed: int
    """How many cells an earlier run had finished."""
    version: str
    """The version of ``revealed`` that ran the cells, with a digest of its source after a ``+``."""

    def __repr__(self) -> str:
        return f"<Study {self.plan.title!r}: {len(self.results):,} cells, {len(self.failures):,} failed>"

    @property
    def score_names(self) -> list[str]:
        """The columns of ``results`` that are scores."""
        return [name for name in self.results.loc[:, "seed":].columns[1:] if name != "error"]

    @property
    def failures(self) -> pd.DataFrame:
        table = self.results.reindex(columns=[*self.plan.factors, "repeat", "error"])
        return table.dropna(subset="error")

    @property
    def varying(self) -> list[str]:
        """The plan's factors that take more than one value."""
        return [name for name in self.plan.factors if self.results[name].nunique() > 1]

    @property
    def scores(self) -> dict[str, list[str]]:
        """The scores to show, each with its references: ``l1_shares`` is a reference of ``l1``."""
        names = [name for name in self.score_names if self.results[name].notna().any()]
        own = [name for name in names if not any(name.startswith(f"{other}_") for other in names)]
        shown = [name for name in self.plan.scores if name in names] or own
        references: dict[str, list[str]] = {name: [] for name in shown}
        for name in names:
            owners = [score for score in (*shown, *own) if f"{name}_".startswith(f"{score}_")]
            if (owner := max(owners, key=len)) != name and owner in references:
                references[owner].append(name)
        return references

    def means(self, score: str, by: Sequence[str] | None = None) -> pd.DataFrame:
        """Return the ``mean`` and its 90% interval (``lower``, ``upper``) for each value of ``by``.

        Other options are averaged within each repeat first, since only repeats are independent. A score that
        is 0 or 1, such as a test's verdict, gets Wilson's interval; any other gets Student's.
        """
        keys = list(self.plan.factors if by is None else by)
        groups = keys or ["all"]
        each = (
            self.results.assign(all=0)
            .groupby(list(dict.fromkeys([*groups, "repeat"])), sort=False)[score]
            .mean()
        )
        summary = each.groupby(groups, sort=False).agg(["mean", "sem", "count"])
        mean, count = summary["mean"], summary["count"].where(summary["count"] > 1)
        centre, half = mean, summary["sem"] * stats.t.ppf(0.95, count - 1)
        if each.dropna().isin([0, 1]).all() and each.nunique() > 1:
            pull = stats.norm.ppf(0.95) ** 2 / count
            centre = (mean + pull / 2) / (1 + pull)
            half = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
        found = pd.DataFrame({"mean": mean, "lower": centre - half, "upper": centre + half})
        return found.reset_index(drop=not keys)

    def designs(self) -> pd.DataFrame:
        """Return the conditions whose mean reaches the plan's target, where no smaller one's does.

        Conditions are compared by people, sessions and steps, among those that agree on all else.
        """
        plan = self.plan
        if plan.target is None:
            raise ValueError("The plan has no target: set at_most or at_least.")
        table = self.means(plan.scores[0])
        enough = table[
            table["mean"] <= plan.at_most if plan.at_least is None else table["mean"] >= plan.at_least
        ]
        amounts = enough.filter(AMOUNTS).to_numpy()
        others = enough[plan.factors].drop(columns=list(AMOUNTS), errors="ignore").to_numpy()
        least = [
            ((amounts <= amount).all(axis=1) & (others == other).all(axis=1)).sum() == 1
            for amount, other in zip(amounts, others, strict=True)
        ]
        return enough.loc[least].reset_index(drop=True)
