"""The report of ``fit planning``: what people are after, and what the log cannot tell."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from revealed.core.intervals import percentage
from revealed.core.progress import Progress
from revealed.envs.planning.mdp import FiniteMDP
from revealed.experiments.planning.what_if import WhatIf, what_if_planning
from revealed.irl.planning.baselines import CLONING
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.identification import BY_PRIOR, Identifiability
from revealed.irl.planning.prediction import PLANNER, SHORT_SIGHTED
from revealed.report.numbers import listed
from revealed.report.page import Panel, Report, Section
from revealed.report.planning.changes import changes_report
from revealed.report.planning.figures import (
    plot_discounts,
    plot_planning_terms,
    plot_visits,
    shown_terms,
)
from revealed.report.tables import Table

_HEADINGS = {"estimate": "median person", "people_from": "people from", "people_to": "people to"}
_PEOPLE_NOTE = (
    "Lower and upper bound the median person's value, and nine people in ten lie between the last two columns. "
    "That range is never empty, even if people are alike. Rationality is a factor on all of a person's rewards, "
    "and is already counted in them. parameters.csv has each person's values."
)
_STATES_SHOWN = 15
_LARGE_GAP = 0.02
"""A baseline's clear lead is worth a caution from this many nats."""


def fit_report(fit: PlanningFit, changed: FiniteMDP | None, progress: Progress) -> Report:
    """Say what people are after, and forecast their visits under any ``changed`` moves."""
    finding = f"{_reward_sentence(fit)} {discount_sentence(fit)}"
    if fit.label != fit.method:
        finding += f" That is under the model {fit.label}."
    report = Report(title="What these people are after", finding=finding, summary=fit.summary()) + fit_parts(
        fit
    )
    if held_out := fit.comparison:
        own = fit.label if fit.estimate.purposes else PLANNER
        losses, lead = held_out.losses, held_out.gap(own, CLONING)[0]
        report += Report(
            trust=f"On held-out sessions, one linear reward for everybody loses {losses[PLANNER]:.3f} nats a "
            f"decision with look-ahead and {losses[SHORT_SIGHTED]:.3f} without; behaviour cloning loses "
            f"{losses[CLONING]:.3f}.",
            summary={"held_out": held_out.gaps(held_out.nats.columns, PLANNER)},
        )
        if held_out.beats(CLONING, own) and lead > _LARGE_GAP and fit.method != "neural":
            caution = (
                f"Behaviour cloning predicts held-out decisions better, by {lead:.3f} nats. Something that the "
                "features leave out steers these people, so the rewards and any forecast may be biased, by more "
                f"than their intervals show. {fit.remedy}"
            )
            report += Report(cautions=[caution])
    if changed:
        report += forecast_report(
            what_if_planning(fit, changed, seed=fit.origin.settings.seed, progress=progress),
            percentage(fit.interval),
        )
    return report


def forecast_report(answer: WhatIf, level: str) -> Report:
    """Show a what-if, whose intervals are at this ``level``."""
    caption = f"The states that change most, with {level} intervals. visits.csv has them all."
    undetermined = (
        f"The forecast depends on the reward of {_listed(answer.undetermined)}, which the log could not tell. It is "
        "one of many that fit equally well, and has no interval."
    )
    table = Table(
        "Visits in a session, before and after",
        answer.largest_changes(len(answer.visits)),
        most_rows=_STATES_SHOWN,
    )
    if answer.by_discount is not None:
        note = "Lower and upper bound the visits after the change, across the discount's range."
        table = Table("Visits in a session", table.frame.drop(columns="after"), note, _STATES_SHOWN)
    return Report(
        support=_forecast_sentence(answer, level),
        cautions=[undetermined] * bool(answer.undetermined),
        sections=[
            Section("What if the moves change?", parts=[Panel("Visits", plot_visits(answer), caption), table])
        ],
        printed=[table],
        summary={"what_if": answer.summary()},
        files=answer.files(),
    ) + changes_report(answer.changes, answer.sessions_left_out)


def fit_parts(fit: PlanningFit) -> Report:
    """The figures, tables and cautions of the fit itself."""
    pooled, found, level = fit.posterior is not None, fit.identification, percentage(fit.interval)
    whose = "The population's mean" if pooled else "The reward that everybody shares"
    if fit.method == "neural":
        whose = "The linear reward nearest to the network's"
    note = f"{whose}. Positive is liked."
    if not pooled and len(fit.outline.people) > 1 and fit.estimate.covariance.size:
        note += " The errors do not say how far a person may be from it, so rewards.csv has no intervals."
    shown = shown_terms(fit)
    cut = f": the {len(shown)} clearest of the {len(fit.terms):,} in terms.csv" * (
        len(shown) < len(fit.terms)
    )
    panels, tables = [], [Table(f"Rewards{cut}", shown, note)]
    if fit.alternatives:
        wide = fit.terms_by_discount.pivot(index="term", columns="discount", values="coefficient")
        wide = wide.loc[shown["term"]].rename(columns=lambda discount: f"discount {discount:.4g}")
        tables = [Table(f"Rewards across the discount's range{cut}", wide.reset_index(), note)]
        caption = f"The log does not choose between these discounts. Bars are {level} intervals at each one."
        if (figure := plot_discounts(fit)).axes:
            panels.append(Panel("Rewards across the discount's range", figure, caption))
    elif (~(shown["term"].isin(found.unidentified) | np.isinf(shown["standard_error"]))).any():
        caption = f"{whose}, with {level} intervals if the method has them." + " Small dots are people." * (
            pooled and "intent" not in shown
        )
        panels.append(Panel("Rewards", plot_planning_terms(fit), caption))
    if len(fit.profile) > 1 and not fit.alternatives:
        caption = "How well one reward and one discount for everybody fit. At 0, people would not look ahead."
        panels.append(Panel("How far people look ahead", plot_discounts(fit), caption))
    if fit.habits is not None:
        note = "What each adds to the log odds of a choice, whatever the intent. Plans do not foresee them."
        tables.append(Table("Habits", fit.habits, note))
    if fit.population is not None:
        tables.append(Table("How people differ", fit.population.rename(columns=_HEADINGS), _PEOPLE_NOTE))
    return Report(
        panels=panels, tables=tables, cautions=_cautions(fit), settings={"task": fit.task.describe()}
    )


def _cautions(fit: PlanningFit) -> list[str]:
    found, cautions = fit.identification, []
    if found.noiseless:
        cautions.append(
            "These people choose with hardly any noise, apart from lapses. Their choices show which action is best "
            "but not by how much, so the rewards' common scale is arbitrary and very different rewards fit. For a "
            "forecast, read the interval and not its centre."
        )
    if fit.alternatives:
        cautions.append(
            "The discount is not identified. Standard errors and intervals in the files are widened to cover its "
            "range, and discounts.csv has the rewards across it. Give it with --discount if you know it. Where "
            "choices are noisy, features that several states share can pin it down."
        )
    if fit.method == "sparse":
        cautions.append(
            "Many rewards fit such a log alike, and the prior picks one with few large terms. A term that people "
            "never came near stays close to 0, which does not show that it is worthless."
        )
    cautions += identification_cautions(found)
    if fit.method == "lp":
        cautions.append(
            "Linear programming finds a reward up to its scale, from each state's commonest action only."
        )
    return cautions


def discount_sentence(fit: PlanningFit) -> str:
    span = fit.identification.discount_range
    if span is None:
        return f"The discount was fixed at {fit.discount:g}."
    if fit.discount is None:
        return f"The log does not tell how far they look ahead: any discount from {span[0]:.4g} to {span[1]:.4g} fits."
    if fit.identification.discount == BY_PRIOR:
        return f"The log alone does not tell how far they look ahead; the prior picks a discount of {fit.discount:.2f}."
    whose = "The median person's" if fit.posterior else "Their"
    level = percentage(fit.interval)
    return f"{whose} discount is {fit.discount:.3f} ({level} interval {span[0]:.3f} to {span[1]:.3f})."


def _reward_sentence(fit: PlanningFit) -> str:
    """Name the terms whose sign holds at every discount shown, the clearest for their size first."""
    if fit.intents and (wants := fit.intents.wants):
        # These are only the best of an intent's terms. To people who are leaving, even they may be costs.
        goals = (f"rank {_listed(each[:2])} highest" if each else "have no clear goal" for each in wants)
        return " ".join(f"With intent {number}, people {goal}." for number, goal in enumerate(goals, 1))
    shown, terms = fit.across_discounts, list(fit.task.terms)
    limits = np.array([each.limits(fit.interval) for each in shown])
    limits = np.where(np.isnan(limits), [[each.coefficients] for each in shown], limits)[..., : len(terms)]
    signed = ~np.isin(terms, fit.identification.unidentified) & (fit.terms["coefficient"] != 0).to_numpy()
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


def _forecast_sentence(answer: WhatIf, level: str) -> str:
    (before, after, lower, upper), most = answer.length, answer.largest_changes(1).iloc[0]
    length = f"{after:.1f} visits"
    if f"{lower:.1f}" != f"{upper:.1f}":
        span = f"{lower:.1f} to {upper:.1f}"
        length = (
            f"{length} ({level} interval {span})" if answer.by_discount is None else f"from {span} visits"
        )
    return (
        f"Under the new moves a session has {length}, against {before:.1f} now. Visits to the state “{most['state']}” "
        f"change most, and {'rise' if most['after'] > most['before'] else 'fall'}."
    )


def identification_cautions(found: Identifiability) -> list[str]:
    """Say which terms the log leaves open."""
    cautions = []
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
    return cautions


def _listed(terms: Sequence[str], most: int = 8) -> str:
    return listed([*map(repr, terms[:most]), *[f"{len(terms) - most:,} more"] * (len(terms) > most)])
