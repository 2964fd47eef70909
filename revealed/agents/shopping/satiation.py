"""The softmax shopper of the satiation reward, with its likelihood compiled (docs/pooled.md).

A click on page ``a`` has the logit ``θ[a] (M − 1 − views[a])``, where ``θ = βw``. A test holds it equal to the plain
rule of ``ClickModel``.
"""

from collections.abc import Sequence

import numpy as np

from revealed.agents.model import Likelihood
from revealed.agents.shopping.click_model import SHARPEST, ClickModel
from revealed.agents.shopping.satiation_kernels import log_likelihood
from revealed.agents.shopping.shoppers import softmax
from revealed.core.arrays import FloatArray
from revealed.core.storable import storable
from revealed.logs.sequences import Sequences


@storable()
class Satiation(ClickModel):
    """A softmax over what each click pays now, with lapses. M is estimated unless ``max_views`` gives it."""

    def __init__(
        self, pages: Sequence[str], max_views: float | None = None, sharpest: float = SHARPEST
    ) -> None:
        super().__init__(pages, max_views, softmax)
        self.sharpest = sharpest

    def cost(self, sequences: Sequences) -> FloatArray:
        return np.asarray(
            len(self.pages) * (20.0 + 2 * np.diff(sequences.person_offsets)) + 6 * sequences.sizes
        )

    def likelihood(self, sequences: Sequences) -> Likelihood:
        return self._compiled(sequences, np.empty((0, 0, 0)))

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        chances = np.empty((len(positions), sequences.offsets[-1], len(self.pages)))
        self._compiled(sequences, chances)(positions)
        return chances

    def _compiled(self, sequences: Sequences, chances: FloatArray) -> Likelihood:
        """Return the likelihood, which also fills any ``chances`` [draw, event, page]."""
        clicks = (
            sequences["choice"],
            sequences.offsets,
            sequences.person_offsets,
            self.earlier_views(sequences),
        )
        limits = float(self.max_views or 0), self.sharpest
        return lambda positions: log_likelihood(*clicks, *limits, np.ascontiguousarray(positions), chances)
