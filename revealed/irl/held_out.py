"""Holding events out of a fit, and comparing models on them (docs/inference.md, "Comparing models")."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, IntArray
from revealed.core.progress import Progress, silent
from revealed.irl.comparison import Comparison
from revealed.logs.events import EventLog

SAMPLE_EVENTS = 40_000
"""Only so many events are split, which bounds the cost of fitting each model once more."""
FOLDS = 4
EARLY = 3.0
"""The standard errors by which a model must lead for the later folds to be skipped. That allows for looking early."""
LEAST_PEOPLE, LEAST_EVENTS = 8, 20
_LEAST_CUT = 1_000  # no one person fills the sample

Predictor = Callable[[Any, Any, int], pd.DataFrame]
"""Learns from one log, and gives its chances [event, model] of the choices in a second (``Comparison.of``). Its own
model comes first. The number is added to its seed."""


class Split(NamedTuple):
    """Models learn from ``train``, and predict ``test``, where ``scored`` [event] marks the events that count."""

    train: Any
    test: Any
    scored: BoolArray
    description: str
    folds: Sequence[Callable[[], "Split"]] = ()
    """Make the further splits, which hold out other people."""

    def compare(
        self, rivals: Sequence[Predictor], others: Sequence[Predictor] = (), progress: Progress = silent
    ) -> Comparison:
        """Score the predictors, on further folds for as long as the two best ``rivals`` are close.

        If they still are, the first fold is fitted again with another seed, which shows the Monte Carlo error.
        """
        first, names = self._score([*rivals, *others], 0, progress)
        found, names = first, list(dict.fromkeys(names[: len(rivals)]))

        def close() -> bool:
            best = found.losses[names].sort_values().index
            return len(best) > 1 and not found.beats(best[0], best[1], EARLY)

        for fold in self.folds:
            if close():
                found = found.joined(fold()._score([*rivals, *others], 0, progress)[0])
        if not close():
            return found
        change = self._score(rivals, 1, progress)[0].nats[names] - first.nats[names]
        variance = np.maximum(change.sum() ** 2, (change**2).sum()) / 2 * found.scored / first.scored
        return replace(found, noise=np.sqrt(variance).to_dict())

    def _score(
        self, predictors: Sequence[Predictor], repeat: int, progress: Progress
    ) -> tuple[Comparison, list[str]]:
        """Also returns each one's own model. Of one that several give, such as a baseline, the last's chances count."""
        chances = []
        for done, predictor in enumerate(predictors):
            progress("Predicting held-out choices", done, len(predictors))
            chances.append(predictor(self.train, self.test, repeat))
        progress("Predicting held-out choices", len(predictors), len(predictors))
        table = pd.concat(chances, axis=1, join="inner")
        scored = table.loc[self.scored[table.index], ~table.columns.duplicated("last")]
        return Comparison.of(scored, self.test, self.description), [each.columns[0] for each in chances]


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
    log: EventLog, scored: BoolArray, event: str = "choice", room: int = SAMPLE_EVENTS
) -> Split | None:
    """Hold out a quarter of the people; of very few people, their last events; of a tiny log, nothing.

    Who is held out depends on the log alone, so that every seed estimates the same losses.

    Args:
        log: The fitted log.
        scored: Which of its events have a choice to predict.
        event: The task's word for one.
        room: The most events to use.
    """
    rng, offsets = np.random.default_rng([0, 1]), log.offsets[log.person_offsets]
    person = np.repeat(np.arange(len(log.people)), np.diff(offsets))
    rank = np.arange(len(log)) - offsets[person]
    sizes = np.diff(offsets).clip(max=max(_LEAST_CUT, room // len(log.people)))
    order = rng.permutation(len(sizes))
    sampled = order[np.cumsum(sizes[order]) <= room]
    kept, chooses = np.isin(person, sampled) & (rank < sizes[person]), np.isin(sampled, person[scored])

    def holding(out: BoolArray, predicted: BoolArray, description: str) -> Split:
        return Split(log.select(kept & ~out), log.select(predicted), (out & scored)[predicted], description)

    def fold(held: IntArray) -> Split:
        out = np.isin(person, held)
        return holding(out, kept & out, f"{len(held):,} held-out people")

    if chooses.sum() >= LEAST_PEOPLE:
        in_order = np.append(sampled[chooses], sampled[~chooses])
        later = [partial(fold, in_order[number::FOLDS]) for number in range(1, FOLDS)]
        split = fold(in_order[::FOLDS])._replace(folds=later)
    elif (kept & (out := rank >= np.ceil((1 - 1 / FOLDS) * sizes[person]))).any():
        split = holding(out, kept, f"the last quarter of each person's {event}s")
    else:
        return None
    return split if split.scored.sum() >= LEAST_EVENTS else None
