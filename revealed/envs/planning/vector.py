"""The planning environments for many sessions at once, behind ``gymnasium.make_vec``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_choice, check_count, checked_actions
from revealed.envs.planning.conversion import TaskSource
from revealed.envs.planning.frames import frame
from revealed.envs.planning.rules import RENDER_MODES, Masked, Rules, chosen_site


class FiniteMDPVectorEnv(VectorEnv[IntArray, Any, Any]):
    """``FiniteMDPEnv`` in arrays, with one task for all.

    The step after a session's last one ignores its action, pays nothing and starts the next session.
    ``reset`` takes the option ``reset_mask``. ``max_episode_steps`` truncates sessions, as ``TimeLimit`` would.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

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
        check_count("num_envs", num_envs)
        self._limit = (
            None if max_episode_steps == -1 else max_episode_steps
        )  # Gymnasium's two ways to say none
        if self._limit is not None:
            check_count("max_episode_steps", self._limit)
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDER_MODES)
        self.rules, self.render_mode = Rules(task, reward, start, goal, steps, masked), render_mode
        self.num_envs, self.task = num_envs, self.rules.given
        self.single_action_space = Discrete(self.rules.actions.count)
        self.single_observation_space = Discrete(self.task.end)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._states, self._steps_done = self.rules.starts[:1].repeat(num_envs), np.zeros(num_envs, dtype=int)
        self._ended, self._started = np.zeros(num_envs, dtype=bool), False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[IntArray, dict[str, Any]]:
        super().reset(seed=seed)
        chosen = (options or {}).get("reset_mask") if self._started else None
        which = np.arange(self.num_envs) if chosen is None else np.flatnonzero(chosen)
        self._restart(which)
        self._ended[which], self._started = False, True
        return self._states.copy(), self._info()

    def step(self, actions: Any) -> tuple[IntArray, FloatArray, BoolArray, BoolArray, dict[str, Any]]:
        taken = checked_actions(actions, self.rules.actions.count, (self.num_envs,))
        if not self._started:
            raise ResetNeeded("No session is under way: call reset() first.")
        if self.rules.refuses_masked:  # spares every other step the two copies
            self.rules.check(self._states[~self._ended], taken[~self._ended])
        self._states, rewards, terminated = self.rules.advance(self._states, taken, self.np_random)
        self._steps_done += 1
        if len(which := self._ended.nonzero()[0]):
            self._restart(which)
            rewards[which], terminated[which] = 0.0, False
        self._ended = terminated | (self._steps_done == self.rules.steps)
        if self.task.horizon:
            terminated = self._ended.copy()
        truncated = self._ended ^ terminated
        if self._limit is not None:
            truncated |= self._steps_done == self._limit
            self._ended |= truncated
        return self._states.copy(), rewards, terminated, truncated, self._info()

    def action_masks(self) -> BoolArray:
        """Whether each action is open, indexed [environment, action]."""
        return np.asarray(self.rules.actions.masks(self._states), dtype=bool)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        sessions = zip(self._states.tolist(), self._steps_done.tolist(), strict=True)
        return tuple(frame(self.render_mode, self.rules, state, done) for state, done in sessions)

    def _restart(self, which: IntArray) -> None:
        self._states[which], self._steps_done[which] = self.rules.start(self.np_random, len(which)), 0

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
