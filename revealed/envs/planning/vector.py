"""The rules of the planning environments, for many sessions at once. ``single.py`` describes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_choice, check_count
from revealed.envs.planning.catalogue import grid_task, site_task
from revealed.envs.planning.conversion import TaskSource, load_task
from revealed.envs.planning.frames import Scene
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.rules import ActionNumbers, Outcomes, starting_states
from revealed.envs.vector import SessionVectorEnv

MAX_STEPS = 1_000_000


class FiniteMDPVectorEnv(SessionVectorEnv):
    """``FiniteMDPEnv`` in arrays, with one task for all."""

    task: FiniteMDP

    def __init__(
        self,
        num_envs: int = 1,
        task: TaskSource | None = None,
        reward: Mapping[str, float] | None = None,
        start: str | None = None,
        goal: str | None = None,
        steps: int = 200,
        masked: str = "replace",
        **options: Any,
    ) -> None:
        super().__init__(num_envs, **options)
        check_count("steps", steps, 1, MAX_STEPS)
        check_choice("masked", masked, ("replace", "refuse"))
        self.task = grid_task() if task is None else load_task(task)
        # As the moves were written, so a state of loops does not terminate.
        played = self.task.with_loops(True)
        if reward is None and played.reward is None and played.terms:
            if "reward" not in played.terms:
                raise ValueError(
                    "This task has no reward of its own. Give reward={term: coefficient}, for any of: "
                    f"{', '.join(played.terms[:20])}; or name a column of the moves 'reward'."
                )
            reward = {"reward": 1.0}
        self.numbers, self._outcomes = ActionNumbers(played), Outcomes(played)
        self.steps, self._refuses_masked = played.horizon or steps, masked == "refuse"
        target = played.goal_named(goal)
        self._starts, chances = starting_states(played, start, target)
        self._start_bounds, self._states = chances.cumsum()[:-1], self._starts[:1].repeat(num_envs)
        self._set_spaces(self.numbers.count, Discrete(played.end))

        # Indexed [move]. An ending move stays in its state.
        self._pay = played.move_features @ played.coefficients(reward)
        self._ends = played.terminal[played.move_next] | (played.move_next == target)
        self._next = np.where(played.move_next == played.end, played.move_state, played.move_next)

    def action_masks(self) -> BoolArray:
        """Whether each action is open, indexed [environment, action]."""
        return np.asarray(self.numbers.masks(self._states), dtype=bool)

    def _restart(self, chosen: IntArray) -> None:
        luck = self.np_random.random(len(chosen)) if len(self._starts) > 1 else 0
        self._states[chosen] = self._starts[self._start_bounds.searchsorted(luck, "right")]

    def _move(self, actions: IntArray, ended: IntArray) -> tuple[FloatArray, BoolArray]:
        if self._refuses_masked:
            is_open = self.action_masks()[np.arange(self.num_envs), actions]
            for env in np.flatnonzero(~is_open & ~self.ended)[:1]:
                raise ValueError(
                    f"The state {self.task.states[self._states[env]]!r} has no action {actions[env]}."
                )
        move = self._outcomes.draw(self.numbers.choices(self._states, actions), self.np_random)
        self._states, terminated = self._next[move], self._ends[move]
        if len(ended):
            self._restart(ended)
        if self.task.horizon:
            terminated |= self.steps_done + 1 == self.steps
        return self._pay[move], terminated

    def observe(self) -> IntArray:
        return self._states.copy()

    def info(self) -> dict[str, Any]:
        return {"action_mask": self.numbers.masks(self._states)}

    def frame(self, mode: str, env: int) -> Any:
        scene, done = Scene(self.numbers, self._pay, self._states[env]), self.steps_done[env]
        if mode == "ansi":
            return "\n".join(
                [f"step {done} of {self.steps}: at {self.task.states[scene.state]}", *scene.text()]
            )
        return scene.image(self._starts[0], done / self.steps)


def site_graph(
    num_envs: int = 1,
    links: TaskSource | None = None,
    pages: int | None = None,
    task_seed: int | None = None,
    **options: Any,
) -> FiniteMDPVectorEnv:
    if links is None:
        links = site_task(41 if pages is None else pages, seed=task_seed or 0)
    elif pages is not None or task_seed is not None:
        raise ValueError("pages and task_seed are for a generated site, but links are given.")
    return FiniteMDPVectorEnv(num_envs, links, **options)
