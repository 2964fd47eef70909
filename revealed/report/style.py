"""One look for every figure. Figures are plain ``matplotlib.figure.Figure`` objects, outside pyplot."""

from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RED = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)
GREY = "#8A8F98"
"""For baselines and reference lines."""

_STYLE = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9.5,
    "image.cmap": "cividis",
    "legend.frameon": False,
}


@contextmanager
def new_figure(width: float = 9, height: float = 3.6) -> Iterator[Figure]:
    """Give a figure to draw on, with the house style in force inside the block. Sizes are in inches."""
    with matplotlib.style.context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def plain(text: object, width: int = 28) -> str:
    """Make a user's text safe as a label: short, never read as mathematics, never hidden from a legend."""
    label = " ".join(str(text).split())
    label = label if len(label) <= width else label[: width - 1] + "…"
    return (" " if label.startswith("_") else "") + label.replace("$", r"\$")
