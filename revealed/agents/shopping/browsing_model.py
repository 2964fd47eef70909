"""One person under the browsing reward, on a site whose terms are given (docs/browsing.md, "The reward")."""

import numpy as np

from revealed.agents.logit import TYPICAL_SPREAD, Logit
from revealed.agents.model import Parameter
from revealed.agents.shopping.choice import softmax
from revealed.core.arrays import FloatArray
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_history import History
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import Sequences


class Browsing(Logit):
    """A person's tastes ``v`` are unconstrained, and their values are the preference ``softmax(usual[-1] + v)``.

    ``usual`` [group, page] is the typical log preference in each ``group``, which may be a column of the sequences.
    Its last row serves where there is none. Leaving tells nothing of a preference, so clicks are taken as going on.
    ``drift`` is the variance of a taste between a person's sessions.
    """

    def __init__(self, site: BrowsingReward, usual: FloatArray, drift: float = 0.0) -> None:
        self.site, self.pages, self.usual, self.drift = site, site.pages, usual, drift
        self.parameters = [Parameter(page, 0.0, spread=TYPICAL_SPREAD) for page in site.pages]

    def sequences(self, log: ShoppingLog) -> Sequences:
        return Sequences.of(log, choice=log.with_pages(self.pages).clicks)

    def usual_preference(self, sequences: Sequences) -> FloatArray:
        """Return the row of ``usual`` for each click, indexed [click, page]."""
        return self.usual.take(sequences.columns.get("group", np.full(sequences.offsets[-1], -1)), axis=0)

    def utilities(self, sequences: Sequences) -> FloatArray:
        return self.site.site_rewards(history_of(sequences, self.pages)) + self.usual_preference(sequences)

    def final_states(self, sequences: Sequences, tastes: FloatArray) -> FloatArray:
        last = sequences.offsets[1:] - 1
        states = history_of(sequences, self.pages).after(sequences["choice"][last], last).packed()
        if not self.drift:
            return states
        ends = self.likelihood(sequences).expected(
            np.exp(tastes[None], dtype=float), np.ones((1, len(tastes)))
        )[2]
        return np.hstack([states, ends[:-1].reshape(len(states), -1)])

    def values(self, tastes: FloatArray) -> FloatArray:
        return softmax(self.usual[-1] + tastes)


def history_of(sequences: Sequences, pages: tuple[str, ...]) -> History:
    """Return the state before each click. A session with a row in ``sequences.states`` resumes from it."""
    starts = None
    if sequences.states.size:
        starts, resumed = History.start(pages, len(sequences.lengths)), ~np.isnan(sequences.states[:, 0])
        starts[resumed] = History.unpacked(pages, sequences.states[resumed, : starts[:0].packed().shape[1]])
    return History.replay(pages, sequences["choice"], sequences.lengths, starts)
