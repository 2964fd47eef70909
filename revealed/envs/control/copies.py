"""Any single environment as many sessions side by side."""

from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import spaces

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.control.steps import Step, as_numbers, in_order, step_features
from revealed.envs.vector import SessionVectorEnv


class Copies(SessionVectorEnv):
    """Copies of a ``Simulator``'s environment, stepped in turn. Their scalar reward is 0: people bring their own."""

    def __init__(self, simulator: Any, count: int, steps: int) -> None:
        super().__init__(count)
        self.task, self.steps = simulator, steps
        self.envs = [simulator.make() for _ in range(count)]
        space, self.seen = self.envs[0].observation_space, [None] * count
        self.space = space if simulator.one_hot else as_numbers(space)
        self.states = np.zeros((count, len(simulator.state_names)))
        self.features, self.cut = np.zeros((count, len(simulator.terms))), np.zeros(count, bool)
        self._set_spaces(len(simulator.action_names), spaces.Box(-np.inf, np.inf, self.states.shape[1:]))

    def advance(self, actions: IntArray) -> tuple[FloatArray, BoolArray, BoolArray]:
        rewards, terminated, truncated = super().advance(actions)
        self.ended |= self.cut
        return rewards, terminated, (truncated | self.cut) & ~terminated

    def _restart(self, chosen: IntArray) -> None:
        self.cut[chosen] = False
        for at in chosen.tolist():
            self._see(at, self.envs[at].reset(seed=int(self.np_random.integers(2**31)))[0])

    def _move(self, actions: IntArray, ended: IntArray) -> tuple[FloatArray, BoolArray]:
        terminated, first = np.zeros(self.num_envs, bool), int(self.envs[0].action_space.start)
        for at in np.flatnonzero(~self.ended).tolist():
            before, action = deepcopy(self.seen[at]) if self.task.function else None, first + int(actions[at])
            seen, reward, terminated[at], self.cut[at], info = self.envs[at].step(action)
            step = Step(before, action, seen, reward, bool(terminated[at]), info)
            self.features[at] = in_order(step_features(step, self.task.function), self.task.terms)
            self._see(at, seen)
        self._restart(ended)
        return np.zeros(self.num_envs), terminated

    def _see(self, at: int, observation: Any) -> None:
        self.seen[at], self.states[at] = observation, np.asarray(spaces.flatten(self.space, observation))

    def observe(self) -> Any:
        for what, values in {"state": self.states, "feature": self.features}.items():
            if not np.isfinite(values).all():
                raise ValueError(f"{self.task.name} gave a {what} that is NaN or infinite.")
        return self.states.astype(np.float32)

    def frame(self, mode: str, env: int) -> Any:
        return self.envs[env].render()
