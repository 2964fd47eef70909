"""Hidden intents that switch: a Markov chain over any model of choices (docs/intents.md, "The model").

Each *row* of a session is one decision, made at a *place*, such as a page or a state. Before it the intent ``z``
switches with the chances ``T[place]``, and the decision then has the chance ``e[z]`` that some model gives it under
that intent. The forward pass, scaled as in Rabiner (1989), is

    prior = belief T[place],      c = prior · e,      belief = prior e / c.                         (1)

``c`` is the chance of the row given the earlier ones. The backward pass gives the posterior ``γ`` of each row's intent.
By Fisher's identity the gradient of ``Σ log c`` is that of ``Σ γ log e``, plus that of the expected switches.

Arrays of chances are indexed [intent, row, draw], and hold a multiple of ``LANES`` draws in single precision, or any
number in double.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import kernel
from revealed.core.simd import LANES, add_up, load, store
from revealed.core.storable import storable

START = -1
"""The place of a session's first row."""


@storable()
@dataclass(frozen=True, eq=False)
class Switching:
    """``chances`` is ``T``, indexed [place, intent before, intent after].

    Its last place is ``START``, all of whose rows are the chances of a session's first intent.
    """

    chances: FloatArray

    def __post_init__(self) -> None:
        chances = np.array(self.chances, dtype=float, order="C")
        square = chances.ndim == 3 and chances.shape[1] == chances.shape[2]
        if not (square and (chances >= 0).all() and np.allclose(chances.sum(axis=2), 1)):
            raise ValueError(
                "The chances of switching must be indexed [place, intent, intent], and sum to 1."
            )
        vars(self)["chances"] = chances

    @classmethod
    def of(cls, first: ArrayLike, after: ArrayLike) -> Self:
        """Take the chances of the ``first`` intent, and those ``after`` reaching each place [place, intent, intent]."""
        return cls(np.vstack([after, np.broadcast_to(first, np.shape(after)[1:])[None]]))

    def __len__(self) -> int:
        return int(self.chances.shape[1])

    def draw(self, places: IntArray, intents: IntArray, rng: np.random.Generator) -> IntArray:
        """Return the intent of each person who reaches one of ``places`` with one of ``intents``."""
        if len(self) == 1:
            return intents
        passed = self.chances.cumsum(axis=2)[places, intents, :-1] <= rng.random((len(places), 1))
        return np.asarray(passed.sum(axis=1))

    def filter(self, chances: Any, places: IntArray, offsets: IntArray, starts: Any = None) -> "Filtered":
        """Run equation (1) over the sessions that lie between ``offsets``. ``chances`` is ``e``, and ``places`` [row].

        A session that goes on from an earlier row needs its belief then in ``starts`` [session, intent].
        """
        table, shape = self.chances.astype(chances.dtype), (len(offsets) - 1, len(self))
        starts = np.broadcast_to(1 / len(self) if starts is None else starts, shape).astype(chances.dtype)
        given = table, np.ascontiguousarray(chances), places.astype(np.int64), offsets, starts
        return Filtered(*given, *_forward(*given))


class Filtered(NamedTuple):
    """The arguments of a forward pass, and its results."""

    table: Any
    chances: Any
    places: IntArray
    offsets: IntArray
    starts: Any
    priors: Any
    """The chance of each intent given the earlier rows, indexed [intent, row, draw]."""
    likelihoods: Any
    """``c``, indexed [row, draw]."""

    @property
    def beliefs(self) -> Any:
        """The chance of each intent given the rows up to and including this one, indexed [intent, row, draw]."""
        return self.priors * self.chances / self.likelihoods

    def smooth(self, weights: Any = 1.0) -> tuple[Any, Any]:
        """Return ``γ`` [intent, row, draw] times the ``weights`` [session, draw] of the draws.

        Also returns the expected switches just before each row [row, intent before, intent after], summed over draws.
        """
        shape = len(self.starts), self.likelihoods.shape[1]
        return _backward(self, np.array(np.broadcast_to(weights, shape), self.chances.dtype, order="C"))


@kernel
def _forward(table: Any, chances: Any, places: IntArray, offsets: IntArray, starts: Any) -> tuple[Any, Any]:
    intents, _, draws = chances.shape
    priors, likelihoods = np.empty_like(chances), np.empty_like(chances[0])
    belief, zeros = np.empty((intents, LANES), chances.dtype), np.zeros((1, LANES), chances.dtype)
    for session in range(len(starts)):
        for s in range(0, draws, LANES if chances.itemsize == 4 else 1):
            for z in range(intents):
                store(belief, z, 0, load(zeros, 0, 0) + starts[session, z])
            for t in range(offsets[session], offsets[session + 1]):
                total = load(zeros, 0, 0) + 1e-37
                for z in range(intents):
                    prior = table[places[t], 0, z] * load(belief, 0, 0)
                    for before in range(1, intents):
                        prior += table[places[t], before, z] * load(belief, before, 0)
                    store(priors[z], t, s, prior)
                    total += prior * load(chances[z], t, s)
                store(likelihoods, t, s, total)
                for z in range(intents):
                    store(belief, z, 0, load(priors[z], t, s) * load(chances[z], t, s) / total)
    return priors, likelihoods


@kernel
def _backward(filtered: Any, weights: Any) -> tuple[Any, Any]:
    table, chances, places, offsets, starts, priors, likelihoods = filtered
    intents, rows, draws = chances.shape
    posteriors, switches = np.empty_like(chances), np.zeros((rows, intents, intents), chances.dtype)
    beta, ahead = np.empty((intents, LANES), chances.dtype), np.empty((intents, LANES), chances.dtype)
    for session in range(len(starts)):
        for s in range(0, draws, LANES if chances.itemsize == 4 else 1):
            zero = 0 * load(weights, session, s)
            for z in range(intents):
                store(beta, z, 0, load(weights, session, s))
            for t in range(offsets[session + 1] - 1, offsets[session] - 1, -1):
                for z in range(intents):
                    store(ahead, z, 0, load(beta, z, 0) * load(chances[z], t, s) / load(likelihoods, t, s))
                    store(posteriors[z], t, s, load(priors[z], t, s) * load(ahead, z, 0))
                for before in range(intents):
                    belief, total = zero + starts[session, before], zero
                    if t > offsets[session]:
                        belief = load(priors[before], t - 1, s) * load(chances[before], t - 1, s)
                        belief = belief / load(likelihoods, t - 1, s)
                    for z in range(intents):
                        onward = table[places[t], before, z] * load(ahead, z, 0)
                        switches[t, before, z] += add_up(belief * onward)
                        total += onward
                    store(beta, before, 0, total)
    return posteriors, switches
