"""``--agent recurrent-ppo``."""

from os import PathLike

from revealed.agents.belief.rollout import BeliefAgent
from revealed.agents.extras import require
from revealed.envs.belief.task import BeliefTask


def recurrent_agent(
    task: BeliefTask, policy: str | PathLike[str] | None = None, seed: int = 0, *, timesteps: int = 400_000
) -> BeliefAgent:
    """Return a RecurrentPPO policy, whose only memory of a session is the state of its LSTM.

    Args:
        task: The world to play.
        policy: A file. If it exists it is loaded, and must have been trained for this task. Otherwise the new
            policy is saved there.
        seed: Fixes the training.
        timesteps: The trials for which a new policy trains.
    """
    require("sb3_contrib", "deep")
    from revealed.agents.belief.recurrent_network import make_agent

    return make_agent(task, policy, seed, timesteps)
