"""The environments of the standard tasks, which also play a schedule of one's own."""

from typing import Any

import numpy as np
from gymnasium import spaces

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_choice, check_count
from revealed.envs.belief.experiments import EXPERIMENTS, Experiment, places, respond
from revealed.envs.belief.task import MAX_STEPS
from revealed.envs.drawing import bars
from revealed.envs.single import SessionEnv
from revealed.envs.vector import SessionVectorEnv

_NUMBER = spaces.Box(-1e12, 1e12, (1,), np.float64)


class TrialsVectorEnv(SessionVectorEnv):
    """``TrialsEnv`` in arrays. Each session's schedule is drawn as it starts."""

    task: Experiment

    def __init__(
        self,
        num_envs: int = 1,
        task: str = "bandit",
        schedule: Any = None,
        steps: int | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        super().__init__(num_envs, render_mode, max_episode_steps)
        check_choice("task", task, [*EXPERIMENTS, "bandit"])
        self.task = EXPERIMENTS.get(task, Experiment(task))
        if schedule is not None:
            from revealed.envs.belief.schedules import with_schedule

            self.task = with_schedule(self.task, schedule)
        elif not self.task.design:
            raise ValueError(f"The task {task} needs a schedule.")
        self.steps = self.task.steps if steps is None else steps
        check_count("steps", self.steps, 1, MAX_STEPS)
        self._schedule = self.task.draw(np.random.default_rng(0), num_envs, self.steps)
        outcomes = [name for name, column in self._schedule.items() if column.ndim > 2 and name != "planet"]
        self._last = {name: np.zeros(num_envs) for name in outcomes}
        self._action, self._observation = np.zeros((2, num_envs), np.int64)
        kinds = {
            "last_action": spaces.Discrete(self.task.actions + 1),
            "stimulus": spaces.Discrete(len(self.task.stimuli) or 1),
            "place": spaces.Discrete(3),
            "open": spaces.MultiBinary(self.task.actions),
        }
        self._set_spaces(
            self.task.actions, spaces.Dict({name: kinds.get(name, _NUMBER) for name in self.observe()})
        )

    def _restart(self, chosen: IntArray) -> None:
        for name, column in self.task.draw(self.np_random, len(chosen), self.steps, in_turn=False).items():
            self._schedule[name][chosen] = column
        self._action[chosen], self._observation[chosen] = self.task.actions, 0
        for column in self._last.values():
            column[chosen] = 0

    def _move(self, actions: IntArray, ended: IntArray) -> tuple[FloatArray, BoolArray]:
        brought = respond(trial := self._trial(), actions, self._observation)
        offered = trial.get("open", -1) >> actions.clip(max=62) & 1
        self._action, self._observation = actions.copy(), brought.pop("observation", self._observation)
        self._last = {name: np.nan_to_num(column) * offered for name, column in brought.items()}
        if len(ended):
            self._restart(ended)
        return self._last.get("pay", np.zeros(self.num_envs)).copy(), np.zeros(self.num_envs, bool)

    def observe(self) -> dict[str, np.ndarray]:
        shown = {name: column for name, column in self._trial().items() if column.ndim == 1}
        shown |= {f"last_{name}": column for name, column in self._last.items()}
        seen = {
            name: column if name == "stimulus" else column[:, None].copy() for name, column in shown.items()
        }
        if "open" in seen:
            seen["open"] = (seen["open"] >> np.arange(self.task.actions) & 1).astype(np.int8)
        if "planet" in self._schedule:
            seen["place"] = places(self._observation)
        return seen | {"last_action": self._action.copy()}

    def frame(self, mode: str, env: int) -> Any:
        done, action = self.steps_done[env], self._action[env]
        if mode == "rgb_array":
            return bars(np.arange(self.task.actions) == action, action if done else None, done / self.steps)
        seen = ", ".join(f"{name} {np.squeeze(values[env])}" for name, values in self.observe().items())
        return f"step {done} of {self.steps}: {seen}"

    def _trial(self) -> dict[str, np.ndarray]:
        now = np.arange(self.num_envs), self.steps_done % self.steps
        return {name: column[now] for name, column in self._schedule.items()}


class TrialsEnv(SessionEnv):
    """One session of an experiment whose trials follow a schedule (docs/experiments.md).

    Actions:
        The number of an option.
    Observations:
        A dict. What this trial shows: its ``stimulus``, each offer by name, any options that are ``open``, and in the
        two-step task the ``place``. What the last one brought: ``last_action``, which at first is the number of
        actions, ``last_pay`` and any other outcome.
    Reward:
        The pay, or 0 where there is no feedback or the option was not open.
    End:
        ``truncated`` after ``steps`` choices.
    Arguments:
        ``schedule``, a DataFrame or a file of trials in place of the task's own; ``steps``. With ``task="bandit"``
        or ``"choice"``, the schedule is the whole task.
    """

    vector_form = TrialsVectorEnv
