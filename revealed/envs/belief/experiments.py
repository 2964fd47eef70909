"""Experiments that are given by a schedule of trials: the six standard tasks, and a user's own (docs/experiments.md).

A schedule's columns are indexed [session, step]. Those with a further axis of actions say what each would bring: its
``pay``, which is NaN without feedback, and any other outcome. The rest are shown before the choice.
``open`` has a bit for each action that is on offer.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
from numpy.random import Generator

from revealed.core.arrays import IntArray

Columns = dict[str, np.ndarray]
Shape = tuple[int, int]

TWO_STEP, CHOICE = "two-step", "choice"
COMMON = 0.7
"""The chance that a rocket of the two-step task goes to its own planet."""
_PAIRS = np.array(list(permutations(range(6), 2)))


@dataclass(frozen=True, eq=False, repr=False)
class Experiment:
    """A task whose trials are drawn before it is played."""

    name: str
    actions: int = 2
    steps: int = 200
    """The usual length of a session, in choices."""
    design: Callable[[Generator, Shape], Columns] | None = None
    """Draws the schedule."""
    stimuli: tuple[str, ...] = ()
    """The codes that the column ``stimulus`` numbers."""
    table: Columns = field(default_factory=dict)
    """A user's schedule. Its columns replace those of the ``design``."""

    def __repr__(self) -> str:
        return self.name

    def draw(self, rng: Generator, sessions: int, steps: int, in_turn: bool = True) -> Columns:
        """Return a schedule. Where it has a ``chance``, an action's ``pay``, or else 1, comes only so often.

        Sessions take those of the ``table`` ``in_turn``, or else from a random one on.
        """
        drawn = self.design(rng, (sessions, steps)) if self.design else {}
        if self.table:
            drawn = {name: column for name, column in drawn.items() if column.ndim < 3 or name == "planet"}
        trials = np.arange(steps) // (2 if self.name == TWO_STEP else 1)
        taken = np.arange(sessions) + (0 if in_turn else rng.integers(2**30))
        for name, column in self.table.items():
            drawn[name] = column.take(taken % column.shape[0], 0).take(trials % column.shape[1], 1)
        if (chance := drawn.pop("chance", None)) is not None:
            drawn["pay"] = drawn.get("pay", 1.0) * np.where(
                np.isnan(chance), np.nan, rng.random(chance.shape) < chance
            )
        return drawn


def respond(trial: Columns, actions: IntArray, last: IntArray) -> Columns:
    """Return what ``actions`` [session] bring in one ``trial`` of a schedule, after the observations ``last``."""
    sessions = np.arange(len(actions))
    if "planet" not in trial:
        return {name: column[sessions, actions] for name, column in trial.items() if column.ndim > 1}
    place = places(last)
    pay = trial["pay"][sessions, actions + 2 * (place == 2)] * (place > 0)
    return {"pay": pay, "observation": np.where(place, pay > 0, 2 + trial["planet"][sessions, actions])}


def places(observations: IntArray) -> IntArray:
    """Return where people are in the two-step task after these observations: at home (0), or on planet 1 or 2."""
    return np.asarray((observations == 2) + 2 * (observations == 3))


def _go_nogo(rng: Generator, shape: Shape) -> Columns:
    """The right response brings the cue's better outcome 80% of the time, and the wrong one 20%."""
    cue = _shuffled(rng, shape, 4)
    better = rng.random((*shape, 2)) < np.where((cue[..., None] < 2) == np.arange(2), 0.8, 0.2)
    return {"stimulus": cue, "pay": 1.0 * better - cue[..., None] % 2}


def _iowa(rng: Generator, shape: Shape) -> Columns:
    """Decks A and B lose 25 a card on average, and C and D win as much (Bechara and others, 1994)."""
    gain, spread = np.tile([100.0, 100, 50, 50], (*shape, 1)), rng.integers(-2, 3, (*shape, 4))
    loss = ([250, 1250, 50, 250] + spread * [50, 0, 12.5, 0]) * (
        rng.random(gain.shape) < [0.5, 0.1, 0.5, 0.1]
    )
    return {"gain": gain, "loss": 0 - loss, "pay": gain - loss}


def _selection(rng: Generator, shape: Shape) -> Columns:
    """Symbols 1 to 6 pay 80, 20, 70, 30, 60 and 40% of the time. The last quarter has any pair, and no feedback."""
    transfer = np.arange(shape[1]) >= 0.75 * shape[1]
    trained = np.flatnonzero((_PAIRS[:, 0] % 2 == 0) & (_PAIRS[:, 1] == _PAIRS[:, 0] + 1))
    pair = np.where(transfer, _shuffled(rng, shape, len(_PAIRS)), trained[_shuffled(rng, shape, 3)])
    chance = np.array([0.8, 0.2, 0.7, 0.3, 0.6, 0.4])[_PAIRS[pair, ::-1]]
    return {"stimulus": pair, "chance": np.where(transfer[:, None], np.nan, chance)}


def _two_step(rng: Generator, shape: Shape) -> Columns:
    """Each arm's chance of pay walks by 0.025 a trial, reflected at 0.25 and 0.75. A trial takes two steps."""
    walk = rng.random((shape[0], 1, 4)) + rng.normal(0, 0.025 / np.sqrt(2), (*shape, 4)).cumsum(axis=1)
    rare = rng.random((*shape, 1)) > COMMON
    return {"planet": np.arange(2) ^ rare, "chance": 0.25 + abs(walk % 1 - 0.5)}


def _risk(rng: Generator, shape: Shape) -> Columns:
    """Four gambles in five may win or lose, against nothing. The others may only win, against a sure amount."""
    mixed = _shuffled(rng, shape, 5) > 0
    gain = 1.0 * rng.integers(2, np.where(mixed, 13, 31))
    loss, cert = gain * rng.uniform(0.25, 2, shape), gain * rng.uniform(0.2, 0.6, shape)
    return {"gain": gain, "loss": 0 - mixed * loss.round(2), "cert": ~mixed * cert.round(2)}


def _discounting(rng: Generator, shape: Shape) -> Columns:
    """10 now, or up to five times as much after 1 to 180 days."""
    delay = np.array([1.0, 7, 14, 30, 90, 180])[_shuffled(rng, shape, 6)]
    later = (10 * 5 ** rng.uniform(0.03, 1, shape)).round(1)
    return {
        "amount_sooner": 10 + 0 * later,
        "delay_sooner": 0 * delay,
        "amount_later": later,
        "delay_later": delay,
    }


def _shuffled(rng: Generator, shape: Shape, count: int) -> IntArray:
    """Return the numbers below ``count``, equally often in each session and in a random order."""
    return rng.permuted(np.tile(np.arange(shape[1]) % count, (shape[0], 1)), axis=1)


EXPERIMENTS = {
    each.name: each
    for each in (
        Experiment(
            "go-nogo", 2, 240, _go_nogo, ("go to win", "go to avoid", "no go to win", "no go to avoid")
        ),
        Experiment("iowa", 4, 100, _iowa),
        Experiment(
            "selection", 2, 240, _selection, tuple(f"{first}{second}" for first, second in _PAIRS + 1)
        ),
        Experiment(TWO_STEP, 2, 400, _two_step),
        Experiment("risk", 2, 140, _risk),
        Experiment("discounting", 2, 120, _discounting),
        Experiment(CHOICE),
    )
}
