"""A tabular world that the agent cannot fully see, and its ``task.json`` (docs/belief.md, "The task").

The agent acts, the hidden state moves by ``transition``, and the new state gives an observation by
``emission``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_count, check_number
from revealed.core.documents import read_json
from revealed.core.storable import storable
from revealed.envs.belief.arrays import (
    MAX_ACTIONS,
    MAX_MAGNITUDE,
    MAX_OBSERVATIONS,
    MAX_STATES,
    checked_numbers,
    checked_rows,
)
from revealed.envs.belief.believed import Believed
from revealed.envs.belief.moves import checked_transition, listed, pick_sparse, reachable_states, sparse
from revealed.envs.belief.pomdp import read_pomdp

MAX_STEPS = 5_000_000
"""The longest session."""
MAX_EVENTS = 20_000_000
"""The most trials in a simulated cohort."""

MAX_DISCOUNT = 0.9999
"""For whatever plans over an endless future."""

MAX_SMALL = 400_000
"""A task with more entries in its transition is *large*: it is simulated and written by its possible moves alone."""

_REQUIRED = ("transition", "emission", "reward", "discount", "rationality")


@storable(by="of_content")
@dataclass(frozen=True, eq=False, repr=False, init=False)
class BeliefTask:
    """A partially observed Markov decision process, with the discount and rationality of its agent."""

    kind = "belief"

    transition: Any
    """[action, state, next state]. Past ten million entries, a SciPy sparse matrix for each action."""
    emission: FloatArray
    """[next state, observation], or [action, next state, observation]"""
    reward: FloatArray
    """[state, action]"""
    discount: float
    """What a reward one trial later is worth now."""
    rationality: float
    """How strongly the agent's softmax favours the better action."""
    initial: FloatArray
    """[state]"""
    payout: FloatArray | None
    """[observation]. Where the outcome is itself the pay, an environment pays this; ``reward`` is its mean."""
    action_names: tuple[str, ...]
    """Words that a log may use for the actions. Empty where they are only numbered."""
    observation_names: tuple[str, ...]
    """Empty where the symbols are only numbered."""
    believed: Believed | None
    """Which entries of the tables people may believe to be otherwise, as named parameters."""

    def __init__(
        self,
        transition: ArrayLike | Sequence[Any],
        emission: ArrayLike,
        reward: ArrayLike,
        discount: float,
        rationality: float,
        initial: ArrayLike | None = None,
        payout: ArrayLike | None = None,
        action_names: tuple[str, ...] | list[str] = (),
        observation_names: tuple[str, ...] | list[str] = (),
        believed: Believed | Mapping[str, Any] | None = None,
    ) -> None:
        moves, signals = checked_transition(transition), checked_numbers("emission", emission)
        actions, states = len(moves), moves[0].shape[0] if len(moves) else 0
        check_count("The number of actions in transition", actions, 2, MAX_ACTIONS)
        check_count("The number of states in transition", states, 2, MAX_STATES)
        by_action = (actions,) if signals.ndim > 2 else ()
        observations = signals.shape[-1] if signals.ndim else 1
        check_number("discount", discount, 0, 1)
        check_number("rationality", rationality, 0, MAX_MAGNITUDE)
        start = np.full(states, 1 / states) if initial is None else initial
        vars(self).update(
            transition=moves,
            emission=checked_rows("emission", signals, (*by_action, states, observations)),
            reward=checked_numbers("reward", reward, (states, actions)),
            discount=float(discount),
            rationality=float(rationality),
            initial=checked_rows("initial", start, (states,)),
            payout=None if payout is None else checked_numbers("payout", payout, (observations,)),
            action_names=_names("action_names", action_names, actions),
            observation_names=_names("observation_names", observation_names, observations),
        )
        check_count("The number of observations in emission", observations, 1, MAX_OBSERVATIONS)
        if self.payout is not None:
            mean = (self.outcomes @ self.payout).T
            if not np.allclose(mean, self.reward, rtol=1e-3, atol=1e-3):
                raise ValueError(f"reward must be the mean of payout, which is {mean.round(4).tolist()}.")
        world = {"transition": self.transition, "emission": self.emission, "reward": self.reward}
        entries = believed.entries if isinstance(believed, Believed) else believed
        if entries is not None and self.large:
            raise ValueError(f"believed is for a filter that plans, and {self.excess}.")
        vars(self)["believed"] = None if entries is None else Believed.of(entries, world, self.initial)

    def __repr__(self) -> str:
        return f"<BeliefTask: {self.states} states, {self.observations} observations, {self.actions} actions>"

    @property
    def states(self) -> int:
        """The number of hidden states."""
        return len(self.reward)

    @property
    def actions(self) -> int:
        """The number of actions."""
        return len(self.transition)

    @property
    def observations(self) -> int:
        """The number of observations."""
        return int(self.emission.shape[-1])

    @property
    def nothing_seen(self) -> IntArray:
        """The (action, observation) of the start of a session: one past the last symbol of each."""
        return np.array([self.actions, self.observations])

    @property
    def large(self) -> bool:
        """Whether the task has too many states to plan over beliefs, or to believe in moves that it lacks."""
        return self.actions * self.states**2 > MAX_SMALL

    @property
    def excess(self) -> str:
        """Why a large task is refused, in words."""
        return f"this task's actions × states² is {self.actions * self.states**2:,}, past the limit of {MAX_SMALL:,}"

    @cached_property
    def moves(self) -> Any:
        """The transition as one sparse matrix [action × states + state, next state]."""
        return sparse().vstack(list(map(sparse().csr_array, self.transition)), format="csr")

    @property
    def signals(self) -> FloatArray:
        """The emission, always indexed [action, next state, observation]."""
        return np.broadcast_to(self.emission, (self.actions, self.states, self.observations))

    @property
    def outcomes(self) -> FloatArray:
        """The chance of what follows an action, indexed [action, state, observation]."""
        return np.array([moves @ shown for moves, shown in zip(self.transition, self.signals, strict=True)])

    @cached_property
    def reachable(self) -> BoolArray:
        """Whether anybody can be in each state, or believe that they are."""
        return self.believed.reachable if self.believed else reachable_states(self.transition, self.initial)

    @classmethod
    def read(cls, source: str | PathLike[str] | Mapping[str, Any]) -> Self:
        """Make a task from a ``task.json``, a mapping with its keys, or a ``.POMDP`` file."""
        if isinstance(source, Mapping):
            known = [field.name for field in fields(cls)]
            if unknown := [key for key in source if key not in known]:
                raise ValueError(f"A task has no key {unknown[0]!r}; its keys are {', '.join(known)}.")
            if missing := [key for key in _REQUIRED if key not in source]:
                raise ValueError(f"The task has no {missing[0]!r}; it needs {', '.join(_REQUIRED)}.")
            return cls(**source)
        path = Path(source)
        content = read_pomdp(path) if path.suffix.casefold() == ".pomdp" else read_json(path)
        if not isinstance(content, dict):
            raise ValueError(f"{source} must hold one JSON object, with {', '.join(_REQUIRED)}.")
        try:
            return cls.read(content)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None

    @classmethod
    def of_content(cls, content: Mapping[str, Any]) -> Self:
        """Make a task from what a saved fit holds of it. That is never a path, so a file cannot name another."""
        return cls(**content)

    content = property(lambda self: self.to_dict(), doc="What a saved fit holds of the task.")

    def to_dict(self) -> dict[str, Any]:
        """The content of ``task.json``."""
        content = {field.name: getattr(self, field.name) for field in fields(self)}
        content["believed"] = self.believed.entries if self.believed else None
        if self.large:
            content["transition"] = list(map(listed, self.transition))
        content = {key: np.asarray(value).tolist() for key, value in content.items()}
        return {key: value for key, value in content.items() if value not in (None, [])}

    def start(self, rng: np.random.Generator, count: int) -> IntArray:
        """Draw ``count`` first states."""
        cumulative = self.initial.cumsum()
        return np.asarray(cumulative.searchsorted(rng.random(count) * cumulative[-1], "right"))

    def advance(
        self, states: IntArray, actions: IntArray, rng: np.random.Generator
    ) -> tuple[IntArray, IntArray, FloatArray]:
        """Take one step in each of a batch of worlds; return the next states, observations and rewards."""
        luck = rng.random((2, len(states)))
        if self.large:
            reached = pick_sparse(self.moves[actions * self.states + states], luck[0])
        else:
            reached = pick(self._cumulative_moves[actions, states], luck[0])
        observed = pick(self._cumulative_signals[actions, reached], luck[1])
        paid = self.reward[states, actions] if self.payout is None else self.payout[observed]
        return reached, observed, paid

    @cached_property
    def _cumulative_moves(self) -> FloatArray:
        return np.asarray(self.transition.cumsum(axis=-1))

    @cached_property
    def _cumulative_signals(self) -> FloatArray:
        return np.broadcast_to(self.emission.cumsum(axis=-1), self.signals.shape)


def pick(cumulative: FloatArray, luck: FloatArray) -> IntArray:
    """Turn uniform numbers [row] into draws from running sums of weights [row, option]."""
    chosen: IntArray = (cumulative > luck[:, None] * cumulative[..., -1:]).argmax(axis=-1)
    return chosen


def _names(name: str, names: object, count: int) -> tuple[str, ...]:
    if isinstance(names, list | tuple):
        distinct = {text.strip().casefold() for text in names if isinstance(text, str)}
        if len(names) in (0, count) and len(distinct - {"", "person", "session", "step"}) == len(names):
            return tuple(names)
    raise ValueError(
        f"{name} must be {count} different names, other than person, session and step; not {names!r:.80}."
    )
