"""``--agent ppo``."""

from os import PathLike

from revealed.agents.extras import require
from revealed.agents.shopping.shoppers import Shopper
from revealed.envs.shopping.task import ShoppingTask


def ppo_shopper(
    task: ShoppingTask, policy: str | PathLike[str] | None = None, seed: int = 0, *, timesteps: int = 128_000
) -> Shopper:
    """Return one PPO policy that sees a shopper's weights, and so serves a whole cohort.

    Args:
        task: The shopping task to play.
        policy: A file. If it exists it is loaded, and must have been trained for this task. Otherwise the
            trained policy is saved there.
        seed: Fixes the training.
        timesteps: The number of clicks to train for.
    """
    require("sb3_contrib", "deep")
    from revealed.agents.shopping.ppo_network import make_shopper

    return make_shopper(task, policy, seed, timesteps)
