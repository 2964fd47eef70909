"""How a shopper chooses the next page: the built-in rules, the base of a user's own, and sessions played by any."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from revealed.agents.model import Model, Parameter, model_name
from revealed.agents.shopping import choice
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.plugins import load_plugin
from revealed.envs.shopping.task import ShoppingTask

_BATCH_CELLS = 40_000  # sessions × pages played at once: small enough for the processor's cache


@dataclass(frozen=True)
class SessionState:
    """Who a batch of shoppers are, and their sessions so far. A log shows this much of each click's past."""

    pages: Sequence[str]
    weights: FloatArray
    """Indexed [shopper, page]."""
    rationality: FloatArray
    """The inverse temperature β, indexed [shopper, 1]."""
    max_views: Any
    """M. Where it is estimated, it is indexed [shopper, 1]."""
    counts: IntArray
    """The views so far, indexed [shopper, page]."""
    page: IntArray
    """The current page, or the number of pages before the first click, indexed [shopper]."""

    @property
    def rewards(self) -> FloatArray:
        """What each click would pay under the satiation reward, indexed [shopper, page]."""
        return np.asarray(self.weights * (self.max_views - 1 - self.counts))

    @property
    def is_current(self) -> BoolArray:
        """Whether each page is the last one viewed, indexed [shopper, page]."""
        return np.equal.outer(np.arange(len(self.pages)), self.page).T


@dataclass(frozen=True)
class Situation(SessionState):
    """All that a batch of simulated shoppers know before a click."""

    task: ShoppingTask
    steps_left: IntArray
    """The clicks left, this one included, indexed [shopper]."""
    parameters: Mapping[str, FloatArray]
    """By name, the further parameters of a ``ShoppingModel``, each indexed [shopper, 1]."""


Shopper: TypeAlias = Callable[[Situation], FloatArray]
"""An agent for the shopping task. It returns the probability of each click, indexed [shopper, page]."""


class ShoppingModel(Model):
    """How one shopper chooses the next page. List any further ``parameters``, and write ``preferences``.

    It acts as ``agent=`` and is fitted as ``model=`` (docs/extending.md). Every shopper also has a weight for each
    page and a rationality, and all share M and a rate of lapses.
    """

    parameters: Sequence[Parameter] = ()

    def preferences(self, state: Any, /, *args: Any, **values: Any) -> Any:
        """Return the logits [shopper, page]: a page's chance is in proportion to ``exp(preference)``.

        ``state`` is a ``SessionState``, and each of ``parameters`` comes by name, indexed [shopper, 1]. Compute each
        row from that row alone.
        """
        raise ValueError(f"{type(self).__name__} needs the method preferences(self, state, ...).")

    def __call__(self, situation: Situation, /) -> FloatArray:
        return choice.softmax(self.preferences(situation, **situation.parameters))


class _BuiltIn(ShoppingModel):
    """Makes a model of a ``policy``, which is quicker to act by. Like the function, it is pickled by its name."""

    def __init__(self, policy: Callable[[Any], FloatArray]) -> None:
        self.policy, self.__name__ = policy, policy.__name__
        self.name = self.__name__.replace("_", "-")

    def preferences(self, state: Any, /, *args: Any, **values: Any) -> Any:
        return np.log(self.policy(state).clip(min=1e-300))

    def __call__(self, situation: Situation, /) -> FloatArray:
        return self.policy(situation)

    def __reduce__(self) -> str:
        return self.__name__


@_BuiltIn
def softmax(state: SessionState) -> FloatArray:
    """Favour the pages that pay more now."""
    return choice.softmax(state.rationality * state.rewards)


@_BuiltIn
def greedy(state: SessionState) -> FloatArray:
    """Take the best-paying page, at random among ties. This is optimal at every discount."""
    best = (rewards := state.rewards).max(axis=1, keepdims=True)
    tied = rewards >= best - 1e-12 * np.abs(best)  # 0.1 * 3 ties with 0.3 * 1
    return np.asarray(tied / tied.sum(axis=1, keepdims=True))


@_BuiltIn
def soft_optimal(state: Situation) -> FloatArray:
    """Favour the clicks that lead to a higher return, as maximum-entropy IRL assumes."""
    from revealed.agents.shopping.soft_optimal import path_sums  # loads numba

    return path_sums(
        state.rationality * state.weights, state.max_views, state.steps_left, state.counts
    ).policy


@_BuiltIn
def random(state: SessionState) -> FloatArray:
    """Ignore the rewards."""
    return np.full_like(state.weights, 1 / len(state.pages))


_NAMED = {
    "softmax": softmax,
    "greedy": greedy,
    "lapsing": greedy,
    "soft-optimal": soft_optimal,
    "random": random,
}
_TAKEN = ("rationality", "lapse", "max_views", "person", "page", "weight", "minority", "clicks", "outlier")


def find_shopper(given: Any) -> Any:
    """Return the shopper that is ``given`` as itself, as its class, by its name, or as ``package.module:Name``."""
    found = _NAMED.get(given) or load_plugin(given) if isinstance(given, str) else given
    found = found() if isinstance(found, type) else found
    if not callable(found):
        raise ValueError(f"{given!r:.80} is no shopper: make it a subclass of revealed.ShoppingModel.")
    return found


def own_parameters(shopper: Any, pages: Sequence[str]) -> list[Parameter]:
    """Return the further parameters of a ``ShoppingModel``, the shared ones last. Any other shopper has none."""
    listed = shopper.parameters if isinstance(shopper, ShoppingModel) else ()
    if not isinstance(listed, Sequence) or any(type(each) is not Parameter for each in listed):
        raise ValueError(
            'A model\'s parameters must be a list such as [revealed.Parameter("stickiness", 0.0)].'
        )
    names = [*_TAKEN, *pages, *(each.name for each in listed)]
    if taken := [each.name for each in listed if names.count(each.name) > 1]:
        raise ValueError(f"{model_name(shopper)} cannot call a parameter {taken[0]!r}: that name is taken.")
    return sorted(listed, key=attrgetter("shared"))


def play(
    task: ShoppingTask,
    shopper: Shopper,
    weights: FloatArray,
    lengths: IntArray,
    rng: np.random.Generator,
    /,
    rationality: Any = 1.0,
    lapse: float = 0.0,
    **parameters: Any,
) -> IntArray:
    """Return the clicks [event] of sessions with these ``weights`` [session, page] and ``lengths`` [session].

    The ``rationality`` and each further parameter is one number, or is indexed [session].
    """
    clicks, starts = np.empty(lengths.sum(), dtype=np.int8), np.cumsum(lengths) - lengths
    values = np.array(np.broadcast_arrays(lengths, rationality, *parameters.values())[1:])[..., None]
    longest_first = np.argsort(-lengths, kind="stable")  # so the sessions still going on are always a prefix
    for batch in np.array_split(longest_first, -(-weights.size // _BATCH_CELLS)):
        # Page-major arrays make the sums and maxima over pages run along memory.
        weight, value = np.asfortranarray(weights[batch]), values[:, batch]
        length, start, rows = lengths[batch], starts[batch], np.arange(len(batch))
        counts, page = np.zeros_like(weight, dtype=np.int32), np.full(len(batch), len(task.pages))
        for step in range(length[0]):
            n = np.count_nonzero(length > step)
            beta, *own = value[:, :n]
            state = task.pages, weight[:n], beta, task.max_views, counts[:n], page[:n]
            situation = Situation(*state, task, length[:n] - step, dict(zip(parameters, own, strict=True)))
            probabilities = _checked(np.asarray(shopper(situation)), weight[:n].shape)
            page = choice.draw(choice.with_lapses(probabilities, lapse) if lapse else probabilities, rng)
            counts.T.ravel()[page * len(batch) + rows[:n]] += 1
            clicks[start[:n] + step] = page
    return clicks


def _checked(probabilities: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    if probabilities.shape != shape:
        raise ValueError(f"An agent must return probabilities of shape {shape}, not {probabilities.shape}.")
    if not (probabilities.min() >= 0 and np.abs(probabilities.sum(axis=1) - 1).max() < 1e-4):
        raise ValueError("An agent's probabilities must not be negative, and must sum to 1 for each shopper.")
    return probabilities
