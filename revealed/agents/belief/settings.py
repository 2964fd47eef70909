"""The options of a belief task, and of a cohort that is simulated in it."""

import math
from dataclasses import MISSING, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from revealed.agents.belief.learners import BAYES, IDEAL, LATENT, MODELS, LearnerChoice, name_for
from revealed.core.checks import check_count, check_number
from revealed.core.options import Seeded, Settings, option
from revealed.core.plugins import check_name
from revealed.envs.belief.catalogue import (
    bandit_task,
    has_own_filter,
    name_of,
    random_task,
    reversal_task,
    tiger_task,
    two_step_task,
)
from revealed.envs.belief.task import MAX_DISCOUNT, MAX_EVENTS, MAX_STEPS, BeliefTask

TaskChoice: TypeAlias = str | PathLike[str] | BeliefTask
Rows: TypeAlias = Literal["sparse", "dense"]

BEST, BANDIT, RECURRENT = "best", "bandit", "recurrent-ppo"
NAMED_TASKS = ("reversal", "tiger", BANDIT, "two-step")
if TYPE_CHECKING:
    AgentChoice: TypeAlias = LearnerChoice
    ModelChoice: TypeAlias = LearnerChoice
else:  # so that --help lists the catalogue of learners
    AgentChoice = Literal[*MODELS, RECURRENT] | LearnerChoice
    ModelChoice = Literal[*MODELS, BEST] | LearnerChoice

_MAKERS: dict[Any, Any] = {
    "random": random_task,
    "reversal": reversal_task,
    "tiger": tiger_task,
    "two-step": two_step_task,
}
_MAKERS[BANDIT] = lambda actions=2, **world: bandit_task(actions, **world)
_WORLD_OPTIONS = {
    "random": ("states", "observations", "actions"),
    "reversal": ("p_high", "p_low", "switch_rate"),
    BANDIT: ("actions", "p_high", "p_low", "switch_rate"),
    "tiger": ("accuracy",),
}
_AGENT_OPTIONS = {LATENT: ("mismatch", "individuality"), RECURRENT: ("policy",)}


def check_learner(name: str, choice: object, built_in: tuple[str, ...]) -> None:
    """Refuse an option that is no learner, and names none."""
    if not hasattr(choice, "choose"):
        check_name(name, choice, built_in)


class TaskSettings(Settings):
    """The task."""

    task: TaskChoice = option(
        MISSING, "A task.json or .POMDP file, reversal, tiger, bandit or two-step.", str
    )
    discount: float | None = option(None, "The agent's discount, in place of the task's. Tiger's is 0.95.")

    def check(self) -> None:
        if not isinstance(self.task, str | PathLike | BeliefTask):
            raise ValueError(
                f"task must be a name, the path of a task file or a BeliefTask, not {self.task!r:.80}."
            )
        if self.discount is not None:
            check_number("discount", self.discount, 0.01 if self.task == "tiger" else 0, MAX_DISCOUNT)

    def make_task(self, **world: Any) -> BeliefTask:
        """Return the task; ``world`` goes to the maker of a named one."""
        if isinstance(self.task, BeliefTask):
            task = self.task
        elif self.task in NAMED_TASKS or world:
            task = _MAKERS[self.task](**world)
        elif Path(self.task).exists():
            task = self._file
        else:
            raise ValueError(
                f"There is no task file {str(self.task)!r}. Give a task.json, a .POMDP file, "
                f"or one of {', '.join(NAMED_TASKS)}."
            )
        return task if self.discount is None else replace(task, discount=self.discount)

    @cached_property
    def example(self) -> BeliefTask:
        """The task, or one like those that will be drawn."""
        return self.make_task()

    @cached_property
    def _file(self) -> BeliefTask:
        assert not isinstance(self.task, BeliefTask)
        return BeliefTask.read(self.task)

    def plans(self, player: str, task: BeliefTask) -> bool:
        """Whether a discount makes any difference to this model or agent."""
        myopic = name_of(task) in ("reversal", BANDIT)
        return (
            player in (LATENT, RECURRENT, IDEAL) or ":" in player or (player in (BAYES, BEST) and not myopic)
        )

    def refuse_discount(self, player: str) -> None:
        raise ValueError(
            f"discount does not apply: on this task {player} chooses by expected pay, and does not plan. For a "
            "Bayes filter that plans, give a task.json with believed."
        )


class CohortSettings(TaskSettings, Seeded):
    """The simulated world and people."""

    task: TaskChoice = option(
        "random", "random, reversal, tiger, bandit, two-step, a task.json or .POMDP file.", str
    )
    people: int | None = option(
        None, "The number of people: 40 for a named task or one with believed, else 10."
    )
    sessions: int | None = option(
        None, "Sessions per person: 1 for a named task or one with believed, else 100."
    )
    steps: int | None = option(
        None, "Trials per session: 200 for a named task or one with believed, else 100.", high=MAX_STEPS
    )
    missed: float = option(0.0, "The share of trials missed.", high=1)
    agent: AgentChoice | None = option(
        None,
        "Who plays: bayes for reversal, tiger and a task with believed; kalman for bandit; else latent.",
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
        for name, owner in self._idle_options().items():
            if getattr(self, name) != getattr(CohortSettings, name):
                raise ValueError(f"{name} applies only to the {owner}.")
        if self.discount is not None and not self.plans(name_for(self.player), self.example):
            self.refuse_discount(name_for(self.player))

    @cached_property
    def example(self) -> BeliefTask:
        return self.make_world(0)

    @property
    def size(self) -> tuple[int, ...]:
        """People, sessions and steps."""
        named = has_own_filter(self.example) or self.task in NAMED_TASKS or name_of(self.example)
        usual = (40, 1, 200) if named else (10, 100, 100)
        given = self.people, self.sessions, self.steps
        return tuple(default if value is None else value for value, default in zip(given, usual, strict=True))

    @property
    def player(self) -> LearnerChoice:
        """The agent, or else the task's usual one."""
        if self.agent is not None:
            return self.agent
        return BAYES if has_own_filter(self.example) else "kalman" if name_of(self.example) else LATENT

    def shown(self) -> dict[str, Any]:
        """Return the options that apply, with the defaults that depend on the task filled in."""
        filled = dict(
            zip(("people", "sessions", "steps"), self.size, strict=True), agent=name_for(self.player)
        )
        return {
            name: value
            for name, value in (super().shown() | filled).items()
            if name not in self._idle_options()
        }

    def outputs(self) -> list[str]:
        return ["events.csv", "task.json"]

    def _idle_options(self) -> dict[str, str]:
        """Return the options that belong to another task or agent, each with its owner."""
        own = (*_WORLD_OPTIONS.get(str(self.task), ()), *_AGENT_OPTIONS.get(name_for(self.player), ()))
        idle = {"lapse": "learners"} if self.player in _AGENT_OPTIONS else {}
        for kind, owners in {"task": _WORLD_OPTIONS, "agent": _AGENT_OPTIONS}.items():
            for name in {name for names in owners.values() for name in names if name not in own}:
                idle[name] = (
                    f"{kind} {' or '.join(owner for owner, names in owners.items() if name in names)}"
                )
        return dict(sorted(idle.items()))

    def make_world(self, seed: int | np.random.SeedSequence) -> BeliefTask:
        world = {name: getattr(self, name) for name in _WORLD_OPTIONS.get(str(self.task), ())}
        return self.make_task(**world, **({"rows": self.rows, "seed": seed} if self.task == "random" else {}))


def fitted_task(task: BeliefTask) -> BeliefTask | None:
    """Return the task as a fit uses it. A bandit's arms and pay are taken from its log, so it has none."""
    return None if name_of(task) == BANDIT else task
