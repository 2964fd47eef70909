"""What a belief fit may claim, in words. The comparison speaks first, and parameters only if it supports them."""

from typing import Any, Protocol

from revealed.agents.belief.learners import IDEAL
from revealed.irl.baselines import BASELINES, LAST_TRIAL
from revealed.irl.belief.comparison import SWAPPED
from revealed.irl.belief.fit import BeliefFit
from revealed.logs.events import counted
from revealed.report.belief import of_parameters, of_tables
from revealed.report.page import Panel
from revealed.report.tables import Table

_SPOKEN = {IDEAL: "the ideal observer, who knows the true world,", LAST_TRIAL: "a guess from the last trial"}
_NAMES_LISTED = 5


class OwnReport(Protocol):
    """What a report says of a fit's own estimates."""

    def claim(self, fit: Any) -> str: ...

    def cautions(self, fit: Any) -> list[str]: ...

    def panels(self, fit: Any) -> list[Panel]: ...

    def tables(self, fit: Any) -> list[Table]: ...


def finding(fit: BeliefFit) -> str:
    comparison, name = fit.comparison, fit.name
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
        advice = "" if rival in BASELINES else f" Fit the winner with --model {rival}."
        return (
            f"A rival wins: {_SPOKEN.get(rival, rival)} predicts these people clearly better than {name}. It loses "
            f"{comparison.against(rival, name)}. So the parameters of {name} are not findings about them.{advice}"
        )
    if not comparison.supports(name):
        return (
            f"This log does not support {name}: it loses {comparison.against(name, blind)} for {blind}, which ignores "
            f"every outcome. The best model is {best}. No parameter of this fit is a finding."
        )
    return own_report(fit).claim(fit)


def support(fit: BeliefFit) -> str:
    """Say how the model stands against its nearest rival and the best baseline, if it stands."""
    comparison, name = fit.comparison, fit.name
    if not comparison.supports(name):
        return ""
    others = comparison.losses.drop([name, SWAPPED], errors="ignore")
    tied = [other for other in others.index if not comparison.beats(name, other)]
    if tied:
        return f"The log does not tell it apart from {', '.join(tied)}."
    return "It clearly beats every rival." if len(others) > len(BASELINES) else "No rival was fitted."


def cautions(fit: BeliefFit) -> list[str]:
    found, comparison = [], fit.comparison
    if fit.converged is False and not fit.posterior:
        found.append("To let the search converge, raise --max-iterations.")
    if fit.method == "em":
        found.append(
            "EM is the paper's baseline. It does not approach the true beliefs, however much data it has."
        )
    people = comparison.people
    if 0 < len(lost := people.query("not above_chance")["person"]) < len(people):
        listed = ", ".join(map(str, lost[:_NAMES_LISTED])) + (", …" if len(lost) > _NAMES_LISTED else "")
        found.append(
            f"No model predicts {counted(len(lost), 'person', 'people')} clearly better than chance: {listed}. "
            "best_models.csv marks them, and none of their parameters is identified."
        )
    return found + own_report(fit).cautions(fit)


def own_report(fit: BeliefFit) -> OwnReport:
    """A fit has a posterior of named parameters, or else it has believed tables."""
    return of_parameters if fit.posterior else of_tables
