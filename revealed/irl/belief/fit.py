"""What every belief estimator returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learners import MODELS
from revealed.agents.belief.protocol import BeliefAgent
from revealed.core.arrays import FloatArray
from revealed.envs.belief.task import MAX_STEPS, BeliefTask
from revealed.irl.baselines import Baselines, surprises
from revealed.irl.belief.comparison import BeliefComparison
from revealed.irl.belief.contest import ModelComparison
from revealed.irl.belief.information import Information
from revealed.irl.fit import Fit
from revealed.logs.events import KEYS, MISSED, BeliefLog
from revealed.logs.options import LogOptions
from revealed.logs.reading import Source, read_belief_log
from revealed.logs.sequences import Sequences

KEPT = ("baselines", "information", "comparison")
"""What every saved belief fit keeps of its log."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BeliefFit(Fit, ABC):
    """A model of beliefs, fitted to a log. Its comparison and its tables by trial are made on first use."""

    event = "trial"

    rules: Rules
    contest: ModelComparison | None = None
    """The rivals, and how to score them."""

    @property
    def overview(self) -> pd.DataFrame:
        return self.information.parameters

    @abstractmethod
    def infer(self, log: BeliefLog) -> pd.DataFrame:
        """Return the belief with which each choice of ``log`` was made, from the session's earlier trials only."""

    @abstractmethod
    def agent(self, people: int | None = None, seed: int | np.random.Generator = 0) -> BeliefAgent:
        """Return an agent for ``rollout_belief``: the fitted people, or this many new ones from their population."""

    @abstractmethod
    def _analyse(self) -> Information: ...

    @abstractmethod
    def replay(self, log: BeliefLog) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return p(action) [event, action] and the model's own quantities [event], with the fit as it stands.

        Every session starts afresh, and nothing more is learned about anybody.
        """

    @property
    def task(self) -> BeliefTask:
        """The world that people were in. A bandit that is known only by its log has none."""
        if self.rules.task is None:
            raise ValueError("A bandit is known only by its log, so this fit has no task.")
        return self.rules.task

    def codes(self, log: BeliefLog | None = None) -> Codes:
        """Return what the fitted log, or else ``log``, calls the ``actions`` and ``observations``, in order."""
        return Codes.of((log and log.reader_state) or self.outline.reader_state, self.rules)

    def sequences(self, log: BeliefLog) -> Sequences:
        return self.rules.trials(log)

    def choice_names(self, log: BeliefLog) -> Sequence[object]:
        return self.codes(log).actions

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines.of(self.sequences(self.log), self.rules.actions, self.rules.observations)

    @cached_property
    def information(self) -> Information:
        """What the log can and cannot tell."""
        return self._analyse()

    @cached_property
    def comparison(self) -> BeliefComparison:
        assert self.contest
        return self.contest.result()

    @cached_property
    def beliefs(self) -> pd.DataFrame:
        """The table of ``beliefs.csv``: the inferred belief at every step of the fitted log."""
        return self.infer(self.log)

    @cached_property
    def _replayed(self) -> tuple[FloatArray, dict[str, FloatArray]]:
        return self.replay(self.log)

    @cached_property
    def trialwise(self) -> pd.DataFrame:
        """The table of ``trialwise.csv``: values, prediction errors, surprise and entropy, in nats."""
        chances, own = self._replayed
        held = self.beliefs.columns.drop([*KEYS, "action"])
        columns = {name: column for name, column in own.items() if name not in held}
        states = self.beliefs.filter(regex=r"^(state_\d+|belief)$").to_numpy().clip(0, 1)
        if states.size:
            columns["entropy"] = entr(np.c_[states, 1 - states] if states.shape[1] == 1 else states).sum(
                axis=1
            )
        columns["choice_entropy"] = entr(chances).sum(axis=1)
        columns["choice_surprise"] = np.where(
            self.log.actions == MISSED, np.nan, surprises(chances, self.log.actions)
        )
        return self.codes().by_trial(
            self.log, {name: own.astype(np.float32) for name, own in columns.items()}
        )

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "model": self.name,
            **self.codes()._asdict(),
            "pay": self.rules.scale._asdict() if self.rules.span else None,
            "information": self.information.summary(),
            "comparison": self.comparison.verdict(self.name),
        }

    def tables(self) -> dict[str, Any]:
        """A loaded fit has none with a row for each trial."""
        by_trial = {"beliefs.csv": self.beliefs, "trialwise.csv": self.trialwise} if self.origin.log else {}
        return by_trial | {"models.csv": self.comparison.table, "best_models.csv": self.comparison.people}

    def settled(self) -> dict[str, Any]:
        return {"model": self.name, "rivals": "none"} if self.name in MODELS else {"rivals": "none"}


def task_symbols(task: BeliefTask | None) -> dict[str, Any]:
    """Return what the log reader needs to know of a task; None is a bandit that is known only by its log."""
    if task is None:
        return {"bandit": True}
    return {
        "actions": task.action_names or task.actions,
        "observations": task.observation_names or task.observations,
    }


def read_for_task(
    source: BeliefLog | Source, task: BeliefTask | None, options: LogOptions | None = None
) -> BeliefLog:
    """Read a log, and refuse one that does not suit ``task`` or is past the limit on length."""
    log = read_belief_log(source, options, **task_symbols(task))
    if (half := (log.actions < 0) != (log.observations < 0)).any():
        person, session, step = log.table[list(KEYS)].iloc[int(half.argmax())]
        raise ValueError(f"Step {step} of session {session!r} of {person!r} has only half of a missed trial.")
    if log.lengths.max() > MAX_STEPS:
        person, session = log.sessions.iloc[int(log.lengths.argmax())]
        raise ValueError(
            f"Session {session!r} of {person!r} is longer than the limit of {MAX_STEPS:,} trials."
        )
    return log
