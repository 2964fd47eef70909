"""A Gymnasium ``VectorEnv`` as the ``VecEnv`` that Stable-Baselines3 takes.

Gymnasium spends a step on resetting a finished environment. Stable-Baselines3 expects the next episode's first
observation at once, and the last one in ``info["terminal_observation"]``. So finished environments are reset
through ``reset_mask`` straight after their last step, and the resetting step never happens.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, cast

import numpy as np
from gymnasium import Wrapper
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.vec_env import VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from revealed.core.arrays import BoolArray


class SB3VecEnv(VecEnv):
    """The environments of ``env``, which share their seed and reset options and, if they are one object, attributes."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        if not isinstance(env, VectorEnv):
            raise ValueError(
                f"{env} is no vector environment: make one with gymnasium.make_vec. "
                "Stable-Baselines3 takes a single environment as it is."
            )
        if env.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP:
            raise ValueError("The environment's autoreset_mode must be NEXT_STEP or DISABLED, not SAME_STEP.")
        self.env = env
        self._listed: Any = DictInfoToList(env)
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
                raise ValueError(f"{self.env} ignores the option reset_mask, which Stable-Baselines3 needs.")
            for index in np.flatnonzero(ended).tolist():
                infos[index]["terminal_observation"] = _rows(last, index)
                self.reset_infos[index] = reset_infos[index]
        return observation, rewards, ended, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        frames: Any = self.env.render()
        return list(frames)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.env.unwrapped, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._check_all(indices)
        setattr(self.env.unwrapped, attr_name, value)

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **method_kwargs: Any
    ) -> list[Any]:
        method = getattr(self.env.unwrapped, method_name)
        if method_name == "action_masks":  # sb3-contrib asks each environment for its own row
            masks = method(*method_args, **method_kwargs)
            return [masks[index] for index in self._get_indices(indices)]
        self._check_all(indices)
        return [method(*method_args, **method_kwargs)] * self.num_envs

    def env_is_wrapped(
        self, wrapper_class: type[Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _check_all(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError(
                "These environments cannot be changed for some indices only. Make them with vectorization_mode='sync'."
            )


class _SyncVecEnv(SB3VecEnv):
    """Separate environments in this process, each with its own attributes, wrappers' included."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [env.get_wrapper_attr(attr_name) for env in self._chosen(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for env in self._chosen(indices):
            env.set_wrapper_attr(attr_name, value)

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **method_kwargs: Any
    ) -> list[Any]:
        return [method(*method_args, **method_kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(
        self, wrapper_class: type[Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [is_wrapped(env, wrapper_class) for env in self._chosen(indices)]

    def _chosen(self, indices: VecEnvIndices) -> list[Any]:
        base: Any = self.env.unwrapped
        return [base.envs[index] for index in self._get_indices(indices)]


class _AsyncVecEnv(SB3VecEnv):
    """Separate environments in other processes, to which Gymnasium sends every request at once."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        values = self._having(attr_name).call("get_wrapper_attr", attr_name)
        return [values[index] for index in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        chosen, base = set(self._get_indices(indices)), cast("AsyncVectorEnv", self.env.unwrapped)
        values = self.get_attr(attr_name) if len(chosen) < self.num_envs else [None] * self.num_envs
        base.set_attr(attr_name, [value if index in chosen else own for index, own in enumerate(values)])

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **method_kwargs: Any
    ) -> list[Any]:
        self._check_all(indices)
        results = self._having(method_name).call(method_name, *method_args, **method_kwargs)
        return [results[index] for index in self._get_indices(indices)]

    def _having(self, name: str) -> AsyncVectorEnv:
        """Ask first, since an error inside a worker would close it."""
        base = cast("AsyncVectorEnv", self.env.unwrapped)
        if not all(base.call("has_wrapper_attr", name)):
            raise AttributeError(f"The environments have no attribute {name!r}.")
        return base


def monitored(env: VectorEnv[Any, Any, Any]) -> VecEnv:
    """Adapt ``env`` and add ``info["episode"]``, as Stable-Baselines3 does for a single environment."""
    base = getattr(env, "unwrapped", None)
    separate = _SyncVecEnv if isinstance(base, SyncVectorEnv) else _AsyncVecEnv
    return VecMonitor(separate(env) if isinstance(base, SyncVectorEnv | AsyncVectorEnv) else SB3VecEnv(env))


def _rows(observation: Any, rows: int | BoolArray) -> Any:
    if isinstance(observation, dict):
        return {key: values[rows] for key, values in observation.items()}
    return observation[rows]
