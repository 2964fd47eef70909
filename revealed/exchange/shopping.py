"""The codec of shopping (see ``episodes.py``). A session is replayed in its environment, which has no randomness."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from revealed.agents.shopping import shoppers
from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.agents.shopping.population import Population
from revealed.core.arrays import IntArray
from revealed.envs.shopping.task import MAX_STEPS, REWARDS, ShoppingTask
from revealed.envs.shopping.vector import ShoppingVectorEnv
from revealed.exchange.episodes import Episode, checked_symbols
from revealed.exchange.truth import UnrecordedAgent, agent_name, kept_people
from revealed.logs.events import ShoppingLog

ENVIRONMENT, NEEDS_TASK = "revealed/Shopping-v0", False
_SHOPPERS = {name: getattr(shoppers, name) for name in ("softmax", "greedy", "soft_optimal", "random")}


def encode(log: ShoppingLog, task: Any, cohort: Any) -> tuple[dict[str, Any], dict[int, Episode]]:
    """Replay each session. If shoppers can leave, one that is shorter than the environment's gets that last action."""
    arguments: Any = (
        cohort.env_arguments() if cohort else {"pages": log.pages, "steps": int(log.lengths.max())}
    )
    leaving = bool(cohort and cohort.site and cohort.site.leave) & (log.lengths < arguments["steps"])
    lengths = log.lengths + leaving
    taken = np.insert(log.clicks, log.offsets[1:][leaving], len(log.pages))
    starts, episodes = np.cumsum(lengths) - lengths, {}
    for batch in pd.Series(lengths).groupby(np.log2(lengths).astype(int)).indices.values():  # like lengths
        env = ShoppingVectorEnv(len(batch), weights=cohort and cohort.session_weights[batch], **arguments)
        first, _ = env.reset()
        actions = taken.take(starts[batch, None] + np.arange(lengths[batch].max()), mode="clip")
        later, paid, ended, _, _ = zip(*map(env.step, actions.T), strict=True)
        seen = {key: np.stack([step[key] for step in (first, *later)], axis=1) for key in first}
        rewards = np.stack(paid, axis=1)
        for row, (session, length) in enumerate(zip(batch, lengths[batch], strict=True)):
            episodes[session] = Episode(
                {key: values[row, : length + 1] for key, values in seen.items()},
                actions[row, :length],
                cohort and rewards[row, :length],
                bool(ended[length - 1][row]),
                options={"weights": cohort.session_weights[session]} if cohort else {},
            )
    return arguments, episodes


def decode(task: ShoppingTask, episodes: Sequence[Episode]) -> Iterator[IntArray]:
    """Yield each episode's clicks [event]. Leaving is no click."""
    pages = len(task.pages)
    for episode in episodes:
        actions = episode.actions
        left = actions.shape[1:] == () and actions.ravel()[-1:].tolist() == [pages]
        asked = checked_symbols("action", actions[:-1] if left else actions, pages)
        visited = _visited(episode.observations, len(actions), pages)
        yield asked if visited is None else visited


def make_log(task: ShoppingTask, keys: pd.DataFrame, clicks: IntArray) -> ShoppingLog:
    return ShoppingLog(keys.assign(page=pd.Categorical.from_codes(clicks, task.pages)))


def describe_truth(cohort: ShoppingCohort) -> dict[str, Any]:
    """The weights are not here, but in each episode's options."""
    return {
        "agent": agent_name(cohort.shopper, _SHOPPERS),
        "table": cohort.people.to_dict("list"),
        "population": {item.name: getattr(cohort.population, item.name) for item in fields(Population)},
        "steps": cohort.task.steps,
        "concentration": cohort.concentration,
    }


def make_cohort(
    truth: dict[str, Any], log: ShoppingLog, env: Any, episodes: Sequence[Episode]
) -> ShoppingCohort:
    rows, people = kept_people(truth, log)
    groups = {label: tuple(names) for label, names in truth["population"]["groups"].items()}
    labels = {label: pd.CategoricalDtype(names) for label, names in groups.items()}
    weights = np.array([episode.options["weights"] for episode in episodes])
    means = pd.DataFrame(weights, columns=pd.Index(log.pages, name="page")).groupby(log.session_person).mean()
    return ShoppingCohort(
        log=ShoppingLog(log.table.astype(labels)),
        task=replace(env.task, steps=truth["steps"]),
        population=Population(**truth["population"] | {"groups": groups}),
        shopper=_SHOPPERS.get(truth["agent"], UnrecordedAgent(truth["agent"])),
        truth=means.set_axis(log.people),
        session_weights=weights,
        people=people.astype(labels),
        concentration=np.array(truth["concentration"])[rows],
        site=env.site,
    )


def _visited(seen: Any, steps: int, pages: int) -> IntArray | None:
    """Return the pages that the view counts show, which a wrapper can make other than the actions.

    None if the observations, as dictionaries or flattened, are not the environment's own.
    """
    if isinstance(seen, Mapping):
        counts = np.asarray(seen.get("counts"))
    elif isinstance(seen, np.ndarray) and seen.shape[1:] in _counts_start(pages):
        counts = seen[:, _counts_start(pages)[seen.shape[1:]] :][:, :pages]
    else:
        return None
    if counts.shape != (steps + 1, pages) or counts[0].any():
        return None
    views = np.diff(counts.astype(float), axis=0)
    if not views.any() or (views != np.abs(views).round()).any() or ((views > 0).sum(axis=1) > 1).any():
        return None
    return np.repeat(views.argmax(axis=1), views.sum(axis=1).astype(int).clip(max=MAX_STEPS))


@cache
def _counts_start(pages: int) -> dict[tuple[int, ...], int]:
    """Return where the view counts begin in a flattened observation, by its shape under each reward."""
    starts: dict[tuple[int, ...], int] = {}
    for reward in REWARDS:
        space: Any = ShoppingVectorEnv(pages=pages, reward=reward).single_observation_space
        sizes = list(map(spaces.flatdim, space.values()))
        starts[sum(sizes),] = sum(sizes[: list(space).index("counts")])
    return starts
