"""Guesses that know nothing of beliefs: chance, action frequencies, and frequencies after each kind of trial."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from revealed.agents.belief.learner import Rules
from revealed.core.arrays import FloatArray, IntArray
from revealed.logs.events import MISSED, BeliefLog

LAST_TRIAL, FREQUENCIES, CHANCE = "last trial", "frequencies", "chance"


@dataclass(frozen=True, eq=False)
class Baselines:
    """What the guesses keep of a fitted log. A symbol is ``action * observations + observation``; -1 is none."""

    counts: FloatArray
    """[symbol of the trial before, action]"""
    endings: IntArray
    """The symbol of each session's last trial."""

    @classmethod
    def of(cls, log: BeliefLog, rules: Rules) -> Self:
        played = log.actions != MISSED
        counts = np.zeros((rules.actions * rules.observations + 1, rules.actions))
        np.add.at(counts, (_before(log, rules)[played], log.actions[played]), 1)
        return cls(counts, _symbols(log, rules)[log.offsets[1:] - 1])

    def surprises(self, test: BeliefLog, rules: Rules, continued: IntArray) -> pd.DataFrame:
        """Return each guess's −log p [event, guess]. ``continued`` [session] is the fitted session, or -1."""
        before = _before(test, rules)
        before[test.offsets[:-1]] = np.where(continued < 0, -1, self.endings[continued])
        counts, chosen = self.counts, test.actions
        return _guesses(
            test,
            rules,
            counts.sum(axis=0)[chosen],
            counts.sum(),
            counts[before, chosen],
            counts.sum(axis=1)[before],
        )


def held_out_surprises(log: BeliefLog, rules: Rules) -> pd.DataFrame:
    """Return each guess's −log p [event, guess], counting the other people's trials and the person's earlier ones."""
    person = np.repeat(log.session_person, log.lengths)
    trials = pd.DataFrame(
        {
            "person": person,
            "played": log.actions != MISSED,
            "action": log.actions,
            "before": _before(log, rules),
        }
    )

    def count(*keys: str) -> FloatArray:
        still_to_come = trials.groupby(["person", *keys]).cumcount(ascending=False) + 1
        return np.asarray(trials.groupby(list(keys))["person"].transform("size") - still_to_come, dtype=float)

    return _guesses(
        log, rules, count("action"), count("played"), count("before", "action"), count("before", "played")
    )


def surprises(probabilities: FloatArray, actions: IntArray) -> FloatArray:
    """Return −log p of each action taken [event], which is 0 on a missed trial."""
    chances = np.maximum(probabilities[np.arange(len(actions)), actions], 1e-300)
    return np.where(actions == MISSED, 0, -np.log(chances))


def _guesses(
    log: BeliefLog,
    rules: Rules,
    alike: FloatArray,
    total: FloatArray,
    alike_after: FloatArray,
    total_after: FloatArray,
) -> pd.DataFrame:
    overall = (alike + 1) / (total + rules.actions)
    chances = {
        LAST_TRIAL: (alike_after + overall) / (total_after + 1),
        FREQUENCIES: overall,
        CHANCE: 1 / rules.actions,
    }
    return -np.log(pd.DataFrame(chances)).mul(log.actions != MISSED, axis=0)


def _symbols(log: BeliefLog, rules: Rules) -> IntArray:
    return np.where(log.actions == MISSED, -1, log.actions * rules.observations + rules.outcomes(log)[0])


def _before(log: BeliefLog, rules: Rules) -> IntArray:
    return np.where(log.positions == 0, -1, np.roll(_symbols(log, rules), 1))
