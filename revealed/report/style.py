"""One look for every figure. Figures are ``matplotlib.figure.Figure`` objects, outside pyplot."""

import base64
import io
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import matplotlib.style
from cycler import cycler
from matplotlib import font_manager
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import Collection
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

_PLAIN_TEXT = {"text.usetex": False, "text.parse_math": True}
"""Labels are written for matplotlib's own text engine, whatever the user's settings for other figures."""

_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)
"""Fonts with Chinese, Japanese and Korean, which matplotlib's own lacks, on Linux, macOS and Windows."""

_MISSING_GLYPH = "Glyph .* missing from"


class _ShownFigure(Figure):
    def draw(self, renderer: RendererBase) -> None:
        with matplotlib.style.context(_PLAIN_TEXT):  # ticks are made only now
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        """A notebook draws a plain figure only once pyplot has been set up."""
        return png(self)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return buffer.getvalue()


def data_url(figure: Figure) -> str:
    """Return the ``src`` of a page's image: a PNG or, if no font here has its letters, an SVG in the reader's fonts."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        warnings.filterwarnings("error", _MISSING_GLYPH)
        with suppress(UserWarning):
            return f"data:image/png;base64,{base64.b64encode(png(figure)).decode()}"
        warnings.filterwarnings("ignore", _MISSING_GLYPH)
        for marks in figure.findobj(Collection):
            marks.set_rasterized(True)  # so that the page does not grow with the number of people
        with matplotlib.style.context(
            {"svg.fonttype": "none", "svg.hashsalt": "revealed", "svg.image_inline": True}
        ):
            figure.savefig(
                buffer := io.BytesIO(), format="svg", dpi=130, metadata={"Creator": None, "Date": None}
            )
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


@contextmanager
def new_figure(width: float = 9, height: float = 3.6) -> Iterator[Figure]:
    """Give a figure to draw on, with the house style in force inside the block. Sizes are in inches."""
    installed = set(font_manager.get_font_names())
    fonts = [*matplotlib.rcParams["font.family"], *(name for name in _FALLBACK_FONTS if name in installed)]
    with matplotlib.style.context({**_STYLE, **_PLAIN_TEXT, "font.family": fonts}):
        yield _ShownFigure(figsize=(width, height), layout="constrained")


def check_drawn(fit: object, kind: type, words: str) -> None:
    """Refuse a fit that a figure cannot draw. A user may not know its kind, when the data chose it."""
    if not isinstance(fit, kind):
        raise ValueError(f"This figure takes {words}, and was given {fit!r:.100}.")


def plain(text: object, width: int = 28) -> str:
    """Make a user's text safe as a label: short, never read as mathematics, never hidden from a legend."""
    label = "".join(letter if letter.isprintable() else "�" for letter in " ".join(str(text).split()))
    if any(unicodedata.east_asian_width(letter) == "W" for letter in label):
        width = max(2, width * 2 // 3)
    label = label if len(label) <= width else label[: width - 1] + "…"
    return (" " if label.startswith("_") else "") + label.replace("$", r"\$")
