"""Sessions as the episodes that the Gymnasium environments would give, and episodes as a log."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.belief.task import BeliefTask
from revealed.envs.shopping.task import MAX_STEPS, REWARDS, ShoppingTask
from revealed.envs.shopping.vector import ShoppingVectorEnv
from revealed.logs.events import KEYS, MISSED, BeliefLog, EventLog, ShoppingLog


@dataclass(frozen=True)
class Episode:
    """T actions and rewards, and T + 1 observations. One that is not ``terminated`` was cut off."""

    observations: Any
    actions: IntArray
    rewards: FloatArray | None
    terminated: bool


def shopping_episodes(
    log: ShoppingLog, arguments: Mapping[str, Any], weights: FloatArray | None, leaves: bool = False
) -> list[Episode]:
    """Replay each session in the environment that ``arguments`` make, with its ``weights`` [session, page].

    If shoppers can leave, a session shorter than the environment's gets that last action.
    """
    leaving = leaves & (log.lengths < arguments["steps"])
    lengths = log.lengths + leaving
    taken = np.insert(log.clicks, log.offsets[1:][leaving], len(log.pages))
    starts, episodes = np.cumsum(lengths) - lengths, {}
    sizes = np.log2(lengths).astype(int)  # sessions of like length are replayed together
    for batch in (np.flatnonzero(sizes == size) for size in np.unique(sizes)):
        env = ShoppingVectorEnv(len(batch), weights=None if weights is None else weights[batch], **arguments)
        first, _ = env.reset()
        actions = taken.take(starts[batch, None] + np.arange(lengths[batch].max()), mode="clip")
        later, paid, ended, _, _ = zip(*map(env.step, actions.T), strict=True)
        seen = {key: np.stack([step[key] for step in (first, *later)], axis=1) for key in first}
        rewards = np.stack(paid, axis=1)
        for row, (session, length) in enumerate(zip(batch, lengths[batch], strict=True)):
            episodes[int(session)] = Episode(
                {key: values[row, : length + 1] for key, values in seen.items()},
                actions[row, :length],
                None if weights is None else rewards[row, :length],
                bool(ended[length - 1][row]),
            )
    return [episodes[session] for session in range(len(lengths))]


def belief_episodes(log: BeliefLog, task: BeliefTask, rewards: FloatArray | None) -> list[Episode]:
    """Cut ``log`` and its ``rewards`` [event] into sessions. Where the outcome is the pay, it gives them."""
    if missed := int((log.actions == MISSED).sum()):
        raise ValueError(
            f"The log has {missed:,} missed trials, for which the environment has no action. Simulate with "
            "missed=0, or leave them out of a log with log.select(log.actions >= 0)."
        )
    if rewards is None and task.payout is not None:
        rewards = task.payout[log.observations]
    trials = np.column_stack([log.actions, log.observations])
    return [
        Episode(
            np.vstack([task.nothing_seen, trials[rows]]),
            log.actions[rows].copy(),
            None if rewards is None else rewards[rows].copy(),
            terminated=False,
        )
        for rows in map(slice, log.offsets[:-1], log.offsets[1:])
    ]


def identities(log: EventLog) -> list[dict[str, Any]]:
    """Return each session's ``person``, ``session`` and ``labels``, the last as its first event has them."""
    return [
        {
            "person": row["person"],
            "session": row["session"],
            "labels": {name: row[name] for name in log.labels if pd.notna(row[name])},
        }
        for row in log.table.iloc[log.offsets[:-1]].to_dict("records")
    ]


def log_of(
    task: ShoppingTask | BeliefTask, episodes: Iterable[tuple[Any, Any, Mapping[str, Any]]]
) -> ShoppingLog | BeliefLog:
    """Make a log from each episode's observations, actions and identity.

    An episode that names no ``person`` is a person of its own. People keep the order in which they first come.
    """
    events, keys, labels = [], [], []
    for number, (seen, taken, identity) in enumerate(episodes):
        try:
            events.append(_events(task, seen, np.asarray(taken)))
        except ValueError as error:
            raise ValueError(f"Episode {number} does not suit the task: {error}.") from None
        keys.append((str(identity.get("person", f"episode {number}")), str(identity.get("session", number))))
        labels.append({name: str(value) for name, value in identity.get("labels", {}).items()})
    lengths = np.array([len(rows) for rows in events])
    if not lengths.any():
        raise ValueError("There are no episodes with a click or a trial in them.")
    sessions = pd.DataFrame(keys, columns=KEYS[:2]).join(pd.DataFrame(labels))[lengths > 0]
    if (repeated := sessions[sessions.duplicated(list(KEYS[:2]))]).size:
        person, session = repeated.iloc[0, :2]
        raise ValueError(f"Two episodes are session {session!r} of person {person!r}. Were cohorts mixed?")
    sessions = sessions.astype("category")
    for key in KEYS[:2]:
        sessions[key] = sessions[key].cat.reorder_categories(sessions[key].unique().tolist())
    order = sessions.sort_values("person", kind="stable").index
    table = sessions.loc[order.repeat(lengths[order])]
    table.insert(2, "step", np.concatenate([np.arange(length) for length in lengths[order]]))
    values = np.concatenate([events[number] for number in order])
    if isinstance(task, ShoppingTask):
        table.insert(3, "page", pd.Categorical.from_codes(values, list(task.pages)))
        return ShoppingLog(table.reset_index(drop=True))
    table.insert(3, "action", values[:, 0])
    table.insert(4, "observation", values[:, 1])
    return BeliefLog(table.reset_index(drop=True))


def _events(task: ShoppingTask | BeliefTask, seen: Any, actions: IntArray) -> IntArray:
    """Return an episode's clicks [event], or its trials [event, (action, observation)]."""
    if actions.ndim != 1:
        raise ValueError(f"its actions must be one number a step, but have the shape {actions.shape}")
    if isinstance(task, ShoppingTask):
        left = actions[-1:].tolist() == [len(task.pages)]
        asked = _symbols("action", actions[:-1] if left else actions, len(task.pages))
        visited = _visited(seen, len(actions), len(task.pages))
        return asked if visited is None else visited
    if np.shape(seen) != (len(actions) + 1, 2) or (np.asarray(seen)[1:, 0] != actions).any():
        raise ValueError(
            "it must have one more observation than actions, each the pair (last action, outcome)"
        )
    outcomes = _symbols("observation", np.asarray(seen)[1:, 1], task.observations)
    return np.column_stack([_symbols("action", actions, task.actions), outcomes])


def _visited(seen: Any, steps: int, pages: int) -> IntArray | None:
    """Return the pages that the view counts show, which a wrapper can make other than the actions.

    None if the observations, as dictionaries or flattened, are not the environment's own.
    """
    if isinstance(seen, Mapping):
        counts = np.asarray(seen.get("counts"))
    elif isinstance(seen, np.ndarray) and seen.ndim == 2 and seen.shape[1] in _counts_start(pages):
        counts = seen[:, _counts_start(pages)[seen.shape[1]] :][:, :pages]
    else:
        return None
    if counts.shape != (steps + 1, pages) or counts[0].any():
        return None
    views = np.diff(counts.astype(float), axis=0)
    if not views.any() or (views != np.abs(views).round()).any() or ((views > 0).sum(axis=1) > 1).any():
        return None
    return np.repeat(views.argmax(axis=1), views.sum(axis=1).astype(int).clip(max=MAX_STEPS))


@cache
def _counts_start(pages: int) -> dict[int, int]:
    """Return where the view counts begin in a flattened observation, by its length under each reward."""
    starts = {}
    for reward in REWARDS:
        space: Any = ShoppingVectorEnv(pages=pages, reward=reward).single_observation_space
        sizes = [spaces.flatdim(part) for part in space.values()]
        starts[sum(sizes)] = sum(sizes[: list(space).index("counts")])
    return starts


def _symbols(name: str, values: IntArray, count: int) -> IntArray:
    if (wrong := ~np.isin(values, np.arange(count))).any():
        raise ValueError(f"it has the {name} {values[wrong][0]}, but {name}s run from 0 to {count - 1}")
    return values.astype(np.int64)
