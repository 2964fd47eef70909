"""What ``revealed fit shopping`` finds out with a fit: its checks, and the answers to its questions."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from revealed.core.progress import Progress
from revealed.experiments.goals.analysis import GoalAnalysis, analyse_goal
from revealed.experiments.goals.forecast import Change
from revealed.experiments.goals.visitors import compare_visitors
from revealed.experiments.shopping.assessment import ShoppingAssessment, assess_shopping
from revealed.experiments.shopping.what_if import parse_what_if
from revealed.irl.shopping.fit import ShoppingFit


class Findings(NamedTuple):
    fit: ShoppingFit
    assessment: ShoppingAssessment
    goal: GoalAnalysis | None
    groups: Mapping[str, pd.DataFrame]
    what_ifs: Mapping[Change, pd.DataFrame]

    def summary(self) -> dict[str, Any]:
        optional = {
            "goal": self.goal and self.goal.summary(),
            "groups": {name: table.reset_index() for name, table in self.groups.items()},
            "what_if": {str(change): table.reset_index() for change, table in self.what_ifs.items()},
        }
        return self.assessment.summary() | {name: part for name, part in optional.items() if part}


def find(fit: ShoppingFit, what_ifs: Sequence[str], progress: Progress) -> Findings:
    """Check ``fit``, analyse any goal, and forecast each change that ``--what-if`` gave."""
    settings, changes = fit.origin.settings, [parse_what_if(text, fit.log.pages) for text in what_ifs]
    goal = analyse_goal(fit, seed=settings.seed, progress=progress) if getattr(fit, "goal", None) else None
    return Findings(
        fit,
        assess_shopping(fit, seed=settings.seed, progress=progress),
        goal,
        compare_visitors(fit.log, goal, settings.by, fit.segments),
        {
            each: fit.what_if(each.page, each.factor, source=each.source, seed=settings.seed)
            for each in changes
        },
    )
