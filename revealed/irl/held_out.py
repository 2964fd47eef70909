"""Holding events out of a fit, and comparing models on them (docs/inference.md, "Comparing models")."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray
from revealed.core.progress import Progress, silent
from revealed.irl.comparison import Comparison
from revealed.logs.events import EventLog

SAMPLE_EVENTS = 40_000
"""Only so many events are split, which bounds the cost of fitting each model once more."""
HELD_OUT_SHARE = 0.25
LEAST_PEOPLE, LEAST_EVENTS = 8, 20
_LEAST_CUT = 1_000  # no one person fills the sample

Predictor = Callable[[Any, Any], pd.DataFrame]
"""Learns from one log, and gives its chances [event, model] of the choices in a second (``Comparison.of``)."""


class Split(NamedTuple):
    """Models learn from ``train``, and predict ``test``, where ``scored`` [event] marks the events that count."""

    train: Any
    test: Any
    scored: BoolArray
    description: str

    def compare(self, predictors: Sequence[Predictor], progress: Progress = silent) -> Comparison:
        """Score the ``predictors``. Of a model that several give, such as a baseline, the last one's chances count."""
        chances = []
        for done, predictor in enumerate(predictors, 1):
            chances.append(predictor(self.train, self.test))
            progress("Predicting held-out choices", done, len(predictors))
        table = pd.concat(chances, axis=1, join="inner")
        scored = table.loc[self.scored[table.index], ~table.columns.duplicated("last")]
        return Comparison.of(scored, self.test, self.description)


def split_in_time(log: EventLog, scored: BoolArray, share: float, event: str = "choice") -> Split:
    """Hold out the last ``share`` of each person's ``scored`` events, for models that learn nothing of a new person.

    Unlike ``split_log``, it splits any log of two events, and its test log continues the sessions of the other.
    """
    counts = pd.Series(scored).groupby(log.session_person.repeat(log.lengths))
    total = counts.transform("sum")
    later = np.array(counts.cumsum() > total - np.round(share * total))
    later[-1] |= not later.any()
    description = f"the last {share:.0%} of each person's {event}s, each predicted from earlier {event}s"
    return Split(log.select(~later), log.select(later), scored[later], description)


def split_log(
    log: EventLog, scored: BoolArray, seed: int, event: str = "choice", room: int = SAMPLE_EVENTS
) -> Split | None:
    """Hold out a quarter of the people; of very few people, their last events; of a tiny log, nothing.

    Args:
        log: The fitted log.
        scored: Which of its events have a choice to predict.
        seed: Of the people who are held out.
        event: The task's word for one.
        room: The most events to use.
    """
    rng, offsets = np.random.default_rng([seed, 1]), log.offsets[log.person_offsets]
    person = np.repeat(np.arange(len(log.people)), np.diff(offsets))
    rank = np.arange(len(log)) - offsets[person]
    sizes = np.diff(offsets).clip(max=max(_LEAST_CUT, room // len(log.people)))
    order = rng.permutation(len(sizes))
    sampled = order[np.cumsum(sizes[order]) <= room]
    kept, chooses = np.isin(person, sampled) & (rank < sizes[person]), np.isin(sampled, person[scored])
    if chooses.sum() >= LEAST_PEOPLE:
        strata = sampled[chooses], sampled[~chooses]
        held = np.concatenate([people[: round(HELD_OUT_SHARE * len(people))] for people in strata])
        out = np.isin(person, held)
        predicted, description = kept & out, f"{len(held):,} held-out people"
    else:
        out = rank >= np.ceil((1 - HELD_OUT_SHARE) * sizes[person])
        predicted, description = kept, f"the last quarter of each person's {event}s"
    if (kept & out & scored).sum() < LEAST_EVENTS:
        return None
    return Split(log.select(kept & ~out), log.select(predicted), (out & scored)[predicted], description)
