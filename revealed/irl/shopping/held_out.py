"""Holding clicks out of a fit, and scoring predictions of them beside the trivial predictors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, FloatArray
from revealed.irl.comparison import Comparison
from revealed.irl.shopping.markov import MarkovChain, fit_chains
from revealed.logs.events import ShoppingLog

SAMPLE_CLICKS, SAMPLE_CELLS = 40_000, 1_200_000
"""Only so many clicks, and clicks × pages, are split, which bounds the cost of fitting each model once more."""
HELD_OUT_SHARE = 0.25
LEAST_PEOPLE, LEAST_CLICKS = 8, 20
_LEAST_CUT = 1_000  # no one person fills the sample


@dataclass(frozen=True, eq=False)
class Split:
    """Models learn from ``train``, and predict ``test``, where ``scored`` [event] marks the clicks that count."""

    train: ShoppingLog
    test: ShoppingLog
    scored: BoolArray
    description: str


@dataclass(frozen=True, eq=False, repr=False)
class HeldOutLoss:
    """Nats per click, from each session's second click on, given that the session goes on. Less is better."""

    losses: pd.Series
    """Indexed [model]: the models first, then the three trivial predictors."""
    errors: pd.Series
    """The standard error of each model's difference from the best."""
    clicks: int
    description: str

    def __repr__(self) -> str:
        return f"Loss on {self.description}:\n{self.losses.round(3).to_string()}"

    def summary(self) -> dict[str, Any]:
        return {"on": self.description, "clicks": self.clicks, "loss": self.losses.to_dict()}


def split_log(log: ShoppingLog, seed: int) -> Split | None:
    """Hold out a quarter of the people; of very few people, their last clicks; of a tiny log, nothing."""
    rng, room = np.random.default_rng([seed, 1]), min(SAMPLE_CLICKS, SAMPLE_CELLS // len(log.pages))
    offsets = log.offsets[log.person_offsets]
    person = np.repeat(np.arange(len(log.people)), np.diff(offsets))
    position = np.arange(len(log)) - offsets[person]
    sizes = np.diff(offsets).clip(max=max(_LEAST_CUT, room // len(log.people)))
    order = rng.permutation(len(sizes))
    sampled = order[np.cumsum(sizes[order]) <= room]
    kept = np.isin(person, sampled) & (position < sizes[person])
    goes_on = np.isin(sampled, log.session_person[log.lengths > 1])
    if goes_on.sum() >= LEAST_PEOPLE:
        held = np.concatenate(
            [
                people[: round(HELD_OUT_SHARE * len(people))]
                for people in (sampled[goes_on], sampled[~goes_on])
            ]
        )
        out = np.isin(person, held)
        predicted, description = kept & out, f"{len(held):,} held-out people"
    else:
        out = position >= np.ceil((1 - HELD_OUT_SHARE) * sizes[person])
        predicted, description = kept, "the last quarter of each person's clicks"
    if (kept & out & (log.positions > 0)).sum() < LEAST_CLICKS:
        return None
    return Split(log.select(kept & ~out), log.select(predicted), out[predicted], description)


def score_predictions(split: Split, predictions: Mapping[str, FloatArray]) -> HeldOutLoss | None:
    """Score each model's probabilities [event, page] for ``split.test``, if any session there goes on."""
    chances = {
        name: values[np.arange(len(split.test)), split.test.clicks] for name, values in predictions.items()
    }
    return score_clicks(split.test, split.scored, chances, fit_chains(split.train), split.description)


def score_clicks(
    test: ShoppingLog,
    scored: BoolArray,
    chances: dict[str, FloatArray],
    chains: Mapping[str, MarkovChain],
    description: str,
) -> HeldOutLoss | None:
    """Score each model's probability of the clicks made [event], beside the baselines ``chains``."""
    scored = scored & (test.positions > 0)
    if not scored.any():
        return None
    chances = chances | {name: chain.chances(test) for name, chain in chains.items()}
    each = -np.log(pd.DataFrame(chances)[scored].clip(lower=1e-300))
    session = np.arange(len(test.lengths)).repeat(test.lengths)[scored]
    comparison = Comparison.of(each, test.session_person[session], session)
    table = comparison.gaps(each.columns, comparison.losses.index[0]).set_index(each.columns)
    return HeldOutLoss(
        table["loss"].rename(None), table["standard_error"].rename(None), len(each), description
    )
