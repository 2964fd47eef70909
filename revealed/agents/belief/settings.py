"""The options of a belief task, and of a cohort that is simulated in it."""

import math
from dataclasses import MISSING, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from revealed.agents.belief.learners import (
    BAYES,
    HABIT,
    IDEAL,
    LATENT,
    MODELS,
    STANDARD,
    LearnerChoice,
    name_for,
)
from revealed.agents.belief.learners import BEST as BEST
from revealed.agents.settings import EffectSettings
from revealed.core.checks import check_count, check_number
from revealed.core.options import Settings, option
from revealed.core.plugins import check_name
from revealed.envs.belief.catalogue import (
    MAKERS,
    bandit_task,
    has_own_filter,
    is_two_step,
    name_of,
    random_task,
)
from revealed.envs.belief.experiments import CHOICE, EXPERIMENTS, TWO_STEP, Experiment
from revealed.envs.belief.task import MAX_DISCOUNT, MAX_EVENTS, MAX_STEPS, BeliefTask

TaskChoice: TypeAlias = str | PathLike[str] | BeliefTask | Experiment
Rows: TypeAlias = Literal["sparse", "dense"]

BANDIT, RECURRENT = "bandit", "recurrent-ppo"
NAMED_TASKS = tuple(MAKERS | EXPERIMENTS)
if TYPE_CHECKING:
    AgentChoice: TypeAlias = LearnerChoice
    ModelChoice: TypeAlias = LearnerChoice
else:  # so that --help lists the catalogue of learners
    AgentChoice = Literal[*MODELS, RECURRENT] | LearnerChoice
    ModelChoice = Literal[*MODELS, BEST] | LearnerChoice

_OWNERS = {
    **dict.fromkeys(("states", "observations"), ("task", "random")),
    "actions": ("task", "random", BANDIT, CHOICE),
    **dict.fromkeys(("p_high", "p_low", "switch_rate"), ("task", "reversal", BANDIT)),
    "accuracy": ("task", "tiger"),
    **dict.fromkeys(("mismatch", "individuality"), ("agent", LATENT)),
    "policy": ("agent", RECURRENT),
}
"""The options that only some tasks or agents take: which of the two, and then their names."""


def check_learner(name: str, choice: object, built_in: tuple[str, ...]) -> None:
    """Refuse an option that is no learner, and names none."""
    if not hasattr(choice, "choose"):
        check_name(name, choice, built_in)


class TaskSettings(Settings):
    """The task."""

    task: TaskChoice = option(
        MISSING, f"A task.json or .POMDP file, or one of {', '.join(NAMED_TASKS)}.", str
    )
    discount: float | None = option(None, "The agent's discount, in place of the task's. Tiger's is 0.95.")

    def check(self) -> None:
        if not isinstance(self.task, str | PathLike | BeliefTask | Experiment):
            raise ValueError(
                f"task must be a name, the path of a task file or a BeliefTask, not {self.task!r:.80}."
            )
        if self.discount is not None:
            check_number("discount", self.discount, 0.01 if self.task == "tiger" else 0, MAX_DISCOUNT)

    @cached_property
    def example(self) -> BeliefTask:
        """The task, or one like those that will be drawn. An experiment with no states is like a bandit."""
        return self.make_world(0)

    @cached_property
    def experiment(self) -> Experiment | None:
        """The task, if it follows a schedule."""
        if isinstance(self.task, Experiment):
            return self.task
        return EXPERIMENTS.get(TWO_STEP if is_two_step(self.example) else str(self.task))

    @property
    def standard_models(self) -> list[str]:
        """The names of the task's own models, the main one first, if it is a standard task."""
        return list(STANDARD.get(str(self.experiment), ()))

    def make_world(self, seed: int | np.random.SeedSequence) -> BeliefTask:
        """Return the task with its discount. Only a random one needs the ``seed``."""
        if self.task == "random" and isinstance(self, CohortSettings):
            task = random_task(self.states, self.observations, self.actions, self.rows, seed)
        else:
            task = self._fixed_task
        return task if self.discount is None else replace(task, discount=self.discount)

    @cached_property
    def _fixed_task(self) -> BeliefTask:
        if isinstance(self.task, BeliefTask):
            return self.task
        if self.task in MAKERS:
            own = {name: value for name, value in self.given().items() if self.task in _OWNERS.get(name, ())}
            return MAKERS[self.task](**own)
        if isinstance(self.task, Experiment) or self.task in EXPERIMENTS:
            return MAKERS[TWO_STEP]() if str(self.task) == TWO_STEP else bandit_task()
        if not Path(self.task).exists():
            raise ValueError(
                f"There is no task file {str(self.task)!r}. Give a task.json, a .POMDP file, "
                f"or one of {', '.join(NAMED_TASKS)}."
            )
        return BeliefTask.read(self.task)

    def check_discount(self, player: str) -> None:
        """Refuse the discount that was given, if it makes no difference to this model or agent."""
        if player in (LATENT, RECURRENT, IDEAL) or ":" in player:
            return
        if player not in (BAYES, BEST) or name_of(self.example) in ("reversal", BANDIT):
            raise ValueError(
                f"discount does not apply: on this task {player} chooses by expected pay, and does not plan. For a "
                "Bayes filter that plans, give a task.json with believed."
            )


class CohortSettings(TaskSettings, EffectSettings):
    """The simulated world and people."""

    task: TaskChoice = option(
        "random", f"A task.json or .POMDP file, or one of random, {', '.join(NAMED_TASKS)}.", str
    )
    schedule: Any = option(
        None,
        "A table of the trials to play, for a bandit, choice or standard task.",
        Path | None,
        metavar="FILE",
    )
    people: int | None = option(
        None, "The number of people: 40 for a named task or one with believed, else 10."
    )
    sessions: int | None = option(
        None, "Sessions per person: 1 for a named task or one with believed, else 100."
    )
    steps: int | None = option(
        None,
        "Choices per session: those of a standard task or a schedule; 200 for any other named task, or one with "
        "believed; else 100.",
        high=MAX_STEPS,
    )
    missed: float = option(0.0, "The share of trials missed.", high=1)
    agent: AgentChoice | None = option(
        None,
        "Who plays: a standard task's main model; bayes for reversal, tiger and a task with believed; "
        "kalman for bandit; else latent.",
    )
    lapse: float | None = option(
        None, "The median learner's share of random choices: 0.03 unless given.", high=1
    )
    policy: Path | None = option(None, "A saved recurrent-ppo policy; trained and saved there if missing.")
    states: int = option(5, "The states of a random task.")
    observations: int = option(6, "The observations of a random task.")
    actions: int = option(2, "The actions of a random task, or the arms of a bandit.")
    rows: Rows = option("sparse", "How random worlds and beliefs are drawn.")
    mismatch: float = option(
        0.3, "The share of a latent agent's beliefs that is unrelated to the world.", high=1
    )
    individuality: float = option(
        0.0, "The share of each latent agent's beliefs that is theirs alone.", high=1
    )
    p_high: float = option(0.8, "A bandit's pay rate on the best arm.")
    p_low: float = option(0.2, "Its pay rate on the others.")
    switch_rate: float = option(0.05, "Its chance, on each trial, that another arm becomes the best.")
    accuracy: float = option(0.85, "Tiger's chance that a growl comes from the tiger's side.")

    def check(self) -> None:
        check_count("people × sessions × steps", math.prod(self.size), 1, MAX_EVENTS)
        check_learner("agent", self.player, (*MODELS, RECURRENT))
        for name, owner in self._idle_options.items():
            if getattr(self, name) != getattr(CohortSettings, name):
                raise ValueError(f"{name} applies only to the {owner}.")
        if self.discount is not None:
            self.check_discount(name_for(self.player))

    @cached_property
    def experiment(self) -> Experiment | None:
        """The task, if it follows a schedule: its own, or the one that was given."""
        own = (
            replace(EXPERIMENTS[CHOICE], actions=self.actions) if self.task == CHOICE else super().experiment
        )
        if self.schedule is None:
            return own
        if not own and self.task != BANDIT:
            raise ValueError(f"schedule applies only to the tasks {', '.join([BANDIT, *EXPERIMENTS])}.")
        from revealed.envs.belief.schedules import with_schedule

        return with_schedule(own or Experiment(BANDIT), self.schedule)

    @property
    def size(self) -> tuple[int, ...]:
        """People, sessions and steps."""
        named = self.example.believed or self.task in NAMED_TASKS or name_of(self.example)
        usual = (
            (40, 1, self.experiment.steps if self.experiment else 200)
            if named or self.experiment
            else (10, 100, 100)
        )
        given = self.people, self.sessions, self.steps
        return tuple(value or default for value, default in zip(given, usual, strict=True))

    @property
    def player(self) -> LearnerChoice:
        """The agent, or else the task's usual one."""
        if self.agent is not None:
            return self.agent
        if self.standard_models or str(self.experiment) == CHOICE:
            return [*self.standard_models, HABIT][0]
        return BAYES if has_own_filter(self.example) else "kalman" if name_of(self.example) else LATENT

    def shown(self) -> dict[str, Any]:
        """Return the options that apply, with the defaults that depend on the task filled in."""
        people, sessions, steps = self.size
        filled = {"people": people, "sessions": sessions, "steps": steps, "agent": name_for(self.player)}
        filled["schedule"] = "a table" if hasattr(self.schedule, "columns") else self.schedule
        return {
            name: value
            for name, value in (super().shown() | filled).items()
            if name not in self._idle_options
        }

    def outputs(self) -> list[str]:
        return ["events.csv", *["task.json"] * (not self.experiment or self.experiment.name == TWO_STEP)]

    @property
    def _idle_options(self) -> dict[str, str]:
        """The options that belong to another task or agent, each with its owner."""
        chosen = {"task": self.task, "agent": self.player}
        idle = {"lapse": "learners"} if self.player in (LATENT, RECURRENT) else {}
        for name, (kind, *owners) in _OWNERS.items():
            if chosen[kind] not in owners:
                idle[name] = f"{kind} {' or '.join(owners)}"
        return idle


def fitted_task(task: BeliefTask) -> BeliefTask | None:
    """Return the task as a fit uses it. A bandit's arms and pay are taken from its log, so it has none."""
    return None if name_of(task) == BANDIT else task
