"""The options of the belief commands, which Python and study plans share."""

from dataclasses import MISSING, dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np

from revealed.agents.belief.learners import BAYES, IDEAL, LEARNERS, LearnerChoice, name_for
from revealed.core.checks import check_choice, check_count, check_number
from revealed.core.options import option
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
from revealed.experiments.pooling import PoolingSettings

TaskChoice: TypeAlias = str | PathLike[str] | BeliefTask
Method: TypeAlias = Literal["conditional", "em"]
Rows: TypeAlias = Literal["sparse", "dense"]

LATENT, BEST, BANDIT, RECURRENT = "latent", "best", "bandit", "recurrent-ppo"
NAMED_TASKS = ("reversal", "tiger", BANDIT, "two-step")
MODELS = (BAYES, LATENT, *LEARNERS)
if TYPE_CHECKING:
    AgentChoice: TypeAlias = LearnerChoice
    ModelChoice: TypeAlias = LearnerChoice
else:  # so that --help lists the catalogue of learners
    AgentChoice = Literal[*MODELS, RECURRENT] | LearnerChoice
    ModelChoice = Literal[*MODELS, BEST] | LearnerChoice

MAX_ENTRIES = 5_000
"""The most entries in a fitted transition and emission together. The Fisher analysis grows with its cube."""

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


def _check_choice(name: str, choice: object, built_in: tuple[str, ...]) -> None:
    if not hasattr(choice, "choose"):
        check_name(name, choice, built_in)


@dataclass(frozen=True, kw_only=True)
class _TaskSettings:
    task: TaskChoice = option(
        MISSING, "A task.json or .POMDP file, reversal, tiger, bandit or two-step.", str
    )
    discount: float | None = option(None, "The agent's discount, in place of the task's. Tiger's is 0.95.")

    def __post_init__(self) -> None:
        if hasattr(super(), "__post_init__"):
            super().__post_init__()  # type: ignore[misc]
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


@dataclass(frozen=True, kw_only=True)
class CohortSettings(_TaskSettings):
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
        None, "Trials per session: 200 for a named task or one with believed, else 100."
    )
    missed: float = option(0.0, "The share of trials missed.")
    agent: AgentChoice | None = option(
        None,
        "Who plays: bayes for reversal, tiger and a task with believed; kalman for bandit; else latent.",
    )
    lapse: float | None = option(None, "The median learner's share of random choices: 0.03 unless given.")
    policy: Path | None = option(None, "A saved recurrent-ppo policy; trained and saved there if missing.")
    states: int = option(5, "The states of a random task.")
    observations: int = option(6, "The observations of a random task.")
    actions: int = option(2, "The actions of a random task, or the arms of a bandit.")
    rows: Rows = option("sparse", "How random worlds and beliefs are drawn.")
    mismatch: float = option(0.3, "The share of a latent agent's beliefs that is unrelated to the world.")
    individuality: float = option(0.0, "The share of each latent agent's beliefs that is theirs alone.")
    p_high: float = option(0.8, "A bandit's pay rate on the best arm.")
    p_low: float = option(0.2, "Its pay rate on the others.")
    switch_rate: float = option(0.05, "Its chance, on each trial, that another arm becomes the best.")
    accuracy: float = option(0.85, "Tiger's chance that a growl comes from the tiger's side.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("rows", self.rows, get_args(Rows))
        people, sessions, steps = self.size
        check_count("people", people)
        check_count("sessions", sessions)
        check_count("steps", steps, 1, MAX_STEPS)
        check_count("people × sessions × steps", people * sessions * steps, 1, MAX_EVENTS)
        for name in ("missed", "mismatch", "individuality"):
            check_number(name, getattr(self, name), 0, 1)
        if self.lapse is not None:
            check_number("lapse", self.lapse, 0, 1)
        _check_choice("agent", self.player, (*MODELS, RECURRENT))
        for name, owner in self._idle_options().items():
            if getattr(self, name) != getattr(CohortSettings, name):
                raise ValueError(f"{name} applies only to the {owner}.")
        if self.discount is not None and not self.plans(name_for(self.player), self._example):
            self.refuse_discount(name_for(self.player))

    @cached_property
    def _example(self) -> BeliefTask:
        return self.make_world(0)

    @property
    def size(self) -> tuple[int, ...]:
        """People, sessions and steps."""
        named = has_own_filter(self._example) or self.task in NAMED_TASKS or name_of(self._example)
        usual = (40, 1, 200) if named else (10, 100, 100)
        given = self.people, self.sessions, self.steps
        return tuple(default if value is None else value for value, default in zip(given, usual, strict=True))

    @property
    def player(self) -> LearnerChoice:
        """The agent, or else the task's usual one."""
        if self.agent is not None:
            return self.agent
        return BAYES if has_own_filter(self._example) else "kalman" if name_of(self._example) else LATENT

    def in_force(self) -> dict[str, Any]:
        """Return the options that apply, with the defaults that depend on the task filled in."""
        filled = dict(
            zip(("people", "sessions", "steps"), self.size, strict=True), agent=name_for(self.player)
        )
        given = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {name: value for name, value in (given | filled).items() if name not in self._idle_options()}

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


@dataclass(frozen=True, kw_only=True)
class FitSettings(_TaskSettings, PoolingSettings):
    """The task, the model and the estimator."""

    model: ModelChoice | None = option(
        None,
        "The model to fit: bayes for reversal, tiger and a task with believed; best for bandit; else latent.",
    )
    rivals: str = option(
        "all", "The models to compare it with: all that suit the task, none, or names with commas."
    )
    method: Method | str = option("conditional", "The estimator of the latent model's tables.")
    per_person: bool = option(False, "Also fit each person's own tables, under the latent model.")
    max_iterations: int | None = option(
        None, "The cap on the optimiser's iterations (2,000), or the sampler's."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name("method", self.method, get_args(Method))
        if self.model is not None:
            _check_choice("model", self.model, (*MODELS, BEST))
        if not isinstance(self.rivals, str):
            raise ValueError(
                f"rivals must be all, none, or names with commas between; not {self.rivals!r:.80}."
            )
        for rival in self.named_rivals or ():
            check_name("rivals", rival, MODELS)
        if self.max_iterations is not None:
            check_count("max_iterations", self.max_iterations)
        if not isinstance(self.per_person, bool):
            raise ValueError(f"per_person must be true or false, not {self.per_person!r}.")
        if self.per_person and self.method not in get_args(Method):
            raise ValueError(f"per_person applies only to the methods {' and '.join(get_args(Method))}.")
        if self.method != "conditional" and self.model not in (None, LATENT):
            raise ValueError(f"The method {self.method} fits the tables of the model latent, and no other.")

    @property
    def named_rivals(self) -> list[str] | None:
        """The rivals that were named, or None for all."""
        names = [name.strip() for name in self.rivals.split(",") if name.strip()]
        return None if names == ["all"] else [] if names == ["none"] else names

    def model_for(self, task: BeliefTask) -> LearnerChoice:
        """Return the model, or else the task's usual one, and refuse the options that do not go with it."""
        model = self.model
        if model is None:
            usual = BAYES if has_own_filter(task) else BEST if name_of(task) else LATENT
            model = usual if self.method == "conditional" else LATENT
        if model == LATENT or LATENT in (self.named_rivals or ()):
            if name_of(task) == BANDIT:
                raise ValueError("The model latent needs a task file. A bandit is known only by its log.")
            if obstacle := obstacle_to_tables(task):
                raise ValueError(obstacle)
        if model == LATENT and self.pooling_files:
            raise ValueError(
                "by and segments need a model with named parameters. Add believed to the task, or choose a model."
            )
        return model


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(CohortSettings, FitSettings):
    """The simulated world and people, and the model to fit."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.by:
            raise ValueError("by needs a label, and simulated players have none.")
        self.model_for(self._example)

    @property
    def player(self) -> LearnerChoice:
        """With no agent given, people are simulated from the model that is to be fitted."""
        if self.agent is None and self.model not in (None, BEST):
            return self.model or LATENT
        return LATENT if self.agent is None and self.method != "conditional" else super().player


def obstacle_to_tables(task: BeliefTask) -> str | None:
    """Say why the model ``latent`` cannot be fitted on a task, if it cannot."""
    if (entries := task.actions * task.states**2 + task.emission.size) > MAX_ENTRIES:
        return (
            f"This task's transition and emission have {entries:,} entries, and the limit for a fit is "
            f"{MAX_ENTRIES:,} under the model latent. Use fewer states, or choose a learner with --model."
        )
    if task.discount > MAX_DISCOUNT:
        return (
            f"The model latent cannot be fitted with a discount of {task.discount:g}. Give --discount, of at most "
            f"{MAX_DISCOUNT}."
        )
    return None


def fitted_task(task: BeliefTask) -> BeliefTask | None:
    """Return the task as a fit uses it. A bandit's arms and pay are taken from its log, so it has none."""
    return None if name_of(task) == BANDIT else task
