"""Ready-made tasks: a shop of linked pages, a redesign of any task, and a grid."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from revealed.core.checks import check_count, check_number
from revealed.envs.planning.mdp import MAX_STATES, FiniteMDP

SHOP_REWARD = {
    "home": -0.2,
    "search": 0.0,
    "category": -0.2,
    "product": 0.0,
    "reviews": 1.2,
    "help": 0.0,
    "cart": -0.5,
    "checkout": 4.5,
}
"""What arriving on each type of page is worth. Leaving is worth 0."""
ATTRIBUTES = ("price", "rating")
_FEWEST_PAGES = 12
_SHARES = {"search": 0.05, "category": 0.12, "reviews": 0.12, "help": 0.05, "cart": 0.02, "checkout": 0.02}
_LINKS: dict[str, dict[str, float]] = {
    "home": {"category": 3, "search": 1, "help": 1},
    "search": {"product": 4, "home": 1},
    "category": {"category": 1, "search": 1, "home": 1},
    "product": {
        "product": 1.5,
        "category": 0.5,
        "reviews": 0.5,
        "cart": 0.25,
        "help": 0.3,
        "home": 0.3,
        "search": 0.3,
    },
    "reviews": {"product": 2, "help": 0.5},
    "help": {"home": 1, "search": 1},
    "cart": {"checkout": 1, "product": 2},
}
"""The mean number of links from a page of one type to random pages of another."""
_PARENTS = {
    "search": "home",
    "category": "home",
    "product": "category",
    "reviews": "product",
    "help": "home",
    "cart": "product",
    "checkout": "cart",
}
"""Each page also has a link from a page of this type, so that every page can be reached."""
_COMPASS = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


def site_task(pages: int = 41, *, attributes: bool = False, seed: int = 0) -> FiniteMDP:
    """Draw a shop. Each page has a type, a few links and a way to leave. Sessions start at home.

    The checkout lies at least four clicks away, behind the cart, and has no links.

    Args:
        pages: The number of pages, of which most are products.
        attributes: Give each product a standard normal ``price`` and ``rating``, as two more features.
        seed: Fixes the links.
    """
    check_count("pages", pages, _FEWEST_PAGES, MAX_STATES)
    check_count("seed", seed, 0)
    rng = np.random.default_rng([seed, 1])
    counts = {"home": 1} | {kind: max(1, round(share * pages)) for kind, share in _SHARES.items()}
    counts["product"] = pages - sum(counts.values())
    edges = np.cumsum([0, *(counts[kind] for kind in SHOP_REWARD)])
    of_type = {kind: np.arange(*span) for kind, span in zip(SHOP_REWARD, pairwise(edges), strict=True)}
    pairs = [(np.arange(pages), np.full(pages, -1))]
    for kind, targets in _LINKS.items():
        for target, mean in targets.items():
            sources = np.repeat(of_type[kind], (mean + rng.random(counts[kind])).astype(int))
            pairs.append((sources, rng.choice(of_type[target], len(sources))))
    for kind, parent in _PARENTS.items():
        pairs.append((np.resize(rng.permutation(of_type[parent]), counts[kind]), of_type[kind]))
    state, following = np.concatenate(pairs, axis=1)
    _, first = np.unique(state * (pages + 1) + following + 1, return_index=True)
    first = first[state[first] != following[first]]
    state, following = state[first], following[first]

    page_type = np.repeat(np.arange(len(counts)), np.diff(edges))
    by_page = sparse.csr_array((np.ones(pages), (np.arange(pages), page_type)), (pages + 1, len(counts)))
    if attributes:
        drawn = np.zeros((pages + 1, len(ATTRIBUTES)))
        drawn[of_type["product"]] = rng.standard_normal((counts["product"], len(ATTRIBUTES))).round(2)
        by_page = sparse.hstack([by_page, drawn], format="csr")
    names = [
        kind if counts[kind] == 1 else f"{kind}-{number + 1}"
        for kind in SHOP_REWARD
        for number in range(counts[kind])
    ]
    terms = [*SHOP_REWARD, *(ATTRIBUTES if attributes else ())]
    task = FiniteMDP.from_moves(names, state, following, by_page[following], terms)
    return replace(task, categories={"type": {kind: kind for kind in SHOP_REWARD}}, reward=SHOP_REWARD)


def redesign(task: FiniteMDP, changes: int = 12, *, seed: int = 0) -> FiniteMDP:
    """Return ``task`` with ``changes`` new links, or with that many actions closed if its actions are not links.

    New links are shortcuts. Each starts at a random state that has links, and copies a link with a term drawn at
    random, by chances in inverse proportion to the number of links that have the term already.

    Args:
        task: The task to change.
        changes: The number of links to add or of actions to close; fewer where there is no room.
        seed: Fixes the changes.
    """
    check_count("changes", changes)
    rng = np.random.default_rng([seed, 2])
    if task.links:
        leading = np.flatnonzero(task.move_next < task.end)
        by_term = task.move_features[leading].tocsc()
        pools = [leading[rows] for rows in np.split(by_term.indices, by_term.indptr[1:-1]) if len(rows)]
        pools = pools or [leading]
        rarity = 1 / np.array([len(pool) for pool in pools])
        drawn = rng.choice(len(pools), 20 * changes, p=rarity / rarity.sum())
        copied = np.array([rng.choice(pools[term]) for term in drawn])
        sources = rng.choice(np.unique(task.move_state[leading]), len(copied))
        targets = task.move_next[copied]
        new = (task.find_choices(sources, targets) < 0) & (sources != targets)
        new = np.flatnonzero(new & ~pd.Index(sources * task.end + targets).duplicated())[:changes]
        moves = np.hstack([task.moves, np.array([sources, targets, targets, copied])[:, new]])
    else:
        states = rng.permutation(np.flatnonzero(task.degrees > 1))[:changes]
        closed = task.choice_offsets[states] + rng.integers(task.degrees[states])
        moves = task.moves[:, ~np.isin(task.move_choice, closed)]
    return task.with_moves(*moves, source={})


def grid_task(
    size: int = 8,
    *,
    blocks: int = 4,
    slip: float = 0.2,
    walls: Collection[tuple[int, int]] = (),
    horizon: int | None = None,
    reward: Mapping[str, float] | None = None,
) -> FiniteMDP:
    """Make a square grid with four moves a cell. Sessions start in any free cell.

    Args:
        size: The number of rows, and of columns.
        blocks: The grid is cut into this many blocks each way. Arriving in one is a term, such as ``block-1``;
            the first block has none, and is worth 0.
        slip: The chance of moving in a random direction in place of the chosen one.
        walls: The (row, column) of each cell that cannot be entered.
        horizon: The number of steps in a session, if there is a last one.
        reward: Each term's coefficient. By default the last block pays 1.
    """
    check_count("size", size, 2, int(np.sqrt(MAX_STATES / len(_COMPASS))))
    check_count("blocks", blocks, 2, size)
    check_number("slip", slip, 0, 1)
    free = np.ones((size + 2, size + 2), dtype=bool)
    free[[0, -1]] = free[:, [0, -1]] = False
    for wall in walls:
        for coordinate in wall:
            check_count("A wall's row or column", coordinate, 0, size - 1)
        free[wall[0] + 1, wall[1] + 1] = False
    cells = np.flatnonzero(free[1:-1, 1:-1])
    state, action, direction = (
        part.ravel() for part in np.meshgrid(cells, range(4), range(4), indexing="ij")
    )
    row, column = np.divmod(state, size) + np.array(list(_COMPASS.values()))[direction].T
    following = np.where(free[row + 1, column + 1], row * size + column, state)
    block = following // size * blocks // size * blocks + following % size * blocks // size
    terms = [f"block-{number}" for number in range(1, blocks**2)]
    task = FiniteMDP.from_moves(
        [f"r{cell // size}c{cell % size}" for cell in range(size**2)],
        state,
        following,
        sparse.eye_array(blocks**2, format="csr")[block][:, 1:],
        terms,
        actions=list(_COMPASS),
        action=action,
        probability=slip / 4 + (1 - slip) * (action == direction),
    )
    start = (task.degrees > 0) / np.count_nonzero(task.degrees)
    own = {terms[-1]: 1.0} if reward is None else dict(reward)
    task.coefficients(own)
    return replace(task, horizon=horizon, start=start, reward=own, grid=(size, size))
