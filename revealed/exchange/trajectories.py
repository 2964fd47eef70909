"""The plain arrays that the imitation library's trajectories take. The library itself is not needed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from gymnasium import spaces

from revealed.envs.belief.task import BeliefTask
from revealed.envs.shopping.single import ShoppingEnv
from revealed.envs.shopping.task import ShoppingTask
from revealed.exchange.environments import SHOPPING, Cohort, replay
from revealed.exchange.episodes import belief_episodes, identities, log_of, shopping_episodes
from revealed.logs.events import BeliefLog, EventLog, ShoppingLog
from revealed.logs.reading import read_belief_log


def to_trajectories(
    source: Cohort | ShoppingLog | BeliefLog, task: BeliefTask | None = None
) -> list[dict[str, Any]]:
    """Return ``obs``, ``acts``, ``infos``, ``terminal`` and ``rews`` for each session of a cohort or a log.

    Shopping observations are flat, as ``gymnasium.wrappers.FlattenObservation`` gives them.

    Args:
        source: A cohort or a log. A log has no ``rews`` unless its outcomes are the pay.
        task: The task of a belief log. Nothing else takes one.
    """
    if isinstance(source, BeliefLog) != isinstance(task, BeliefTask):
        raise ValueError("A belief log needs its task, such as reversal_task(). Nothing else takes one.")
    space: Any = None
    if isinstance(source, BeliefLog) and task:
        log = read_belief_log(source, actions=task.actions, observations=task.observations)
        episodes = belief_episodes(log, task, None)
    elif isinstance(source, ShoppingLog):
        arguments: dict[str, Any] = {"pages": source.pages, "steps": int(source.lengths.max())}
        episodes = shopping_episodes(source, arguments, None)
        space = ShoppingEnv(**arguments).observation_space
    else:
        cohort: Any = source
        name, arguments, episodes = replay(cohort)
        space = ShoppingEnv(**arguments).observation_space if name == SHOPPING else None
    owners = identities(source if isinstance(source, EventLog) else source.log)
    return [
        {
            "obs": episode.observations if space is None else _flat(space, episode.observations),
            "acts": episode.actions,
            "infos": np.array([dict(owner) for _ in episode.actions]),
            "terminal": episode.terminated,
            **({} if episode.rewards is None else {"rews": episode.rewards}),
        }
        for episode, owner in zip(episodes, owners, strict=True)
    ]


@overload
def from_trajectories(
    trajectories: Iterable[Any], task: ShoppingTask, people: Sequence[Any] | None = None
) -> ShoppingLog: ...
@overload
def from_trajectories(
    trajectories: Iterable[Any], task: BeliefTask, people: Sequence[Any] | None = None
) -> BeliefLog: ...
def from_trajectories(
    trajectories: Iterable[Any], task: ShoppingTask | BeliefTask, people: Sequence[Any] | None = None
) -> ShoppingLog | BeliefLog:
    """Make a log from imitation's trajectories, or from dictionaries with their fields.

    Args:
        trajectories: One for each session, with ``obs`` and ``acts``.
        task: The task in which they were played.
        people: Whose each trajectory is. By default, that is the ``person`` in its ``infos``, if any.
    """
    if not isinstance(task, ShoppingTask | BeliefTask):
        raise ValueError(f"task must be a ShoppingTask or a BeliefTask, not {task!r:.80}.")
    episodes = [_parts(number, trajectory) for number, trajectory in enumerate(trajectories)]
    if people is not None:
        if len(people) != len(episodes):
            raise ValueError(f"people has {len(people):,} entries for {len(episodes):,} trajectories.")
        episodes = [
            (seen, taken, {"person": person, "labels": info.get("labels", {})})
            for (seen, taken, info), person in zip(episodes, people, strict=True)
        ]
    return log_of(task, episodes)


def _parts(number: int, trajectory: Any) -> tuple[Any, Any, Mapping[str, Any]]:
    seen, taken, infos = (
        trajectory.get(name) if isinstance(trajectory, Mapping) else getattr(trajectory, name, None)
        for name in ("obs", "acts", "infos")
    )
    if taken is None:
        raise ValueError(
            f"Trajectory {number} has no acts. Give a list of trajectories, each with obs and acts."
        )
    return seen, taken, {} if infos is None or not len(infos) else infos[0]


def _flat(space: spaces.Dict, observations: Mapping[str, Any]) -> Any:
    """Do what ``gymnasium.spaces.flatten`` does, for a whole episode at once."""
    return np.hstack(
        [
            np.equal.outer(observations[key], np.arange(part.n))
            if isinstance(part, spaces.Discrete)
            else observations[key]
            for key, part in space.items()
        ]
    )
