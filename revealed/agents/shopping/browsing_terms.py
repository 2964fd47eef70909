"""A site's terms as a table, one row for each coefficient."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_features import MILESTONES
from revealed.envs.shopping.browsing_history import NOWHERE

TERM_KEYS = ["term", "previous", "source", "page"]


def term_table(site: BrowsingReward) -> pd.DataFrame:
    """Return ``term, previous, source, page, coefficient``, with a key left empty where it does not apply.

    The first rows have no page: they give each page feature's mean coefficient over the pages.
    """
    pages, parts = site.pages, []

    def add(term: object, coefficient: ArrayLike, **keys: object) -> None:
        row = dict.fromkeys(TERM_KEYS, "") | {"term": term, **keys, "coefficient": np.ravel(coefficient)}
        parts.append(pd.DataFrame(row))

    def add_for_pages(term: str, coefficients: ArrayLike, rows: int = 1, **keys: list[str]) -> None:
        repeated = {key: np.repeat(names, len(pages)) for key, names in keys.items()}
        add(term, np.broadcast_to(coefficients, (rows, len(pages))), page=pages * rows, **repeated)

    for name, values in site.history.items():
        add(name, np.mean(values))
    for name, values in site.leave.items():
        if name == "leave: after clicks":
            add([f"leave: {clicks}+ clicks" for clicks in MILESTONES], values)
        else:
            add(name, values, source=pages if len(values) > 1 else "")
    for name, values in {"page": site.page, "entry": site.entry, **site.history}.items():
        add_for_pages(name, values)
    for name, values in site.links.items():
        add_for_pages(name, values, len(pages), source=list(pages))
    if site.paths:
        previous = ["" if page == NOWHERE else pages[page] for page, _ in site.paths]
        source = [pages[page] for _, page in site.paths]
        add_for_pages("path", list(site.paths.values()), len(source), previous=previous, source=source)
    return pd.concat(parts, ignore_index=True)


def intent_table(site: BrowsingReward) -> pd.DataFrame:
    """Return ``term_table``; with several intents, that of each in turn, after a column ``intent``."""
    if len(site.chain) == 1:
        return term_table(site)
    tables = {z + 1: term_table(site.of_intent(z)) for z in range(len(site.chain))}
    return pd.concat(tables, names=["intent"]).reset_index("intent").reset_index(drop=True)
