"""What the single and the vector belief environments share: their arguments, observations and frames."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import MultiDiscrete

from revealed.core.arrays import Image, IntArray
from revealed.envs.belief.catalogue import random_task
from revealed.envs.belief.task import BeliefTask
from revealed.envs.drawing import bars

TaskSource: TypeAlias = BeliefTask | Mapping[str, Any] | str | PathLike[str] | None


def chosen_task(task: TaskSource, task_seed: int | None, generator: Mapping[str, Any]) -> BeliefTask:
    """Return the task as given, or else the one that ``random_task`` draws."""
    if task is None:
        return random_task(**generator, seed=task_seed or 0)
    if generator or task_seed is not None:
        raise ValueError(f"{next(iter(generator), 'task_seed')} is for a generated task, but one is given.")
    return task if isinstance(task, BeliefTask) else BeliefTask.read(task)


def nothing_seen(task: BeliefTask) -> IntArray:
    """Return the (action, observation) of the start of a session: one past the last symbol of each."""
    return np.array([task.actions, task.observations], dtype=np.int64)


def observation_space(task: BeliefTask) -> MultiDiscrete:
    return MultiDiscrete(nothing_seen(task) + 1)


def frame(mode: str, task: BeliefTask, seen: IntArray, steps_done: int, steps: int) -> str | Image:
    """Show the last action and observation, and never the hidden state."""
    action, observation = map(int, seen)
    if mode == "rgb_array":
        lit = np.concatenate([np.arange(task.actions) == action, np.arange(task.observations) == observation])
        return bars(lit, action if steps_done else None, steps_done / steps)
    if not steps_done:
        return f"step 0 of {steps}: nothing seen yet"
    did = task.action_names[action] if task.action_names else action
    saw = task.observation_names[observation] if task.observation_names else observation
    return f"step {steps_done} of {steps}: action {did}, observation {saw}"
