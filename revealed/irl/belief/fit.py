"""What every belief estimator returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learners import MODELS
from revealed.agents.belief.rollout import BeliefAgent
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.plugins import is_plugin
from revealed.envs.belief.task import MAX_STEPS, BeliefTask
from revealed.irl.baselines import Baselines, surprises
from revealed.irl.belief.comparison import BeliefComparison
from revealed.irl.belief.information import Information
from revealed.irl.belief.rivals import Rivals
from revealed.irl.fit import Fit
from revealed.logs.events import KEYS, MISSED, BeliefLog
from revealed.logs.options import LogOptions
from revealed.logs.reading import Source, read_belief_log
from revealed.logs.sequences import Sequences

KEPT, UNSAVED = ("baselines", "information", "comparison"), ("rivals", "held_out")
"""What every saved belief fit keeps of its log, and the fields that it leaves out."""

Replay = tuple[FloatArray, dict[str, FloatArray]]
"""p(action) [event, action], and by name the model's own quantities [event]."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BeliefFit(Fit, ABC):
    """A model of beliefs, fitted to a log. Its comparison and its tables by trial are made on first use."""

    event = "trial"

    rules: Rules
    rivals: Rivals | None = None
    """The models to compare it with."""
    held_out: BeliefComparison | None = None
    """Their comparison, if the model was chosen by it."""

    @cached_property
    @abstractmethod
    def information(self) -> Information:
        """What the log can and cannot tell."""

    @abstractmethod
    def replay(self, log: BeliefLog) -> Replay:
        """Play ``log`` with the fit as it stands: every session starts afresh, and nothing is learned about anybody."""

    @abstractmethod
    def new_people(self, count: int, rng: np.random.Generator, draw: int | None = None) -> Any:
        """Draw new people [person, ...] from the fitted population, or from one ``draw`` of it."""

    @abstractmethod
    def players(self, drawn: Any = None, task: Any = None) -> BeliefAgent:
        """Return the people whom ``new_people`` has ``drawn``, or the fitted ones, for their ``task`` or another."""

    def drawn_players(self, log: BeliefLog, count: int) -> Iterator[tuple[BeliefAgent, IntArray | None]]:
        """Yield the fitted people under so many draws, each with its values' row for each event of ``log``."""
        return ((self.players(), None) for _ in range(count))

    def agent(self, people: int | None = None, seed: int | np.random.Generator = 0) -> BeliefAgent:
        """Return an agent for ``rollout_belief``: the fitted people, or this many new ones from their population."""
        return self.players(None if people is None else self.new_people(people, np.random.default_rng(seed)))

    def infer(self, log: BeliefLog) -> pd.DataFrame:
        """Return the belief, or else the values, behind each choice of ``log``, from earlier trials only."""
        return self._beliefs(log, self.replay(log)[1])

    @property
    def task(self) -> BeliefTask:
        """The world that people were in. A bandit that is known only by its log has none."""
        if self.rules.task is None:
            raise ValueError(
                "A bandit or an experiment is known only by its log, so this fit has no task to play or to change. "
                "That takes a task file with its rules."
            )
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
    def comparison(self) -> BeliefComparison:
        return self.held_out or self.origin.task.compare(self)

    @cached_property
    def _replayed(self) -> Replay:
        return self.replay(self.log)

    @cached_property
    def beliefs(self) -> pd.DataFrame:
        """The table of ``beliefs.csv``: the inferred belief at every step of the fitted log."""
        return self._beliefs(self.log, self._replayed[1])

    def _beliefs(self, log: BeliefLog, columns: dict[str, FloatArray]) -> pd.DataFrame:
        held = [name for name in columns if name not in ("prediction_error", "surprise")]
        names = [name for name in held if name.startswith(("belief", "state_"))] or held
        return self.codes(log).by_trial(
            log, {name: columns[name].astype(np.float32, copy=False) for name in names}
        )

    @cached_property
    def trialwise(self) -> pd.DataFrame:
        """The table of ``trialwise.csv``: values, prediction errors, surprise and entropy, in nats."""
        (chances, own), actions = self._replayed, self.log.actions
        columns = {
            name: column for name, column in own.items() if name not in self.beliefs.columns[len(KEYS) + 1 :]
        }
        states = self.beliefs.filter(regex=r"^(state_\d+|belief)$").to_numpy().clip(0, 1)
        if states.size:
            columns["entropy"] = entr(np.c_[states, 1 - states] if states.shape[1] == 1 else states).sum(
                axis=1
            )
        columns["choice_entropy"] = entr(chances).sum(axis=1)
        columns["choice_surprise"] = np.where(actions == MISSED, np.nan, surprises(chances, actions))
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
        named = {"model": self.name} if self.name in MODELS or is_plugin(self.name) else {}
        return named | {"rivals": "none"}


def read_for_task(
    source: BeliefLog | Source, task: BeliefTask | None, options: LogOptions | None = None, **reading: Any
) -> BeliefLog:
    """Read a log, and refuse one that does not suit ``task`` or is past the limit on length. None is a bandit.

    ``reading`` is the ``inputs`` and the ``layout``.
    """
    if task is None:
        log = read_belief_log(source, options, bandit=True, **reading)
    else:
        actions, observations = task.action_names or task.actions, task.observation_names or task.observations
        log = read_belief_log(source, options, actions=actions, observations=observations, **reading)
    if (half := (log.actions < 0) > (log.observations < 0)).any():
        raise ValueError(f"{log.place(half.argmax())} has only half of a missed trial.")
    if log.lengths.max() > MAX_STEPS:
        person, session = log.sessions.iloc[int(log.lengths.argmax())]
        raise ValueError(
            f"Session {session!r} of {person!r} is longer than the limit of {MAX_STEPS:,} trials."
        )
    return log
