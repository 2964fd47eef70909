"""What planners who switch intents, or who have habits, have in common (docs/planning.md, "Intents")."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from revealed.core.arrays import IntArray
from revealed.core.storable import storable
from revealed.envs.intents import START, Switching
from revealed.envs.planning.mdp import FiniteMDP


@storable()
@dataclass(frozen=True, eq=False)
class Purposes:
    """Such a person's *coefficients* are each intent's reward in turn, and then the strength of each of ``habits``.

    The places of ``switching`` are the states of ``task``.
    """

    task: FiniteMDP
    switching: Switching
    habits: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.switching)

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The ``term`` of each of the rewards' coefficients, after its ``intent`` if there are several."""
        labels = pd.MultiIndex.from_product([range(1, len(self) + 1), self.task.terms])
        return labels.to_frame(False, ["intent", "term"]).iloc[:, int(len(self) == 1) :]

    @cached_property
    def terms(self) -> list[str]:
        """The same, as one name for each."""
        name = "{term} (intent {intent})" if len(self) > 1 else "{term}"
        return [name.format(**label) for label in self.labels.to_dict("records")]

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of ``table`` whose ``term`` is one of ``terms``, with that written as in ``labels``."""
        at, labels = table.columns.get_loc("term"), self.labels.set_axis(self.terms)
        table = table[table["term"].isin(self.terms)].reset_index(drop=True)
        labels = labels.loc[table["term"]].reset_index(drop=True)
        return pd.concat([table.iloc[:, :at], labels, table.iloc[:, at + 1 :]], axis=1)

    def columns(self, intent: int, width: int) -> IntArray:
        """Return the columns of a behaviour of this ``width`` that make a plain planner with that one ``intent``."""
        own = np.arange(len(self.terms)).reshape(len(self), -1)[intent]
        return np.append(own, np.arange(len(self.terms) + len(self.habits), width))

    def switching_in(self, task: FiniteMDP) -> Switching:
        """Return the switching in any version of the task. A new state has the median chances of the others."""
        chances = self.switching.chances
        usual = np.median(chances[:START], axis=0)
        known = np.vstack([chances[:START], [usual / usual.sum(axis=1, keepdims=True)]])
        return Switching.of(chances[START, 0], known[self.task.states.get_indexer(task.states)])
