"""The sessions that a report compares: by a label, by segment, and by whether their visitor came back."""

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray
from revealed.core.intervals import INTERVAL
from revealed.experiments.goals.analysis import GoalAnalysis
from revealed.experiments.goals.traffic import rate_interval
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.labels import MISSING, OTHER
from revealed.irl.shopping.browsing.sessions import viewed
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.logs.events import ShoppingLog
from revealed.logs.goals import find_goal

VISITS, SEGMENT = "by visits", "by segment"


def compare_visitors(
    log: ShoppingLog, goal: GoalAnalysis | None, formula: Formula | None, segments: pd.DataFrame | None
) -> dict[str, pd.DataFrame]:
    """Return ``compare_groups`` for each way of dividing the sessions that gives two groups or more.

    A session has its own value of each label of the ``formula``, and its person's chances of the ``segments``
    (``segments.csv``).
    """
    kept, groups = without_crawlers(log), {}
    for label in formula.categorical if formula else ():
        names = list(dict.fromkeys([label.names[label.reference], *label.names, MISSING, OTHER]))
        values = kept.session_labels(label.label).astype(object).fillna(MISSING)
        groups[f"by {label.label}"] = pd.get_dummies(
            pd.Categorical(values.where(values.isin(names), OTHER), names)
        )
    if segments is not None:
        chances = segments["chance"].to_numpy().reshape(len(log.people), -1)
        names = [f"segment {number + 1}" for number in range(chances.shape[1])]
        groups[SEGMENT] = pd.DataFrame(
            chances[log.people.get_indexer(kept.people)[kept.session_person]], columns=names
        )
    returning = (np.diff(kept.person_offsets) > 1)[kept.session_person]
    groups[VISITS] = pd.DataFrame({"came once": ~returning, "came back": returning})
    groups = {name: each.loc[:, each.sum() >= 1] for name, each in groups.items()}
    converts = np.logical_or.reduceat(find_goal(kept, goal.goal).reached, kept.offsets[:-1]) if goal else None
    steps = list(goal.funnel.index[1:-1]) if goal else []
    return {
        name: compare_groups(kept, each, converts, steps, goal.level if goal else INTERVAL)
        for name, each in groups.items()
        if each.shape[1] > 1
    }


def compare_groups(
    log: ShoppingLog,
    groups: pd.DataFrame,
    converts: BoolArray | None,
    steps: list[str],
    interval: float = INTERVAL,
) -> pd.DataFrame:
    """Describe the sessions of each group, given their chances of belonging, ``groups`` [session, group].

    The columns are ``sessions``, ``views`` in one, and the share that reaches each of ``steps``, as ``reach: PAGE``.
    Given who ``converts`` [session], there is the ``conversion`` rate from ``lower`` to ``upper``, and its
    ``difference`` from the first group's, from ``difference_lower`` to ``difference_upper`` (Newcombe's interval).
    """
    members, reached = (groups.astype(float).rename(columns=str).T, viewed(log))
    sizes = members.sum(axis=1)
    measures = {"views": log.lengths} | {
        f"reach: {page}": reached[:, log.pages.index(page)] for page in steps
    }
    table = pd.DataFrame(
        {"sessions": sizes.round().astype(int)}
        | {name: members @ each / sizes for name, each in measures.items()}
    )
    if converts is not None:
        rate = (members @ converts / sizes).to_numpy()
        lower, upper, _ = np.transpose(
            [rate_interval(converts, log.session_person, each, interval) for each in members.to_numpy()]
        )
        below, above, gap = rate - lower, upper - rate, np.append(np.nan, rate[1:] - rate[0])
        table = table.assign(
            conversion=rate,
            lower=lower,
            upper=upper,
            difference=gap,
            difference_lower=gap - np.hypot(below, above[0]),
            difference_upper=gap + np.hypot(above, below[0]),
        )
    return table.rename_axis("group")
