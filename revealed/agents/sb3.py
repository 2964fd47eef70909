"""The way from our vector environments to Stable-Baselines3."""

from typing import TYPE_CHECKING, Any

from gymnasium.vector import VectorEnv

from revealed.agents.extras import require

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


def to_sb3(env: VectorEnv[Any, Any, Any]) -> "VecEnv":
    """Return what ``gymnasium.make_vec`` made as a ``VecEnv``, which records episode returns and lengths.

    Args:
        env: A vector environment that takes the reset option ``reset_mask``, with any wrappers.
    """
    require("sb3_contrib", "deep")
    from stable_baselines3.common.vec_env import VecMonitor

    from revealed.agents.deep.vec_env import SB3VecEnv

    return VecMonitor(SB3VecEnv(env))
