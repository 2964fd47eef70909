"""The belief environments for many sessions at once, behind ``gymnasium.make_vec``."""

from typing import Any

import numpy as np

from revealed.core.arrays import BoolArray, IntArray
from revealed.core.checks import check_count
from revealed.envs.belief.catalogue import reversal_task, tiger_task
from revealed.envs.belief.interface import (
    TaskSource,
    chosen_task,
    frame,
    nothing_seen,
    observation_space,
)
from revealed.envs.belief.task import MAX_STEPS
from revealed.envs.vector import Outcome, SessionVectorEnv


class BeliefVectorEnv(SessionVectorEnv):
    """``BeliefEnv`` in arrays, with one task for all."""

    def __init__(
        self,
        num_envs: int = 1,
        task: TaskSource = None,
        steps: int = 100,
        render_mode: str | None = None,
        task_seed: int | None = None,
        max_episode_steps: int | None = None,
        **generator: Any,
    ) -> None:
        super().__init__(num_envs, render_mode, max_episode_steps)
        check_count("steps", steps, 1, MAX_STEPS)
        self.steps, self.task = min(steps, self._limit or steps), chosen_task(task, task_seed, generator)
        self._set_spaces(self.task.actions, observation_space(self.task))
        self._seen = np.tile(nothing_seen(self.task), (num_envs, 1))
        self._states = np.zeros(num_envs, dtype=np.int64)

    def _advance(self, actions: IntArray, ended: IntArray) -> Outcome:
        rewards = np.zeros(self.num_envs)
        going: BoolArray | slice = slice(None)
        if len(ended):
            self._restart(ended)
            going = ~self._ended
        outcome = self.task.advance(self._states[going], actions[going], self.np_random)
        self._states[going], self._seen[going, 1], rewards[going] = outcome
        self._seen[going, 0] = actions[going]
        self._steps_done[going] += 1
        return rewards, np.zeros(self.num_envs, dtype=bool), self._steps_done == self.steps

    def _restart(self, chosen: IntArray) -> None:
        self._states[chosen] = self.task.start(self.np_random, len(chosen))
        self._seen[chosen], self._steps_done[chosen] = nothing_seen(self.task), 0

    def _observe(self) -> IntArray:
        return self._seen.copy()

    def _frame(self, mode: str, env: int) -> Any:
        return frame(mode, self.task, self._seen[env], self._steps_done[env], self.steps)

    def _info(self) -> dict[str, Any]:
        return {"state": self._states.copy(), "_state": np.ones(self.num_envs, dtype=bool)}


def tiger(
    num_envs: int = 1,
    steps: int = 100,
    render_mode: str | None = None,
    max_episode_steps: int | None = None,
    **world: float,
) -> BeliefVectorEnv:
    return BeliefVectorEnv(num_envs, tiger_task(**world), steps, render_mode, None, max_episode_steps)


def reversal_bandit(
    num_envs: int = 1,
    steps: int = 200,
    render_mode: str | None = None,
    max_episode_steps: int | None = None,
    **world: float,
) -> BeliefVectorEnv:
    return BeliefVectorEnv(num_envs, reversal_task(**world), steps, render_mode, None, max_episode_steps)
