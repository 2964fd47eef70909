"""What a belief fit may claim, in words. The comparison speaks first, and parameters only if it supports them."""

from dataclasses import replace
from typing import Any

from revealed.agents.belief.learners import IDEAL
from revealed.irl.baselines import BASELINES, LAST_TRIAL
from revealed.irl.belief.comparison import SWAPPED, BeliefComparison
from revealed.irl.comparison import LIKELY
from revealed.logs.events import counted
from revealed.report.accounts import first_few
from revealed.report.belief.of_parameters import learner_report
from revealed.report.belief.of_tables import tables_report
from revealed.report.page import Report

_SPOKEN = {IDEAL: "the ideal observer, who knows the true world,", LAST_TRIAL: "a guess from the last trial"}


def findings(fit: Any) -> Report:
    """Report the estimates: a posterior of named parameters, or else believed tables."""
    own, comparison = learner_report(fit) if fit.posterior else tables_report(fit), fit.comparison
    objection = _objection(comparison, fit.name)
    return replace(
        own,
        title="How these people learn and choose",
        finding=objection or _doubt(comparison, fit.name) + own.finding,
        disowned=own.disowned or bool(objection),
        support=_support(comparison, fit.name) if comparison.supports(fit.name) else "",
        cautions=[*_unpredicted(comparison), *own.cautions],
    )


def _objection(comparison: BeliefComparison, name: str) -> str | None:
    """Say why the parameters of the model ``name`` are no findings, if they are not."""
    if comparison.looks_swapped(name):
        return (
            "The two observation codes look swapped: with them exchanged the loss is "
            f"{comparison.against(SWAPPED, name)} as they were read. Check which code is which, and give them in "
            "the task's order with --observation-codes. No parameter of this fit is a finding."
        )
    blind, best = comparison.best_blind(name), comparison.losses.drop(SWAPPED, errors="ignore").index[0]
    if not comparison.beats(best, blind) and not comparison.beats(name, blind):
        return (
            f"This log gives no evidence about beliefs or learning: {name} loses {comparison.against(name, blind)} for "
            f"{blind}, which ignores every outcome. No parameter of this fit is a finding."
        )
    if rival := comparison.winner_over(name):
        if tied := comparison.tied(
            rival, list(comparison.losses.index.drop([name, SWAPPED], errors="ignore"))
        ):
            return (
                f"A rival wins, though the log cannot tell which of {', '.join(sorted([rival, *tied]))} is the best. "
                f"Clearly better than {name} is {rival}, which loses {comparison.against(rival, name)}. So the "
                f"parameters of {name} are not findings about these people."
            )
        advice = "" if rival in BASELINES else f" Fit the winner with --model {rival}."
        return (
            f"A rival wins: {_SPOKEN.get(rival, rival)} predicts these people clearly better than {name}. It loses "
            f"{comparison.against(rival, name)}. So the parameters of {name} are not findings about them.{advice}"
        )
    if rival := comparison.winner_over(name, LIKELY):
        return (
            f"The log cannot tell {name} from {rival}, but leans to {rival}, which loses "
            f"{comparison.against(rival, name)}. No parameter of this fit is a finding."
        )
    if not comparison.supports(name):
        return (
            f"This log does not support {name}: it loses {comparison.against(name, blind)} for {blind}, which ignores "
            f"every outcome. The best model is {best}. No parameter of this fit is a finding."
        )
    return None


def _doubt(comparison: BeliefComparison, name: str) -> str:
    """Open the finding with the rivals that tie with a supported model."""
    tied = ", ".join(f"“{other}”" for other in comparison.tied(name) if other != SWAPPED)
    return tied and (
        f"The log cannot tell the model “{name}” from {tied}, so what follows holds only if “{name}” is right. "
    )


def _support(comparison: BeliefComparison, name: str) -> str:
    """Say how a supported model that ties with none stands against its rivals."""
    others = comparison.losses.index.drop([name, SWAPPED], errors="ignore")
    if _doubt(comparison, name):
        return ""
    return "It clearly beats every rival." if len(others) > len(BASELINES) else "No rival was fitted."


def _unpredicted(comparison: BeliefComparison) -> list[str]:
    lost = comparison.people.query("not above_chance")["person"]
    if len(lost) in (0, len(comparison.people)):
        return []
    listed = first_few(list(map(str, lost)))
    return [
        f"No model predicts {counted(len(lost), 'person', 'people')} clearly better than chance: {listed}. "
        "best_models.csv marks them, and none of their parameters is identified."
    ]
