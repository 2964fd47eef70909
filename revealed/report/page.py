"""The self-contained page that every command writes: the finding, figures, tables, then settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, TypeAlias

import jinja2
from matplotlib.figure import Figure

from revealed.report.style import data_url
from revealed.report.tables import Table, cell_text


@dataclass(frozen=True)
class Panel:
    """A figure, with a caption that says how to read it."""

    title: str
    figure: Figure
    caption: str = ""


Parts: TypeAlias = tuple[list[Panel], list[Table]]


@dataclass(frozen=True)
class Section:
    """A part of a long report: a question, its answer in words, and the figures and tables behind that."""

    title: str
    text: str = ""
    parts: Sequence[Panel | Table] = ()


@dataclass(frozen=True)
class Report:
    """A command's result for people to read. The terminal shows the finding, cautions and first table."""

    title: str
    finding: str
    panels: Sequence[Panel] = ()
    tables: Sequence[Table] = ()
    cautions: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    support: str = ""
    """Why to believe the finding."""
    key_figures: Mapping[str, str] = field(default_factory=dict)
    """Shown large under the finding, each above its name."""
    sections: Sequence[Section] = ()
    """They come before ``panels`` and ``tables``, which then belong to the last."""

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("revealed.report", "."), autoescape=True, trim_blocks=True
        )
        environment.filters.update(cell=cell_text, image=data_url)
        return environment.get_template("page.html").render(report=self, version=version("revealed"))
