"""A Gymnasium ``VectorEnv`` as the ``VecEnv`` that Stable-Baselines3 takes.

Gymnasium spends a step on resetting a finished environment. Stable-Baselines3 expects the next episode's first
observation at once, and the last one in ``info["terminal_observation"]``. So finished environments are reset
through ``reset_mask`` straight after their last step, and the resetting step never happens.
"""

from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvStepReturn

from revealed.core.arrays import BoolArray


class SB3VecEnv(VecEnv):
    """The environments of ``env``, which share their seed and reset options.

    Those of a native vector environment are one object, and so share their attributes too. Separate ones, in this
    process or in others, each have their own, their wrappers' included.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(env, VectorEnv):
            raise ValueError(
                f"{env} is no vector environment: make one with gymnasium.make_vec. "
                "Stable-Baselines3 takes a single environment as it is."
            )
        if env.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP:
            raise ValueError("The environment's autoreset_mode must be NEXT_STEP or DISABLED, not SAME_STEP.")
        self._listed: Any = DictInfoToList(env)
        self._base: Any = env.unwrapped
        self._separate = isinstance(self._base, SyncVectorEnv | AsyncVectorEnv)
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Any:
        if not all(data_equivalence(options, self._options[0]) for options in self._options):
            raise ValueError(
                "These environments are reset together: give set_options one dictionary for all."
            )
        observation, self.reset_infos = self._listed.reset(
            seed=self._seeds[0], options=self._options[0] or None
        )
        self._reset_seeds()
        self._reset_options()
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, terminated, truncated, infos = self._listed.step(self._actions)
        for info, cut_off in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = cut_off
        rewards, ended = rewards.astype(np.float32), terminated | truncated
        if ended.any():
            last = deepcopy(observation)
            observation, reset_infos = self._listed.reset(options={"reset_mask": ended.copy()})
            if not data_equivalence(_rows(last, ~ended), _rows(observation, ~ended), exact=True):
                raise ValueError(
                    f"{self._base} ignores the option reset_mask, which Stable-Baselines3 needs."
                )
            for index in np.flatnonzero(ended).tolist():
                infos[index]["terminal_observation"] = _rows(last, index)
                self.reset_infos[index] = reset_infos[index]
        return observation, rewards, ended, infos

    def close(self) -> None:
        self._listed.close()

    def get_images(self) -> Any:
        return self._listed.render()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if self._separate:
            return self._of(indices, self._having(attr_name).call("get_wrapper_attr", attr_name))
        return self._of(indices, [getattr(self._base, attr_name)] * self.num_envs)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if self._separate:
            chosen, everyone = set(self._get_indices(indices)), range(self.num_envs)
            self._base.set_attr(
                attr_name, [value if env in chosen else self.get_attr(attr_name, env)[0] for env in everyone]
            )
        else:
            self._check_all(indices)
            setattr(self._base, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **options: Any) -> list[Any]:
        if isinstance(self._base, SyncVectorEnv):
            return [method(*arguments, **options) for method in self.get_attr(method_name, indices)]
        if method_name == "action_masks" and not self._separate:  # sb3-contrib asks each for its own row
            return self._of(indices, self._base.action_masks())
        self._check_all(indices)
        if self._separate:
            return self._of(indices, self._having(method_name).call(method_name, *arguments, **options))
        return [getattr(self._base, method_name)(*arguments, **options)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        members = getattr(self._base, "envs", [None] * self.num_envs)
        return [is_wrapped(env, wrapper_class) for env in self._of(indices, members)]

    def _of(self, indices: Any, values: Any) -> list[Any]:
        return [values[index] for index in self._get_indices(indices)]

    def _having(self, name: str) -> Any:
        """Return the separate environments. Ask for ``name`` first, since an error inside a worker would close it."""
        if not all(self._base.call("has_wrapper_attr", name)):
            raise AttributeError(f"The environments have no attribute {name!r}.")
        return self._base

    def _check_all(self, indices: Any) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError(
                "These environments cannot be changed for some indices only. Make them with vectorization_mode='sync'."
            )


def _rows(observation: Any, rows: int | BoolArray) -> Any:
    if isinstance(observation, dict):
        return {key: values[rows] for key, values in observation.items()}
    return observation[rows]
