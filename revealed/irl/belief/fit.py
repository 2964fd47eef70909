"""What every belief estimator returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.protocol import BeliefAgent
from revealed.core.arrays import FloatArray
from revealed.core.notebook import as_html
from revealed.core.options import share
from revealed.core.progress import Progress, silent
from revealed.envs.belief.task import MAX_STEPS, BeliefTask
from revealed.irl.archive import Archive
from revealed.irl.belief.baselines import Baselines, surprises
from revealed.irl.belief.comparison import BeliefComparison
from revealed.irl.belief.contest import ModelComparison
from revealed.irl.belief.information import Information
from revealed.irl.inference import Posterior
from revealed.logs.events import KEYS, MISSED, BeliefLog
from revealed.logs.outline import LogOutline
from revealed.logs.reading import Source, read_belief_log


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BeliefFit(ABC):
    """A model fitted to a log. ``converged`` is None where a user's estimator does not say.

    ``comparison``, ``information`` and the tables by trial are computed on first use.
    """

    fitted_log: BeliefLog | None
    """None in a fit that was loaded."""
    rules: Rules
    method: str
    converged: bool | None
    stop_reason: str
    contest: ModelComparison | None = None
    """The rivals, and how to score them."""
    posterior: Posterior | None = None
    """The draws, if the model has named parameters."""

    def __repr__(self) -> str:
        return (
            f"<{self.method} fit of {self.name} to {len(self.outline.people):,} people: {self.stop_reason}>"
        )

    def _repr_html_(self) -> str:
        if (population := getattr(self, "population", None)) is not None:
            return as_html(f"{repr(self)[1:-1]}. The typical person:", population)
        return as_html(f"{repr(self)[1:-1]}. The believed tables:", self.information.parameters)

    @property
    @abstractmethod
    def name(self) -> str:
        """The model's name, as in ``models.csv``."""

    @abstractmethod
    def probabilities(self, log: BeliefLog) -> FloatArray:
        """Return p(action | earlier trials) [event, action] for new trials. Fitted sessions are continued."""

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

    @abstractmethod
    def _stored(self) -> dict[str, Any]: ...

    @property
    def log(self) -> BeliefLog:
        """The fitted log. A fit that was loaded has none."""
        if self.fitted_log is None:
            raise ValueError(
                "A saved fit keeps no copy of its log. Give one, as in fit.infer(log) or plot_beliefs(fit, log=log)."
            )
        return self.fitted_log

    @property
    def task(self) -> BeliefTask:
        """The world that people were in. A bandit that is known only by its log has none."""
        if self.rules.task is None:
            raise ValueError("A bandit is known only by its log, so this fit has no task.")
        return self.rules.task

    @property
    def effects(self) -> pd.DataFrame | None:
        """With ``by``, the table of ``effects.csv``."""
        return self.posterior.effects if self.posterior else None

    @property
    def segments(self) -> pd.DataFrame | None:
        """With ``segments``, the table of ``segments.csv``."""
        return self.posterior.segments if self.posterior else None

    @property
    def segment_profiles(self) -> pd.DataFrame | None:
        """With ``segments``, the table of ``segment_profiles.csv``."""
        return self.posterior.segment_profiles if self.posterior else None

    @cached_property
    def outline(self) -> LogOutline:
        """Who was in the fitted log, how it was read, and where each session stopped."""
        return self.log.outline()

    def codes(self, log: BeliefLog | None = None) -> Codes:
        """Return what the fitted log, or else ``log``, calls the ``actions`` and ``observations``, in order."""
        return Codes.of((log and log.reader_state) or self.outline.reader_state, self.rules)

    @cached_property
    def baselines(self) -> Baselines:
        """The simple predictors that the model is scored beside."""
        return Baselines.of(self.log, self.rules)

    @cached_property
    def information(self) -> Information:
        """What the log can and cannot tell."""
        return self._analyse()

    @property
    def comparison(self) -> BeliefComparison:
        """The held-out losses of this model, its rivals and the baselines."""
        return self.compare()

    def compare(self, progress: Progress = silent) -> BeliefComparison:
        """Return ``comparison``, telling ``progress`` of the work if it is yet to be done."""
        assert self.contest
        return self.contest.result(progress)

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
        """The diagnostics, for ``summary.json``."""
        return {
            "model": self.name,
            "method": self.method,
            "converged": self.converged,
            "stop_reason": self.stop_reason,
            **self.codes()._asdict(),
            "pay": self.rules.scale._asdict() if self.rules.span else None,
            "information": self.information.summary(),
            "comparison": self.comparison.summary(self.name),
        }

    def files(self) -> dict[str, Any]:
        """The tables that the command line writes, by file name. A loaded fit has none with a row for each trial."""
        models = {"models.csv": self.comparison.table, "best_models.csv": self.comparison.people}
        if self.fitted_log is None:
            return models
        return {"beliefs.csv": self.beliefs, "trialwise.csv": self.trialwise} | models

    def archive(self) -> Archive:
        """What ``save`` writes. It holds no trial of the log, but for the last of each session."""
        rules = share(self.rules, Rules) | {"task": self.rules.task and self.rules.task.to_dict()}
        content = {name: getattr(self, name) for name in ("name", "method", "converged", "stop_reason")} | {
            "rules": rules,
            "outline": self.outline.stored(),
            "baselines": vars(self.baselines),
            "information": vars(self.information),
            "comparison": self.comparison.stored(),
        }
        return Archive("belief", content | self._stored())

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write ``fit.npz`` in ``folder``, for ``revealed.load_fit`` and ``revealed predict``."""
        return self.archive().save(folder)


def task_symbols(task: BeliefTask | None) -> dict[str, Any]:
    """Return what the log reader needs to know of a task; None is a bandit that is known only by its log."""
    if task is None:
        return {"bandit": True}
    return {
        "actions": task.action_names or task.actions,
        "observations": task.observation_names or task.observations,
    }


def read_for_task(source: BeliefLog | Source, task: BeliefTask | None) -> BeliefLog:
    """Read a log, and refuse one that does not suit ``task`` or is past the limit on length."""
    log = read_belief_log(source, **task_symbols(task))
    if (half := (log.actions < 0) != (log.observations < 0)).any():
        person, session, step = log.table[list(KEYS)].iloc[int(half.argmax())]
        raise ValueError(f"Step {step} of session {session!r} of {person!r} has only half of a missed trial.")
    if log.lengths.max() > MAX_STEPS:
        person, session = log.sessions.iloc[int(log.lengths.argmax())]
        raise ValueError(
            f"Session {session!r} of {person!r} is longer than the limit of {MAX_STEPS:,} trials."
        )
    return log
