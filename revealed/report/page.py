"""What a command writes and prints, and the self-contained page that shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from revealed.report.tables import Table, cell_text

if TYPE_CHECKING:  # --help loads this module, and should not wait for matplotlib
    from matplotlib.figure import Figure


class Caution(str):
    """A line that the terminal shows in yellow."""


@dataclass(frozen=True)
class Panel:
    """A figure, with a caption that says how to read it."""

    title: str
    figure: "Figure"
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """A part of a long report: a question, its answer in words, and the figures and tables behind that."""

    title: str
    text: str = ""
    parts: Sequence[Panel | Table] = ()


@dataclass(frozen=True, kw_only=True)
class Report:
    """A command's result, or a part of it: ``one + other`` has the texts, figures, tables and files of both.

    The page opens with the finding, the key figures, the support and the cautions. Then it shows the first figure and
    the first table or, if there are none, the first section. All else is folded. The terminal shows the finding and
    its support, the first table, ``printed``, ``trust`` and the cautions.
    """

    title: str = ""
    finding: str = ""
    disowned: bool = False
    """Whether the finding is that the fit's parameters are not findings."""
    key_figures: Mapping[str, str] = field(default_factory=dict)
    """Shown large under the finding, each above its name."""
    support: str = ""
    """Further answers, and why to believe the finding: one point a line."""
    cautions: Sequence[str] = ()
    panels: Sequence[Panel] = ()
    tables: Sequence[Table] = ()
    sections: Sequence[Section] = ()
    trust: str = ""
    """The text of the last section, "How far to trust it"."""
    checks: Sequence[Panel | Table] = ()
    """Its figures and tables."""
    settings: Mapping[str, Any] = field(default_factory=dict)

    printed: Sequence[str | Table] = ()
    """Lines and tables for the terminal alone."""
    summary: Mapping[str, Any] = field(default_factory=dict)
    """The keys of ``summary.json``."""
    files: Mapping[str, Any] = field(default_factory=dict)
    """By name: a table for a CSV file, a mapping for a JSON one, or a fit."""

    def __add__(self, other: "Report") -> "Report":
        return Report(**{name: _joined(part, getattr(other, name)) for name, part in vars(self).items()})

    def without(self, name: str) -> "Report":
        """Return this report with the field ``name`` empty."""
        return replace(self, **{name: getattr(Report(), name)})

    def html(self) -> str:
        """Return the page."""
        import jinja2

        from revealed.report.style import data_url

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("revealed.report", "."), autoescape=True, trim_blocks=True
        )
        environment.filters.update(cell=cell_text, image=data_url)
        folded: dict[str, list[Panel | Table]] = {}
        rest: list[Panel | Table] = [*self.panels[1:], *self.tables[1:]]
        for part in rest:
            folded.setdefault(part.title, []).append(part)
        sections = [
            *self.sections,
            *(Section(title, parts=parts) for title, parts in folded.items()),
            Section("How far to trust it", self.trust, self.checks),
        ]
        sections = [replace(each, parts=_filled(each.parts)) for each in sections]
        return environment.get_template("page.html").render(
            report=self,
            lead=_filled([*self.panels[:1], *self.tables[:1]]),
            sections=[each for each in sections if each.text or each.parts],
            version=version("revealed"),
        )


def _filled(parts: Sequence[Panel | Table]) -> list[Panel | Table]:
    return [part for part in parts if isinstance(part, Panel) or part.columns]


def _joined(one: Any, other: Any) -> Any:
    if isinstance(one, bool):
        return one or other
    if isinstance(one, str):
        return f"{one}\n{other}".strip()
    return {**one, **other} if isinstance(one, Mapping) else [*one, *other]
