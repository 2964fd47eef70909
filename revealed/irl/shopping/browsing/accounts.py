"""Choosing the number of a site's intents, and keeping the other accounts of its log (docs/intents.md)."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from revealed.agents.settings import MAX_INTENTS
from revealed.core.progress import Progress
from revealed.core.storable import storable
from revealed.envs.intents import Switching
from revealed.irl.comparison import Comparison
from revealed.irl.inference.marginal.uncertainty import Uncertainty
from revealed.irl.intents import Intents, count_name
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.site import SiteFit
from revealed.irl.shopping.browsing.terms import Deviations, draw_errors

MOST_CELLS = 1_500_000
"""A third intent or a later one is tried only while clicks × pages × intents stay within this. On a large real log one
more always helps a little."""
MOST_WANTS = 3


@storable()
class Account(NamedTuple):
    """A fit of the same log with another number of intents."""

    estimate: SiteEstimate
    ruled_out: bool
    """Whether it predicts clearly worse. A fit of one intent rules out nothing: a few buyers may hide in any log."""
    deviations: Deviations | None = None
    """If it has one more, and predicts as well. Those intents are then loosely known, so its own doubt counts too."""


def choose_intents(
    one: SiteFit, intents: int | Literal["auto"], rng: np.random.Generator, progress: Progress
) -> tuple[SiteFit, list[Account], Comparison | None]:
    """Add intents for as long as one more predicts decisively better, unless their number is given."""
    clicks, pages = len(one.sample["choice"]), len(one.layout.pages)
    # An intent has a term for each link, so a log with fewer clicks than links can show none.
    if intents != "auto" or clicks < pages**2:
        return one.with_intents(1 if intents == "auto" else intents, progress).finish(progress), [], None
    most = np.clip(MOST_CELLS // (clicks * pages), 2, MAX_INTENTS)
    best, estimates, scored = one, [], {}
    for count in range(1, most + 1):
        fit = one.with_intents(count, progress)
        estimates.append(fit.estimate_with_leaving())
        sizes, evidence = fit.evidence()
        scored[count_name(count)] = evidence, 0.0
        comparison = replace(Comparison.of_people(scored), events=pd.Series(sizes), noise={})
        if count > 1 and not comparison.beats(count_name(count), count_name(count - 1), errors=0):
            break
        best = fit
    chosen = best.layout.intents
    limit = f"; on a log of this size, no more than {most} are tried" * bool(chosen == most < MAX_INTENTS)
    comparison = replace(comparison, held_out=f"the fitted log, by Akaike's criterion{limit}")
    rivals = [
        Account(estimate, chosen > 1 and comparison.beats(count_name(chosen), count_name(other)))
        for other, estimate in enumerate(estimates, 1)
        if other != chosen
    ]
    if fit is not best and not comparison.beats(count_name(chosen), count_name(count)):
        errors = draw_errors(fit, Uncertainty(fit.marginal), rng)
        rivals[-1] = rivals[-1]._replace(deviations=Deviations.of(estimates[-1], errors))
    return best.finish(progress), rivals, comparison


def found_intents(site: SiteFit, comparison: Comparison | None) -> Intents:
    """An intent is after the pages that most set its clicks apart: their parts of its divergence from everybody's."""
    pages, marginal = site.layout.pages, site.marginal
    if not marginal.dynamics:
        alone = np.ones((len(pages) + 1, 1, 1))
        return Intents(pages, Switching(alone), alone, comparison)
    totals, with_ends = (
        np.sum([each.totals(ends) for each in marginal.batches], axis=0) for ends in (False, True)
    )
    clicks = with_ends[:-1].sum(axis=2).T + 1e-9  # the intent that is carried to a page made the click on it
    parts = rel_entr(clicks / clicks.sum(axis=1, keepdims=True), clicks.sum(axis=0) / clicks.sum())
    wants = [
        [pages[page] for page in np.argsort(-own)[:MOST_WANTS] if own[page] > own.max() / 10] for own in parts
    ]
    return Intents(pages, marginal.dynamics.switching, totals, comparison, wants)
