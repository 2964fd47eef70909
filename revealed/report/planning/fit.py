"""The report of ``fit planning``: what people are after, and what the log cannot tell."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from revealed.experiments.planning.prediction import PLANNER, SHORT_SIGHTED, PlanningPredictions
from revealed.experiments.planning.what_if import WhatIf
from revealed.irl.planning.baselines import CLONING
from revealed.irl.planning.fit import PlanningFit
from revealed.report.page import Panel, Report
from revealed.report.planning.figures import MOST_ROWS, plot_discounts, plot_planning_terms, plot_visits
from revealed.report.populations import population_finding, population_parts
from revealed.report.tables import Table

_LOSS_NOTE = (
    "Loss is in nats a decision; lower is better. The difference is from the first row, paired by person."
)
_HEADINGS = {"estimate": "median person", "people_from": "people from", "people_to": "people to"}
_PEOPLE_NOTE = (
    "Lower and upper bound the median person's value, and nine people in ten lie between the last two columns. "
    "That range is never empty, even if people are alike. Rationality is a factor on all of a person's rewards, "
    "and is already counted in them. parameters.csv has each person's values."
)
_CLEAR_GAP, _LARGE_GAP = 2.0, 0.02
"""A baseline wins if it leads by this many standard errors, and by this many nats."""


def fit_report(
    fit: PlanningFit,
    held_out: pd.DataFrame | None,
    answer: WhatIf | None,
    predictions: PlanningPredictions | None,
    settings: Mapping[str, Any],
    cautions: Sequence[str] = (),
) -> Report:
    panels, tables = fit_parts(fit)
    cautions, support = [*fit_cautions(fit), *cautions], [population_finding(fit)]
    if held_out is not None:
        losses = held_out.set_index("model")
        support.append(
            f"On held-out sessions, one linear reward for everybody loses {losses['loss'][PLANNER]:.3f} nats a "
            f"decision with look-ahead and {losses['loss'][SHORT_SIGHTED]:.3f} without; behaviour cloning loses "
            f"{losses['loss'][CLONING]:.3f}."
        )
        tables.append(Table("Held-out decisions", held_out, _LOSS_NOTE))
        gap, error = losses.loc[CLONING, ["difference", "standard_error"]]
        if -gap > max(_CLEAR_GAP * error, _LARGE_GAP) and fit.method != "neural":
            cautions.append(
                f"Behaviour cloning predicts held-out decisions better, by {-gap:.3f} nats. Something that the "
                "features leave out steers these people, so the rewards and any forecast may be biased, by more "
                "than their intervals show. Add features, or try the neural method."
            )
    if answer is not None:
        support.append(_forecast_sentence(answer))
        caption = "The states that change most, with 90% intervals. visits.csv has them all."
        panels.insert(1, Panel("What if the moves change?", plot_visits(answer), caption))
        tables.insert(1, what_if_table(answer))
        if answer.undetermined:
            cautions.append(
                f"The forecast depends on the reward of {_listed(answer.undetermined)}, which the log could not "
                "tell. It is one of many that fit equally well, and has no interval."
            )
    if predictions is not None:
        tables.append(loss_table(predictions))
    return Report(
        title="What these people are after",
        finding=f"{_reward_sentence(fit)} {discount_sentence(fit)}",
        support=" ".join(support).strip(),
        cautions=cautions,
        panels=panels,
        tables=tables,
        settings={"task": fit.task.describe(), "estimator": fit.method, **settings},
    )


def prediction_report(predictions: PlanningPredictions, settings: Mapping[str, Any]) -> Report:
    """The report of ``revealed predict``."""
    losses = predictions.losses
    return Report(
        title="Predicting new decisions",
        finding=f"The fit loses {losses.iloc[0]:.3f} nats a decision, and behaviour cloning {losses[CLONING]:.3f}.",
        tables=[loss_table(predictions)],
        settings=settings,
    )


def fit_parts(fit: PlanningFit) -> tuple[list[Panel], list[Table]]:
    """The figures and tables of the fit itself."""
    pooled, found = fit.posterior is not None, fit.identification
    whose = "The population's mean" if pooled else "The reward that everybody shares"
    if fit.method == "neural":
        whose = "The linear reward nearest to the network's"
    note = f"{whose}. Positive is liked."
    if not pooled and len(fit.outline.people) > 1 and fit.estimate.covariance.size:
        note += " The errors do not say how far a person may be from it, so rewards.csv has no intervals."
    panels, tables = [], [Table("Rewards", fit.terms, note)]
    if fit.alternatives:
        wide = fit.terms_by_discount.pivot(index="term", columns="discount", values="coefficient")
        wide = wide.loc[list(fit.task.terms)].rename(columns=lambda discount: f"discount {discount:.4g}")
        tables = [Table("Rewards across the discount's range", wide.reset_index(), note)]
        caption = "The log does not choose between these discounts. Bars are 90% intervals at each one."
        if (figure := plot_discounts(fit)).axes:
            panels.append(Panel("Rewards across the discount's range", figure, caption))
    elif len(fit.task.terms) > len({*found.unidentified, *found.unbounded}):
        caption = f"{whose}, with 90% intervals if the method has them." + " Small dots are people." * pooled
        panels.append(Panel("Rewards", plot_planning_terms(fit), caption))
    if len(fit.profile) > 1 and not fit.alternatives:
        caption = "How well one reward and one discount for everybody fit. At 0, people would not look ahead."
        panels.append(Panel("How far people look ahead", plot_discounts(fit), caption))
    if fit.population is not None:
        tables.append(Table("How people differ", fit.population.rename(columns=_HEADINGS), _PEOPLE_NOTE))
        more_panels, more_tables = population_parts(fit)
        panels, tables = [*panels, *more_panels], [*tables, *more_tables]
    return panels, tables


def fit_cautions(fit: PlanningFit) -> list[str]:
    found, cautions = fit.identification, list(fit.notes)
    if not fit.converged:
        reason = f"it {fit.stop_reason}" if fit.posterior else "the search stopped short of a maximum"
        if short := [
            f"{each.discount:g}" for each in fit.alternatives if not (each.converged or fit.posterior)
        ]:
            reason += f" at the discount {', '.join(short)}"
        cautions.append(f"The fit did not converge, so treat its figures as rough: {reason}.")
    if found.noiseless:
        cautions.append(
            "These people choose with hardly any noise, apart from lapses. Their choices show which action is best "
            "but not by how much, so the rewards' common scale is arbitrary and very different rewards fit. For a "
            "forecast, read the interval and not its centre."
        )
    if fit.alternatives:
        cautions.append(
            "The discount is not identified. Standard errors and intervals in the files are widened to cover its "
            "range, and discounts.csv has the rewards across it. Give it with --discount if you know it."
            + " Features that several states share can pin it down."
            * (not found.noiseless)
        )
    if found.silent:
        cautions.append(
            f"No choice in the log bears on {_listed(found.silent)}: not identified, and held at 0."
        )
    if found.references:
        cautions.append(
            f"Only differences within a column are identified: its rewards are relative to "
            f"{_listed(found.references)}, held at 0."
        )
    cautions += [
        f"{_listed(terms)} are not identified apart: only a combination of them shows in the choices. "
        f"{_listed(terms[:1])} is held at 0, so the others' rewards include its own."
        for terms in found.confounded[:5]
    ]
    if found.entangled:
        cautions.append(
            f"{_listed(found.entangled)} act only together, through states in which nobody chose: not identified. "
            "Their rewards are one set of many that fit equally well."
        )
    if found.unbounded:
        cautions.append(
            f"The log sets no limit to the reward of {_listed(found.unbounded)}, as when a move is always taken or "
            "never. The size that is shown means nothing, and its standard error is infinite."
        )
    if fit.method == "lp":
        cautions.append(
            "Linear programming finds a reward up to its scale, from each state's commonest action only."
        )
    return cautions


def discount_sentence(fit: PlanningFit) -> str:
    span = fit.identification.discount_range
    if span is None:
        return f"The discount was fixed at {fit.discount:g}."
    if fit.discount is None and fit.identification.noiseless:
        return (
            f"The log does not pin their discount down, so those from {span[0]:g} to {span[1]:g} are shown."
        )
    if fit.discount is None:
        return f"The log does not tell how far they look ahead: any discount from {span[0]:.4g} to {span[1]:.4g} fits."
    whose = "The median person's" if fit.posterior else "Their"
    return f"{whose} discount is {fit.discount:.3f} (90% interval {span[0]:.3f} to {span[1]:.3f})."


def what_if_table(answer: WhatIf) -> Table:
    if answer.by_discount is None:
        return Table("Visits in a session, before and after", answer.largest_changes(MOST_ROWS))
    note = "Lower and upper bound the visits after the change, across the discount's range."
    return Table("Visits in a session", answer.largest_changes(MOST_ROWS).drop(columns="after"), note)


def loss_table(predictions: PlanningPredictions) -> Table:
    return Table("The test log", predictions.scores, _LOSS_NOTE)


def _reward_sentence(fit: PlanningFit) -> str:
    """Name the terms whose sign holds at every discount shown, the clearest for their size first."""
    shown, terms = fit.alternatives or [fit.estimate], list(fit.task.terms)
    limits = np.array([np.where(np.isnan(each.limits), each.coefficients, each.limits) for each in shown])
    signed = ~np.isin(terms, fit.identification.unidentified) & (fit.estimate.coefficients != 0)
    parts = []
    for verb, least in (("seek", limits[:, 0].min(axis=0)), ("avoid", -limits[:, 1].max(axis=0))):
        clear = pd.Series(least * fit.scales, terms)[signed & (least >= 0)].sort_values(ascending=False)
        if len(clear):
            parts.append(f"{verb} {_listed(list(clear.index), 4)}")
    start = "At every discount that fits, these" if fit.alternatives else "These"
    if not parts:
        return (
            f"No term is clearly liked or disliked{' at every discount that fits' * bool(fit.alternatives)}."
        )
    relative = f", compared with {_listed(fit.identification.references)}" * bool(
        fit.identification.references
    )
    return f"{start} people {', and '.join(parts)}{relative}."


def _forecast_sentence(answer: WhatIf) -> str:
    before, after, lower, upper = answer.length
    if answer.by_discount is not None and np.isfinite(lower):
        return f"Under the new moves a session has from {lower:.1f} to {upper:.1f} visits, against {before:.1f} now."
    interval = f" (90% interval {lower:.1f} to {upper:.1f})" if np.isfinite(lower) else ""
    return f"Under the new moves a session has {after:.1f} visits{interval}, against {before:.1f} now."


def _listed(terms: Sequence[str], most: int = 8) -> str:
    names = [repr(term) for term in terms[:most]] + (
        [f"{len(terms) - most:,} more"] if len(terms) > most else []
    )
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
