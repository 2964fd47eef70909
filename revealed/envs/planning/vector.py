"""The planning environments for many sessions at once, behind ``gymnasium.make_vec``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from revealed.core.arrays import BoolArray, IntArray
from revealed.envs.planning.conversion import TaskSource
from revealed.envs.planning.frames import frame
from revealed.envs.planning.rules import Masked, Rules, chosen_site
from revealed.envs.vector import Outcome, SessionVectorEnv


class FiniteMDPVectorEnv(SessionVectorEnv):
    """``FiniteMDPEnv`` in arrays, with one task for all."""

    def __init__(
        self,
        num_envs: int = 1,
        task: TaskSource | None = None,
        reward: Mapping[str, float] | None = None,
        start: str | None = None,
        goal: str | None = None,
        steps: int = 200,
        masked: Masked = "replace",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        super().__init__(num_envs, render_mode, max_episode_steps)
        self.rules = Rules(task, reward, start, goal, steps, masked)
        self.task = self.rules.given
        self._set_spaces(self.rules.actions.count, Discrete(self.task.end))
        self._states = self.rules.starts[:1].repeat(num_envs)

    def action_masks(self) -> BoolArray:
        """Whether each action is open, indexed [environment, action]."""
        return np.asarray(self.rules.actions.masks(self._states), dtype=bool)

    def _advance(self, actions: IntArray, ended: IntArray) -> Outcome:
        if self.rules.refuses_masked:  # spares every other step the two copies
            self.rules.check(self._states[~self._ended], actions[~self._ended])
        self._states, rewards, terminated = self.rules.advance(self._states, actions, self.np_random)
        self._steps_done += 1
        if len(ended):
            self._restart(ended)
            rewards[ended], terminated[ended] = 0.0, False
        over = terminated | (self._steps_done == self.rules.steps)
        terminated = over if self.task.horizon else terminated
        return rewards, terminated, over ^ terminated

    def _restart(self, chosen: IntArray) -> None:
        self._states[chosen], self._steps_done[chosen] = self.rules.start(self.np_random, len(chosen)), 0

    def _observe(self) -> IntArray:
        return self._states.copy()

    def _frame(self, mode: str, env: int) -> Any:
        return frame(mode, self.rules, int(self._states[env]), int(self._steps_done[env]))

    def _info(self) -> dict[str, Any]:
        return {
            "action_mask": self.rules.actions.masks(self._states),
            "_action_mask": np.ones(self.num_envs, bool),
        }


def site_graph(
    num_envs: int = 1,
    links: TaskSource | None = None,
    pages: int | None = None,
    task_seed: int | None = None,
    reward: Mapping[str, float] | None = None,
    start: str | None = None,
    goal: str | None = None,
    steps: int = 200,
    masked: Masked = "replace",
    render_mode: str | None = None,
    max_episode_steps: int | None = None,
) -> FiniteMDPVectorEnv:
    task = chosen_site(links, pages, task_seed)
    return FiniteMDPVectorEnv(
        num_envs, task, reward, start, goal, steps, masked, render_mode, max_episode_steps
    )
