"""The rules of the belief environments, for many sessions at once. ``single.py`` describes them."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from gymnasium.spaces import MultiDiscrete

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_count
from revealed.envs.belief.catalogue import random_task, reversal_task, tiger_task
from revealed.envs.belief.task import MAX_STEPS, BeliefTask
from revealed.envs.drawing import bars
from revealed.envs.vector import SessionVectorEnv


class BeliefVectorEnv(SessionVectorEnv):
    """``BeliefEnv`` in arrays, with one task for all."""

    task: BeliefTask

    def __init__(
        self,
        num_envs: int = 1,
        task: BeliefTask | Mapping[str, Any] | str | PathLike[str] | None = None,
        steps: int = 100,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        task_seed: int | None = None,
        **generator: Any,
    ) -> None:
        super().__init__(num_envs, render_mode, max_episode_steps)
        check_count("steps", steps, 1, MAX_STEPS)
        if task is None:
            task = random_task(**generator, seed=task_seed or 0)
        elif generator or task_seed is not None:
            raise ValueError(
                f"{next(iter(generator), 'task_seed')} is for a generated task, but one is given."
            )
        self.task = task if isinstance(task, BeliefTask) else BeliefTask.read(task)
        self.steps = min(steps, self._limit or steps)
        self._set_spaces(self.task.actions, MultiDiscrete(self.task.nothing_seen + 1))
        self._seen = np.tile(self.task.nothing_seen, (num_envs, 1))
        self._states = np.zeros(num_envs, np.int64)

    def _restart(self, chosen: IntArray) -> None:
        self._states[chosen] = self.task.start(self.np_random, len(chosen))
        self._seen[chosen] = self.task.nothing_seen

    def _move(self, actions: IntArray, ended: IntArray) -> tuple[FloatArray, BoolArray]:
        rewards = np.zeros(self.num_envs)
        going: BoolArray | slice = slice(None)
        if len(ended):
            self._restart(ended)
            going = ~self.ended
        outcome = self.task.advance(self._states[going], actions[going], self.np_random)
        self._states[going], self._seen[going, 1], rewards[going] = outcome
        self._seen[going, 0] = actions[going]
        return rewards, np.zeros(self.num_envs, bool)

    def observe(self) -> IntArray:
        return self._seen.copy()

    def info(self) -> dict[str, Any]:
        return {"state": self._states.copy()}

    def frame(self, mode: str, env: int) -> Any:
        """Show the last action and observation, and never the hidden state."""
        task, done, (action, observation) = self.task, self.steps_done[env], self._seen[env]
        if mode == "rgb_array":
            lit = np.append(np.arange(task.actions) == action, np.arange(task.observations) == observation)
            return bars(lit, action if done else None, done / self.steps)
        if not done:
            return f"step 0 of {self.steps}: nothing seen yet"
        did = task.action_names[action] if task.action_names else action
        saw = task.observation_names[observation] if task.observation_names else observation
        return f"step {done} of {self.steps}: action {did}, observation {saw}"


def tiger(
    num_envs: int = 1,
    steps: int = 100,
    render_mode: str | None = None,
    max_episode_steps: int | None = None,
    **world: float,
) -> BeliefVectorEnv:
    return BeliefVectorEnv(num_envs, tiger_task(**world), steps, render_mode, max_episode_steps)


def reversal_bandit(
    num_envs: int = 1,
    steps: int = 200,
    render_mode: str | None = None,
    max_episode_steps: int | None = None,
    **world: float,
) -> BeliefVectorEnv:
    return BeliefVectorEnv(num_envs, reversal_task(**world), steps, render_mode, max_episode_steps)
