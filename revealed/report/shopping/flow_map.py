"""The site as a map of flows: pages in the order in which sessions meet them, joined by arcs."""

from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from revealed.core.arrays import IntArray
from revealed.experiments.goals.traffic import exit_rates, moves
from revealed.irl.shopping.browsing.sessions import session_cells, viewed
from revealed.logs.events import ShoppingLog
from revealed.report.numbers import percent
from revealed.report.style import BLUE, GREY, ORANGE, new_figure, plain

MOST_PAGES, BUSIEST_FLOWS = 12, 12
_BOX = 0.42
"""Half a box's width, where the figure's is 1."""


def plot_flows(log: ShoppingLog, route: tuple[str, ...] = ()) -> Figure:
    """Draw the most reached pages of a log, and the main flows between them.

    Args:
        log: The clicks.
        route: Pages of a funnel, which are drawn in this order and in colour.
    """
    moved, reach = moves(log), viewed(log).mean(axis=0)
    funnel = [log.pages.index(page) for page in dict.fromkeys(route) if page in log.pages]
    others = [page for page in np.argsort(-reach, kind="stable") if page not in funnel and reach[page]]
    order = [len(log.pages), *_in_order(log, others[: MOST_PAGES - len(funnel)], funnel)]
    flows = moved[np.ix_(order, order)] * (1 - np.eye(len(order), dtype=int))
    flows[:, 0] = 0
    steps, exits = set(pairwise(map(order.index, funnel))), exit_rates(moved)

    with new_figure(5.4, 0.3 + 0.56 * len(order)) as figure:
        axes = figure.subplots()
        axes.set(xlim=(-1, 1), ylim=(len(order) - 0.5, -0.5))
        axes.set_axis_off()
        for row, page in enumerate(order):
            edge = ORANGE if page in funnel else GREY
            axes.fill_between(
                [-_BOX, _BOX], row - 0.41, row + 0.41, facecolor="#f4f6f8", edgecolor=edge, zorder=3
            )
            name, facts = "Sessions start", f"{len(log.lengths):,}"
            if row:
                name, facts = log.pages[page], f"{percent(reach[page])} reach it, {percent(exits[page])} exit"
            axes.text(0, row - 0.17, plain(name, 22), ha="center", va="center", weight="bold", fontsize=10.5)
            axes.text(0, row + 0.2, facts, ha="center", va="center", fontsize=10)
        for source, page in _main_flows(flows, steps):
            side = 1 if page > source else -1
            bulge = side * (_BOX + 0.2 + 0.52 * np.sqrt((abs(page - source) - 1) / len(order)))
            start, end = source + side * 0.2, page - side * 0.14
            curve = [(side * _BOX, start), (bulge, start), (bulge, end), (side * _BOX, end)]
            width = 0.7 + 8 * np.sqrt(flows[source, page] / flows.max())
            colour = GREY if side < 0 else ORANGE if (source, page) in steps else BLUE
            arc = Path(curve, [Path.MOVETO, *[Path.CURVE4] * 3])
            axes.add_patch(PathPatch(arc, fill=False, color=colour, linewidth=width, alpha=0.55))
            axes.plot(
                side * (_BOX + 0.02), end, marker="<" if side > 0 else ">", color=colour, markersize=5 + width
            )
    return figure


def _in_order(log: ShoppingLog, others: list[int], funnel: list[int]) -> list[int]:
    """Sort pages by how late in a session they are first viewed, but keep the order within the ``funnel``."""
    first, count = np.unique(session_cells(log), return_index=True)[1], len(log.pages)
    pages, delays = log.clicks[first], np.log1p(log.positions[first])
    lateness = np.bincount(pages, delays, count) / np.bincount(pages, minlength=count).clip(1)
    steps = iter(funnel)
    return [next(steps) if page in funnel else page for page in sorted([*others, *funnel], key=lateness.item)]


def _main_flows(flows: IntArray, steps: set[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the funnel's ``steps``, the busiest flows and each page's chief source, thickest first."""
    busiest = np.argsort(-flows, axis=None, kind="stable")[:BUSIEST_FLOWS]
    chosen = steps | {divmod(int(cell), len(flows)) for cell in busiest}
    chosen |= {(int(source), page) for page, source in enumerate(flows.argmax(axis=0))}
    return sorted((pair for pair in chosen if flows[pair]), key=lambda pair: (-flows[pair], pair))
