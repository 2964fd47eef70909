"""``revealed/Shopping-v0``."""

from typing import Any

from revealed.envs.shopping.vector import ShoppingVectorEnv
from revealed.envs.single import SessionEnv


class ShoppingEnv(SessionEnv):
    """One shopper's session on a site of page types.

    Actions:
        The number of the page type to view next. Any page can follow any other. Under the browsing reward,
        the number after the last page leaves the site.
    Observations:
        ``counts``, the views of each page so far; ``page``, the current one, or the number of pages before
        the first click; and ``steps_left``. The browsing reward adds the rest of its state: ``recency``,
        ``previous``, ``before``, ``run`` and ``repeats``, and the ``intent`` if the site has several.
    Reward:
        Satiation: ``weights[action] * (max_views - counts[action] - 1)``, with the counts from before the click.
        Browsing: the shopper's log preference plus the site's terms (docs/browsing.md).
    End:
        ``terminated`` after ``steps`` clicks, or when the shopper leaves.
    Arguments:
        ``pages``, names or a number; ``weights``, a list or a mapping by name, scaled to sum to 1;
        ``max_views``, the paper's M; ``steps``; ``reward``, which is ``"satiation"``, ``"browsing"`` for an
        example site, or a ``BrowsingReward``. ``reset(options={"weights": ...})`` brings a new shopper.
    """

    vector_form = ShoppingVectorEnv

    @property
    def weights(self) -> Any:
        """The shopper's weights, indexed [page]."""
        return self.batch.weights[0]

    @weights.setter
    def weights(self, weights: Any) -> None:
        self.batch.weights[0] = weights

    def record_clicks(self, on: bool) -> Any:
        """See ``ShoppingVectorEnv``. ``AsyncVectorEnv.call`` can reach this method."""
        return self.batch.record_clicks(on)

    @property
    def site(self) -> Any:
        """The ``BrowsingReward``, or None under the satiation reward."""
        return self.batch.site
