"""Guesses that need no model: chance, the frequencies of choices, and their frequencies after each kind of trial.

They read the columns ``choice`` and any ``observation`` and ``closed``. A trial's *symbol* is
``choice * observations + observation``, and -1 stands for none.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.logs.sequences import Sequences

LAST_TRIAL, FREQUENCIES, CHANCE = BASELINES = "last trial", "frequencies", "chance"


@storable()
@dataclass(frozen=True, eq=False)
class Baselines:
    """What the guesses keep of a fitted log."""

    names: ClassVar[tuple[str, ...]] = BASELINES

    counts: FloatArray
    """Indexed [symbol of the trial before, choice]."""
    endings: IntArray
    """The symbol of each session's last trial."""

    @classmethod
    def of(cls, trials: Sequences, actions: int, observations: int = 1) -> Self:
        """Count the choices of ``trials``, in a task with so many ``actions`` and ``observations``."""
        symbols, made = _symbols(trials, observations), trials["choice"] >= 0
        counts = np.zeros((actions * observations + 1, actions))
        np.add.at(counts, (_before(trials, symbols)[made], trials["choice"][made]), 1)
        return cls(counts, symbols[trials.offsets[1:] - 1])

    def chances(self, trials: Sequences, continued: IntArray) -> pd.DataFrame:
        """Return each guess's chance [event, guess] of the choice made.

        ``continued`` [session] is the fitted session that each goes on from, or -1.
        """
        counts, chosen, actions = self.counts, trials["choice"], self.counts.shape[1]
        before = _before(trials, _symbols(trials, (len(counts) - 1) // actions))
        before[trials.offsets[:-1]] = np.where(continued < 0, -1, self.endings[continued])
        opened, kind = _open_sets(trials, actions)
        return _guesses(
            opened.sum(axis=1)[kind],
            counts.sum(axis=0)[chosen],
            (opened @ counts.sum(axis=0))[kind],
            counts[before, chosen],
            (counts @ opened.T)[before, kind],
        )


def held_out_chances(trials: Sequences, actions: int, observations: int = 1) -> pd.DataFrame:
    """Return each guess's chance [event, guess], counting the other people's trials and the person's earlier ones."""
    opened, kind = _open_sets(trials, actions)
    table = pd.DataFrame(
        {
            "open": kind,
            "person": trials.event_person,
            "made": trials["choice"] >= 0,
            "choice": trials["choice"],
            "before": _before(trials, _symbols(trials, observations)),
        }
    )

    def count(*keys: str) -> FloatArray:
        keys += ("open",)
        still_to_come = table.groupby(["person", *keys]).cumcount(ascending=False) + 1
        return np.asarray(table.groupby(list(keys))["person"].transform("size") - still_to_come, dtype=float)

    return _guesses(
        opened.sum(axis=1)[kind],
        count("choice"),
        count("made"),
        count("before", "choice"),
        count("before", "made"),
    )


def chosen(probabilities: FloatArray, choices: IntArray) -> FloatArray:
    """Return the chance [event] of each choice made, from ``probabilities`` [event, choice]."""
    return probabilities[np.arange(len(choices)), choices]


def surprises(probabilities: FloatArray, choices: IntArray) -> FloatArray:
    """Return −log p [event] of each choice made, and 0 where none was."""
    return np.where(choices < 0, 0, -np.log(np.maximum(chosen(probabilities, choices), 1e-300)))


def _guesses(
    actions: IntArray, alike: FloatArray, total: FloatArray, alike_after: FloatArray, total_after: FloatArray
) -> pd.DataFrame:
    overall = (alike + 1) / (total + actions)
    after = (alike_after + overall) / (total_after + 1)
    return pd.DataFrame({LAST_TRIAL: after, FREQUENCIES: overall, CHANCE: 1 / actions})


def _open_sets(trials: Sequences, actions: int) -> tuple[IntArray, IntArray]:
    """Return the different sets [set, action] of actions on offer, and each event's."""
    kind, closed = pd.factorize(trials.columns.get("closed", 0 * trials["choice"]))
    return 1 - (closed[:, None] >> np.arange(actions).clip(max=63) & 1), kind


def _symbols(trials: Sequences, observations: int) -> IntArray:
    seen = trials["observation"].clip(0) if observations > 1 else 0
    return np.where(trials["choice"] < 0, -1, trials["choice"] * observations + seen)


def _before(trials: Sequences, symbols: IntArray) -> IntArray:
    return np.where(trials.positions == 0, -1, np.roll(symbols, 1))
