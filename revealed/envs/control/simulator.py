"""Any Gymnasium environment with discrete actions, with the features of its steps."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces

from revealed.core.arrays import FloatArray
from revealed.core.checks import check_choice, check_number
from revealed.core.plugins import is_plugin, load_plugin
from revealed.core.storable import storable
from revealed.envs.control.copies import Copies
from revealed.envs.control.shop_floor import SHOP_FLOOR, ShopFloor, ShopFloorVectorEnv
from revealed.envs.control.steps import Step, as_numbers, state_names, step_features
from revealed.envs.registration import make_environment

MAX_STATE = 2_000
"""The most numbers in a flattened observation. Images need a convolutional network, and ours is not one."""


@storable(without=("source", "function"))
@dataclass(frozen=True, eq=False, kw_only=True)
class Simulator:
    """An environment and its features. A saved one keeps their names, and no code."""

    name: str
    """The environment's id, or else what it is called."""
    options: Mapping[str, Any]
    """The keywords with which it is made."""
    terms: tuple[str, ...]
    state_names: tuple[str, ...]
    action_names: tuple[str, ...]
    own_features: bool = False
    one_hot: bool = True
    """Whether a discrete observation is flattened as Gymnasium does it, or kept as a number."""
    source: Any = field(default=None, repr=False)
    """An id, an environment, or a function that makes one."""
    function: Callable[[Step], Any] | None = field(default=None, repr=False)

    kind = "control"

    @classmethod
    def of(
        cls, source: Any, features: Any = None, options: Mapping[str, Any] | None = None, one_hot: bool = True
    ) -> Self:
        """Check an environment, and take one step in it to learn its terms."""
        function, options = load_plugin(features) if is_plugin(features) else features, dict(options or {})
        if function is not None and not callable(function):
            raise ValueError(f"features must be a function of a step, or MODULE:NAME; not {features!r:.80}.")
        spec = getattr(source, "spec", None)
        if spec and spec.id == SHOP_FLOOR and not (spec.additional_wrappers or options):
            source, options = spec.id, spec.kwargs  # so that it has its exact planner
        env = _made(source, options)
        name = source if isinstance(source, str) else type(env.unwrapped).__name__
        actions = env.action_space
        states = env.observation_space if one_hot else as_numbers(env.observation_space)
        if not isinstance(actions, spaces.Discrete):
            kind = "continuous actions" if isinstance(actions, spaces.Box) else "actions of several parts"
            raise ValueError(
                f"{name} has {kind}, {actions}, and this needs one Discrete space. "
                "Wrap it in a gymnasium.ActionWrapper that offers a list of them."
            )
        if not states.is_np_flattenable or spaces.flatdim(states) > MAX_STATE:
            raise ValueError(
                f"The observations of {name}, {states!s:.80}, must flatten to at most {MAX_STATE:,} numbers."
            )
        first = int(actions.start)
        if not (terms := list(step_features(_first_step(env), function))):
            raise ValueError(f"A step of {name} has no features.")

        def named(attribute: str, usual: list[str]) -> tuple[str, ...]:
            own = getattr(env.unwrapped, attribute, ())
            return tuple(map(str, own if len(own) == len(usual) else usual))

        return cls(
            name=name,
            options=options,
            terms=named("terms", terms) if function is None and "reward_0" in terms else tuple(terms),
            state_names=named("state_names", state_names(states)),
            action_names=named("action_names", list(map(str, range(first, first + int(actions.n))))),
            own_features=function is not None,
            one_hot=one_hot,
            source=source,
            function=function,
        )

    @property
    def shop_floor(self) -> ShopFloor | None:
        """The rules, if this is the shop floor with its own features, in which people can plan exactly."""
        native = self.name.removeprefix("revealed:") == SHOP_FLOOR and not self.own_features
        return ShopFloorVectorEnv(1, **self.options).task if native else None

    def coefficients(self, weights: Any) -> FloatArray:
        """Return ``weights`` [term], which are given by name or in order. A term that is left out is worth 0."""
        if not hasattr(weights, "keys") and np.shape(weights) != (len(self.terms),):
            raise ValueError(f"Give weights by name, or one for each of {', '.join(self.terms)}.")
        named = dict(weights if hasattr(weights, "keys") else zip(self.terms, weights, strict=True))
        for term, weight in named.items():
            check_choice("A term of this environment", term, self.terms)
            check_number(f"The weight of {term}", weight, -(10**12), 10**12)
        return np.array([named.get(term, 0) for term in self.terms], float)

    def changed(
        self, source: Any = None, features: Any = None, options: Mapping[str, Any] | None = None
    ) -> Self:
        """Return another environment, or this one with other ``options``. It must keep states, actions and terms."""
        options = {**({} if source else self.options), **(options or {})}
        if (self.own_features and not (features or self.function)) or not (source or self._usable_source):
            raise ValueError(
                f"Stored data hold no code, so give {self.name} again: as env= to score a cohort, or as "
                "before=MODULE:NAME in a what-if. Give any function of features too, as features=."
            )
        other = self.of(source or self._usable_source, features or self.function, options, self.one_hot)
        for part in ("terms", "state_names", "action_names"):
            if (ours := getattr(self, part)) != (theirs := getattr(other, part)):
                raise ValueError(
                    f"The changed environment must keep the {part.replace('_', ' ')} {ours!s:.120}, "
                    f"and has {theirs!s:.120}."
                )
        return other

    def make(self) -> Any:
        """Return a new copy of the Gymnasium environment."""
        return _made(self.source or self.changed().source, self.options)

    def sessions(self, count: int, steps: int) -> Any:
        """Return so many sessions side by side, which are cut after so many ``steps``.

        Their ``features`` [session, term] are those of the last step.
        """
        if self.shop_floor:
            return ShopFloorVectorEnv(count, **{"steps": int(steps), **self.options})
        return Copies(self, count, steps)

    @property
    def _usable_source(self) -> Any:
        """A file must not choose what is imported or opened: its id must be registered, with no text options."""
        plain = not any(isinstance(value, str) for value in self.options.values())
        return self.source or (self.name if plain and _in_mo_gymnasium(self.name) else None)


def _made(source: Any, options: Mapping[str, Any]) -> Any:
    """Make an environment from its id, its class or a function, either perhaps as ``module:Name``; or copy one."""
    if isinstance(source, gymnasium.Env):
        if options:
            raise ValueError(
                "An environment that is already made takes no options: give its class or its id."
            )
        return deepcopy(source)
    try:
        if is_plugin(source):
            made = load_plugin(source, make=False)
            return _made(made, options) if isinstance(made, gymnasium.Env) else made(**options)
        if isinstance(source, str):
            _in_mo_gymnasium(source)
            return make_environment(source, disable_env_checker=True, **options)  # it refuses vector rewards
        if callable(source):
            return source(**options)
    except TypeError as error:
        raise ValueError(f"Cannot make {source} with the options {dict(options)}: {error!s:.200}") from error
    raise ValueError(f"env must be a Gymnasium id, an environment or its class, not {source!r:.80}.")


def _in_mo_gymnasium(name: str) -> bool:
    """Register MO-Gymnasium's ids, if it is installed and ``name`` may be one, and say whether it is."""
    if name not in gymnasium.registry and re.fullmatch(r"[\w-]+", name):
        with suppress(ModuleNotFoundError):
            import_module("mo_gymnasium")
    return name in gymnasium.registry


def _first_step(env: Any) -> Step:
    before, action = deepcopy(env.reset(seed=0)[0]), int(env.action_space.start)
    if len(outcome := env.step(action)) != 5:
        raise ValueError(
            "As in Gymnasium, step must return observation, reward, terminated, truncated and info."
        )
    seen, reward, terminated, _, info = outcome
    return Step(before, action, seen, reward, bool(terminated), info)
