"""The draws of a run of the chains."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.storable import storable


def end_to_end(chains: NDArray[Any]) -> NDArray[Any]:
    """Turn an array indexed [chain, draw, ...] into one indexed [draw, ...]."""
    return chains.reshape(-1, *chains.shape[2:])


class PopulationDraw(NamedTuple):
    """One population: its hyperparameters, and its segments' shares among themselves."""

    vector: FloatArray
    shares: FloatArray


@storable()
class Draws(NamedTuple):
    """Each array is indexed [chain, draw, ...]. People's draws may be fewer than the population's."""

    vector: FloatArray
    shares: FloatArray
    positions: FloatArray
    components: IntArray
    at: IntArray
    """Which of the population's draws each of the people's goes with."""
    diverging: BoolArray | None = None
    """Whether the joint move diverged on the way to each of the population's draws. Older saved fits have none."""

    def thinned(self, count: int) -> Self:
        """Keep ``count`` of each chain's draws of people, or all if there are fewer. The population's all stay."""
        stride = max(self.positions.shape[1] // count, 1)
        kept = slice(stride - 1, stride * count, stride)
        return self._replace(
            positions=self.positions[:, kept], components=self.components[:, kept], at=self.at[:, kept]
        )

    def all_positions(self, shared: slice, people: slice = slice(None)) -> FloatArray:
        """Return these people's personal parameters, followed by the ``shared`` hyperparameters of the same draws."""
        own, theirs = self.positions[:, :, people], self.vector[:, self.at[0], None, shared]
        return np.concatenate([own, np.broadcast_to(theirs, (*own.shape[:3], theirs.shape[3]))], axis=3)

    @property
    def mean(self) -> PopulationDraw:
        """The population's posterior mean."""
        return PopulationDraw(self.vector.mean(axis=(0, 1)), self.shares.mean(axis=(0, 1)))

    @property
    def populations(self) -> PopulationDraw:
        """The population's draws [chain, draw, ...] that go with people's."""
        return PopulationDraw(self.vector[:, self.at[0]], self.shares[:, self.at[0]])

    @property
    def monitored(self) -> FloatArray:
        """The population's parameters: the hyperparameters, then the shares of any segments."""
        return np.concatenate([self.vector, self.shares], axis=2) if self.shares.shape[2] > 1 else self.vector
