"""The codec of control (see ``episodes.py``). It records flat observations and features, and no environment.

A log has no state after a session's last action, so the last one is repeated, and the identity says it is ``imputed``.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from revealed.agents.control.cohort import ControlCohort
from revealed.core.arrays import FloatArray
from revealed.core.storable import RECIPES
from revealed.envs.control.simulator import MAX_STATE, Simulator
from revealed.envs.control.steps import Step, in_order, state_names, step_features
from revealed.exchange.episodes import Episode, checked_symbols, log_of
from revealed.exchange.truth import UnrecordedAgent, kept_people
from revealed.logs.control import ControlLog

ENVIRONMENT, NEEDS_TASK = None, False
_NAMES = ("terms", "state_names", "action_names")
_SETTINGS = ("agent", "discount", "steps", "optimality")


@dataclass(frozen=True)
class Recording:
    """How to read episodes. It stands for the task, which need not be known."""

    terms: tuple[str, ...]
    state_names: tuple[str, ...]
    action_names: tuple[str, ...]
    function: Callable[[Step], Any] | None
    observation_space: Any
    first_action: int

    kind = "control"


def encode(log: ControlLog, task: Any, cohort: Any) -> tuple[dict[str, Any], dict[int, Episode]]:
    """Cut the log into sessions. A cohort's pay each person's own reward."""
    for event in np.setdiff1d(np.flatnonzero(log.following < 0), log.offsets[1:] - 1)[:1]:
        raise ValueError(
            f"{log.place(event)} has missing steps after it, which an episode cannot show. Start a new session "
            "after each gap."
        )
    weights = cohort and cohort.truth[list(log.terms)].to_numpy()[log.session_person]
    names, steps = {part: getattr(log, part) for part in _NAMES}, log.table["step"].to_numpy()
    return {
        "observation_space": spaces.Box(-np.inf, np.inf, log.states.shape[1:], np.float64),
        "action_space": spaces.Discrete(len(log.action_names)),
    }, {
        session: Episode(
            log.states[np.append(rows, rows[-1])],
            log.actions[rows],
            log.features[rows] @ weights[session] if cohort else None,
            bool(log.terminated[rows[-1]]),
            {"names": names, "first_step": int(steps[rows[0]]), "imputed": True},
            infos={"features": np.vstack([np.zeros(len(log.terms)), log.features[rows]])},
        )
        for session, rows in enumerate(map(np.arange, log.offsets, log.offsets[1:]))
    }


def control_log(
    episodes: Sequence[Episode],
    task: Simulator | None,
    features: Callable[[Step], Any] | None = None,
    seen: Any = None,
    actions: Any = None,
) -> Any:
    """Make a log of anyone's episodes, whose spaces are ``seen`` and ``actions`` if they are known.

    The names are those of ``task``, or those that ``encode`` recorded, or else those of the spaces and the features.
    """
    if actions is not None and not isinstance(actions, spaces.Discrete):
        kind = "continuous" if isinstance(actions, spaces.Box) else "of several parts"
        raise ValueError(f"The actions are {kind}, {actions}, and a control log needs one Discrete space.")
    if seen is not None and not (seen.is_np_flattenable and spaces.flatdim(seen) <= MAX_STATE):
        raise ValueError(f"The observations, {seen!s:.80}, must flatten to at most {MAX_STATE:,} numbers.")
    if not (played := [episode for episode in episodes if len(episode.actions)]):
        raise ValueError("There are no episodes with an action in them.")
    names, first = played[0].identity.get("names", {}), getattr(actions, "start", 0)
    function = features or (task.function if task and not names else None)
    if task:
        names = {part: getattr(task, part) for part in _NAMES}
    elif not names:
        numbers = range(first, first + getattr(actions, "n", 0))
        names = {"state_names": state_names(seen), "action_names": map(str, numbers)}
    if features or not names.get("terms"):
        names = names | {"terms": step_features(next(_steps(played[0])), function)}
    terms, states, choices = (tuple(names[part]) for part in _NAMES)
    return log_of(Recording(terms, states, choices, function, seen, first), episodes)


def decode(task: Recording, episodes: Sequence[Episode]) -> Iterator[FloatArray]:
    """Yield each episode's rows [event, (first step, action, terminated, *state, *features)]."""
    seen, width = task.observation_space, len(task.state_names)
    for episode in episodes:
        actions = np.asarray(episode.actions) - task.first_action
        count = len(checked_symbols("action", actions, len(task.action_names)))
        for part, own in (names := episode.identity.get("names", {})).items():
            if tuple(own) != getattr(task, part) and not (part == "terms" and task.function):
                raise ValueError(f"its {part.replace('_', ' ')} are {own!s:.120}")
        if seen is None or isinstance(seen, spaces.Box):
            states = np.asarray(episode.observations)[:count]
        else:
            states = np.array(
                [spaces.flatten(seen, _at(episode.observations, step)) for step in range(count)]
            )
        if states.size != count * width:
            raise ValueError(f"it must have an observation of {width} numbers before each action")
        if names and not task.function:
            features = np.asarray(episode.infos["features"])[-count:]
        else:
            features = np.array(
                [in_order(step_features(step, task.function), task.terms) for step in _steps(episode)]
            )
        ends = episode.terminated & (np.arange(count) == count - 1)
        first = np.full(count, episode.identity.get("first_step", 0))
        yield np.column_stack(
            [first, actions, ends, states.reshape(count, width), features.reshape(count, len(task.terms))]
        )


def make_log(task: Recording, keys: pd.DataFrame, rows: FloatArray) -> ControlLog:
    (first_step, actions, terminated), split = rows[:, :3].astype(np.int64).T, 3 + len(task.state_names)
    return ControlLog.from_arrays(
        (),
        (),
        keys=keys.assign(step=keys["step"] + first_step),
        states=rows[:, 3:split],
        actions=actions,
        features=rows[:, split:],
        terminated=terminated,
        **{part: getattr(task, part) for part in _NAMES},
    )


def describe_truth(cohort: ControlCohort) -> dict[str, Any]:
    """The environment is recorded as a saved fit records it: by its name and options."""
    return {
        "table": cohort.truth.to_dict("list"),
        "task": {name: getattr(cohort.task, name) for name in RECIPES[Simulator].arguments},
        **{name: getattr(cohort, name) for name in _SETTINGS},
    }


def make_cohort(
    truth: dict[str, Any], log: ControlLog, env: None, episodes: Sequence[Episode]
) -> ControlCohort:
    stored = {name: truth["task"][name] for name in RECIPES[Simulator].arguments}
    stored.update({part: tuple(stored[part]) for part in _NAMES})
    return ControlCohort(
        log=log,
        task=Simulator(**stored),
        truth=kept_people(truth, log)[1].rename_axis(columns="term"),
        policy=UnrecordedAgent(truth["agent"]),
        **{name: truth[name] for name in _SETTINGS},
    )


def _steps(episode: Episode) -> Iterator[Step]:
    """Infos are counted from the end, since they may or may not start with that of the reset."""
    count, seen = len(episode.actions), episode.observations
    for step, action in enumerate(episode.actions):
        reward = np.nan if episode.rewards is None else episode.rewards[step]
        ended, info = bool(episode.terminated) and step == count - 1, _at(episode.infos or {}, step - count)
        yield Step(_at(seen, step), int(action), _at(seen, step + 1), reward, ended, info)


def _at(arrays: Any, step: int) -> Any:
    """Return one step of arrays nested in dictionaries and tuples. Those too short to have it are left out."""
    if isinstance(arrays, Mapping):
        return {
            key: _at(part, step)
            for key, part in arrays.items()
            if isinstance(part, Mapping | tuple) or (isinstance(part, Sized) and len(part) >= -step)
        }
    return tuple(_at(part, step) for part in arrays) if isinstance(arrays, tuple) else arrays[step]
