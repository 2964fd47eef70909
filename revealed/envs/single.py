"""The base of every single environment, which is its vector form with one session."""

from collections.abc import Callable
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from revealed.core.checks import checked_actions
from revealed.envs.vector import NO_SESSION, RENDERING


class SessionEnv(gymnasium.Env[Any, Any]):
    """One session at a time. It takes the arguments of ``vector_form``, less ``num_envs``."""

    metadata = RENDERING
    vector_form: ClassVar[Callable[..., Any]]
    """Makes the ``SessionVectorEnv`` that has the rules."""
    action_space: Any

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.batch = batch = type(self).vector_form(1, *arguments, **options)
        self.task, self.render_mode = batch.task, batch.render_mode
        self.action_space, self.observation_space = batch.single_action_space, batch.single_observation_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.batch.np_random = self.np_random
        seen, _ = self.batch.reset(options=options)
        return _only(seen), self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        batch, count = self.batch, self.action_space.n
        # The full check takes half a step's time.
        if type(action) not in (int, np.int64) or not 0 <= action < count:
            action = checked_actions(action, count)
        if batch.ended[0]:
            raise ResetNeeded(NO_SESSION)
        batch.np_random = self.np_random
        reward, terminated, truncated = batch.advance(np.array([action]))
        return _only(batch.observe()), reward.item(), terminated.item(), truncated.item(), self._info()

    def render(self) -> Any:
        return self.render_mode and self.batch.frame(self.render_mode, 0)

    def _info(self) -> dict[str, Any]:
        return {key: _only(values) for key, values in self.batch.info().items()}


def _only(batch: Any) -> Any:
    """Return the one member of a ``batch``, which is an array or a dictionary of them."""
    if isinstance(batch, dict):
        return {key: values[0] for key, values in batch.items()}
    return batch[0] if batch.ndim > 1 else batch.item()
