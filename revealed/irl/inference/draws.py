"""The draws of a run of the chains."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable


def end_to_end(chains: NDArray[Any]) -> NDArray[Any]:
    """Turn an array indexed [chain, draw, ...] into one indexed [draw, ...]."""
    return chains.reshape(-1, *chains.shape[2:])


@storable()
class Draws(NamedTuple):
    """Each array is indexed [chain, draw, ...]. People's draws may be fewer than the population's."""

    vector: FloatArray
    shares: FloatArray
    scores: FloatArray
    components: IntArray
    at: IntArray
    """Which of the population's draws each of the people's goes with."""

    def thinned(self, count: int) -> Self:
        """Keep ``count`` of each chain's draws of people, or all if there are fewer. The population's all stay."""
        stride = max(self.scores.shape[1] // count, 1)
        kept = slice(stride - 1, stride * count, stride)
        return self._replace(
            scores=self.scores[:, kept], components=self.components[:, kept], at=self.at[:, kept]
        )

    def after(self, count: int) -> Self:
        """Leave out each chain's first draws. People's must not have been thinned."""
        later: list[Any] = [part[:, count:] for part in self]
        return type(self)(*later)._replace(at=self.at[:, count:] - count)

    def of_people(self, people: IntArray) -> Self:
        return self._replace(scores=self.scores[:, :, people], components=self.components[:, :, people])

    def all_scores(self, shared: slice, people: slice = slice(None)) -> FloatArray:
        """Return the scores of these people, followed by the ``shared`` hyperparameters of the same draws."""
        own, theirs = self.scores[:, :, people], self.vector[:, self.at[0], None, shared]
        return np.concatenate([own, np.broadcast_to(theirs, (*own.shape[:3], theirs.shape[3]))], axis=3)

    def then(self, later: Self) -> Self:
        later = later._replace(at=later.at + self.vector.shape[1])
        joined: list[Any] = [np.concatenate(parts, axis=1) for parts in zip(self, later, strict=True)]
        return type(self)(*joined)

    @property
    def monitored(self) -> FloatArray:
        """The population's parameters: the hyperparameters, then the shares of any segments."""
        return np.concatenate([self.vector, self.shares], axis=2) if self.shares.shape[2] > 1 else self.vector
