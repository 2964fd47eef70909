"""``revealed/BeliefTask-v0``, ``revealed/Tiger-v0`` and ``revealed/ReversalBandit-v0``."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from revealed.core.arrays import IntArray
from revealed.core.checks import check_choice, check_count, checked_actions
from revealed.envs.belief.catalogue import reversal_task, tiger_task
from revealed.envs.belief.interface import (
    TaskSource,
    chosen_task,
    frame,
    nothing_seen,
    observation_space,
)
from revealed.envs.belief.task import MAX_STEPS
from revealed.envs.vector import RENDER_MODES


class BeliefEnv(gymnasium.Env[IntArray, Any]):
    """One session in a tabular world whose state is hidden. The state is in ``info["state"]`` only.

    Actions:
        The number of one of the task's actions.
    Observations:
        The pair (last action, the observation that followed it). Before the first step it is (the number of
        actions, the number of observations).
    Reward:
        ``reward[state, action]``, or ``payout[observation]`` where the task has one.
    End:
        ``truncated`` after ``steps`` steps.
    Arguments:
        ``task``, a ``BeliefTask``, a mapping of its arrays or the path of a ``task.json`` or ``.POMDP`` file;
        ``steps``. With no task, one is drawn from ``states``, ``observations``, ``actions``, ``rows`` and
        ``task_seed``.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        task: TaskSource = None,
        steps: int = 100,
        render_mode: str | None = None,
        task_seed: int | None = None,
        **generator: Any,
    ) -> None:
        check_count("steps", steps, 1, MAX_STEPS)
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDER_MODES)
        self.task, self.steps, self.render_mode = chosen_task(task, task_seed, generator), steps, render_mode
        self.action_space = gymnasium.spaces.Discrete(self.task.actions)
        self.observation_space = observation_space(self.task)
        self._seen, self._steps_done, self._under_way = nothing_seen(self.task), 0, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[IntArray, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self.task.start(self.np_random, 1)
        self._seen, self._steps_done, self._under_way = nothing_seen(self.task), 0, True
        return self._seen.copy(), {"state": int(self._state[0])}

    def step(self, action: Any) -> tuple[IntArray, float, bool, bool, dict[str, Any]]:
        taken = checked_actions(action, self.task.actions).reshape(1)
        if not self._under_way:
            raise ResetNeeded("No session is under way: call reset() first.")
        self._state, observed, paid = self.task.advance(self._state, taken, self.np_random)
        self._seen = np.concatenate([taken, observed])
        self._steps_done += 1
        self._under_way = bool(self._steps_done < self.steps)
        return self._seen.copy(), float(paid[0]), False, not self._under_way, {"state": int(self._state[0])}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return frame(self.render_mode, self.task, self._seen, self._steps_done, self.steps)


def tiger(steps: int = 100, render_mode: str | None = None, **world: float) -> BeliefEnv:
    """Listen for a tiger behind one of two doors, then open the other.

    Actions:
        0 listens, 1 opens the left door and 2 the right. Opening a door hides the tiger afresh.
    Observations:
        (Last action, growl): 0 from the left, 1 from the right; (3, 2) at first. Only after listening does
        the growl tell anything.
    Reward:
        −1 for listening, −100 for the tiger's door and +10 for the other.
    End:
        ``truncated`` after ``steps`` steps.
    Arguments:
        ``accuracy`` (0.85), the chance that the growl comes from the tiger's side; ``steps``.
    """
    return BeliefEnv(tiger_task(**world), steps, render_mode)


def reversal_bandit(steps: int = 200, render_mode: str | None = None, **world: float) -> BeliefEnv:
    """Two arms, of which the better one changes now and then without warning.

    Actions:
        The arm, 0 or 1.
    Observations:
        (Last arm, 1 if it paid and else 0); (2, 2) at first.
    Reward:
        1 if the arm paid, and else 0.
    End:
        ``truncated`` after ``steps`` trials.
    Arguments:
        ``p_high`` (0.8) and ``p_low`` (0.2), the arms' pay rates; ``switch_rate`` (0.05); ``steps``.
    """
    return BeliefEnv(reversal_task(**world), steps, render_mode)


# Gymnasium reads the render modes from the entry point.
for _entry_point in (tiger, reversal_bandit):
    vars(_entry_point)["metadata"] = BeliefEnv.metadata
