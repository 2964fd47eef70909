"""How well a browsing fit recovers the site's terms."""

from dataclasses import replace

import numpy as np
import pandas as pd

from revealed.agents.shopping.browsing_terms import TERM_KEYS, intent_table, term_table
from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.core.intervals import critical_value
from revealed.envs.shopping.browsing import LEAST_WEIGHT, BrowsingReward
from revealed.experiments.intent_recovery import score_intents
from revealed.irl.shopping.browsing.fit import BrowsingFit

KINDS = ("links", "history", "entry", "leaving")


def paired_terms(site: BrowsingReward, fit: BrowsingFit) -> pd.DataFrame:
    """Return the first intent's terms of the four ``KINDS``, each with the ``truth`` and the ``counts`` baseline.

    The baseline is what counting gives: log frequencies of links, entries and exits, centred as the terms are,
    and 0 for the history terms.
    """
    truth = term_table(site.of_intent(0)).rename(columns={"coefficient": "truth"})
    counted = term_table(_counted_site(fit)).rename(columns={"coefficient": "counts"})
    terms = fit.first_terms.merge(truth, "left", on=TERM_KEYS).merge(counted, "left", on=TERM_KEYS)
    name = terms["term"]
    tests = [
        name == "link",
        terms.index < len(fit.shared_terms),
        name == "entry",
        name.str.startswith("leave"),
    ]
    terms = terms.assign(kind=np.select(tests, KINDS, "")).fillna({"truth": 0.0, "counts": 0.0})
    return terms[terms["kind"] != ""]


def term_scores(terms: pd.DataFrame, interval: float) -> pd.DataFrame:
    """Return root mean squared errors in log odds, and the coverage of the intervals, indexed [kind]."""
    gap = terms["coefficient"] - terms["truth"]
    scores = pd.DataFrame(
        {
            "error": gap**2,
            "error_counts": (terms["counts"] - terms["truth"]) ** 2,
            "coverage": gap.abs() <= critical_value(interval) * terms["standard_error"],
        }
    )
    return scores.groupby(terms["kind"]).mean().pow([0.5, 0.5, 1]).reindex(list(KINDS))


def intent_scores(cohort: ShoppingCohort, site: BrowsingReward, fit: BrowsingFit) -> dict[str, float]:
    """Return ``score_intents``. An intent's reward is its typical log preference, and its entries and links."""
    usual = np.log(cohort.session_weights.clip(LEAST_WEIGHT)).mean(axis=0)
    tables = []
    for terms in intent_table(replace(site, page=site.page + usual - usual.mean())), fit.terms:
        own = terms[terms["term"].isin(["page", "entry", "link"])]
        tables.append(own.assign(intent=own.get("intent", 1)).pivot(index="intent", columns=TERM_KEYS))
    truth = tables[0]["coefficient"]
    rewards, errors = (tables[1][each] for each in ("coefficient", "standard_error"))
    return score_intents(cohort.intents, fit.intent_chances(), truth, rewards, errors, fit.interval)


def _counted_site(fit: BrowsingFit) -> BrowsingReward:
    log = fit.log
    logits = np.log(fit.baselines.tables[1])
    entry, link, elsewhere = logits[0], logits[1:], ~np.eye(len(log.pages), dtype=bool)
    entry = entry - link.mean(axis=0, where=elsewhere)
    for axis in (0, 1):
        link = link - link.mean(axis=axis, where=elsewhere, keepdims=True)
    exits = np.bincount(log.clicks[log.offsets[1:] - 1], minlength=len(log.pages))
    leave = np.log((exits + 0.5) / (fit.baselines.views - exits + 0.5))
    return BrowsingReward(
        pages=log.pages,
        entry=entry - entry.mean(),
        links={"link": link},
        leave={"leave": leave.mean(keepdims=True), "leave: from page": leave - leave.mean()},
    )
