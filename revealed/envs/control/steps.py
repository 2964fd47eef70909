"""What is taken from a step of any environment: its features, and the names of its flattened observation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces


class Step(NamedTuple):
    """One step of an environment, as a function of features is given it. Observations are not flattened."""

    observation: Any
    action: int
    next_observation: Any
    reward: Any
    terminated: bool
    info: Mapping[str, Any]


def step_features(step: Step, function: Callable[[Step], Any] | None = None) -> dict[str, float]:
    """Return by name what ``function`` gives; by default ``info["features"]``, or else the reward or its parts."""
    found = function(step) if function else step.info.get("features", step.reward)
    if not isinstance(found, Mapping):
        parts = np.ravel(found).tolist()
        found = {"reward" if len(parts) == 1 else f"reward_{at}": part for at, part in enumerate(parts)}
    try:
        return {str(name): float(value) for name, value in found.items()}
    except (TypeError, ValueError):
        raise ValueError(f"A step's features must be numbers by name, and are {found!r:.80}.") from None


def in_order(features: dict[str, float], terms: Sequence[str]) -> list[float]:
    """Return a step's features in the order of ``terms``. Those with no names of their own are taken as they come."""
    if features.keys() == set(terms):
        return [features[term] for term in terms]
    if list(features) != [f"reward_{at}" for at in range(len(terms))]:
        raise ValueError(f"Every step must have the features {list(terms)}, and one has {list(features)}.")
    return list(features.values())


def state_names(space: spaces.Space[Any]) -> list[str]:
    """Name the numbers of a flattened observation, as in ``0``, ``position_1`` or ``door``."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return [
            f"{key}_{name}" if spaces.flatdim(part) > 1 else str(key)
            for key, part in parts
            for name in state_names(part)
        ]
    return list(map(str, range(spaces.flatdim(space))))


def as_numbers(space: spaces.Space[Any]) -> spaces.Space[Any]:
    """Return a space that flattens each discrete part of ``space`` to its number, and not to a one-hot vector."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, as_numbers(part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(as_numbers, space))
    discrete = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
    return spaces.Box(-np.inf, np.inf, space.shape, np.float64) if discrete else space
