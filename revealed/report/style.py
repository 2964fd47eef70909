"""One look for every figure. Figures are ``matplotlib.figure.Figure`` objects, outside pyplot."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, RED = "#0072B2", "#E69F00", "#D55E00"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", RED)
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


class _ShownFigure(Figure):
    """A notebook draws a plain figure only once pyplot has been set up."""

    def _repr_png_(self) -> bytes:
        return png(self)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tables give every name in full, also where the figure's font lacks its script.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return buffer.getvalue()


@contextmanager
def new_figure(width: float = 9, height: float = 3.6) -> Iterator[Figure]:
    """Give a figure to draw on, with the house style in force inside the block. Sizes are in inches."""
    with matplotlib.style.context(_STYLE):
        yield _ShownFigure(figsize=(width, height), layout="constrained")


def plain(text: object, width: int = 28) -> str:
    """Make a user's text safe as a label: short, never read as mathematics, never hidden from a legend."""
    label = " ".join(str(text).split())
    label = label if len(label) <= width else label[: width - 1] + "…"
    return (" " if label.startswith("_") else "") + label.replace("$", r"\$")
