"""What a report says of any pooled fit: the effects of a label, its segments, and its convergence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from revealed.irl.fit import Fit
from revealed.irl.inference import Posterior, convergence
from revealed.logs.events import counted
from revealed.report.page import Panel, Report, Section
from revealed.report.style import COLOURS, GREY, new_figure, plain
from revealed.report.tables import Table

_MOST_ROWS, _MOST_LISTED = 16, 5
_BOUNDS = {"lower": "5%", "upper": "95%"}


def plot_effects(fit: Fit) -> Figure:
    """Each level's difference from the first, with its 90% interval."""
    if fit.effects is None:
        raise ValueError("This fit has no effects. Fit the log with by= a label column.")
    title = f"Difference from {plain(_reference(fit.effects))}, by {plain(fit.effects['label'].iloc[0])}"
    return _forest(fit.effects, "level", "estimate", "lower", "upper", title)


def plot_segments(fit: Fit) -> Figure:
    """How each segment's typical person differs from the mean of everyone, with 90% intervals."""
    if (profiles := fit.segment_profiles) is None:
        raise ValueError('This fit has no segments. Fit the log with segments= a number or "auto".')
    named = profiles.assign(segment=[f"{row.segment} ({row.share:.0%})" for row in profiles.itertuples()])
    bounds = "difference", "difference_lower", "difference_upper"
    return _forest(named, "segment", *bounds, "Difference from the mean of everyone")


def population_report(fit: Fit) -> Report:
    """Say which effects are clear and how many kinds of people there are, where these were asked for, and show them."""
    sentences, parts = [], list[Panel | Table]()
    if (effects := fit.effects) is not None:
        label, reference, clear = (
            effects["label"].iloc[0],
            _reference(effects),
            effects.query("lower > 0 or upper < 0"),
        )
        listed = "; ".join(
            f"{row.parameter} in {row.level}, {row.estimate:+.3g}, from {row.lower:+.3g} to {row.upper:+.3g}"
            for row in clear[:_MOST_LISTED].itertuples()
        )
        sentences.append(
            f"Effects of {label}, against {reference}: of {len(effects)} intervals of 90%, {len(clear)} "
            f"{'leaves' if len(clear) == 1 else 'leave'} out 0{listed and f' ({listed})'}."
        )
        caption = (
            f"{len(clear)} of these {len(effects)} intervals leave out 0. Each holds 90%, so about one in ten "
            f"would do so with no effect at all. Each level is compared with {reference}."
        )
        note = f"Each level less {reference}, estimated inside the population model. effects.csv has all."
        parts.append(Panel(f"Effects of {label}", plot_effects(fit), caption))
        parts.append(
            Table(f"Effects of {label}", effects.drop(columns="label").rename(columns=_BOUNDS), note)
        )
    if (profiles := fit.segment_profiles) is not None:
        sentences.append(f"The fit has {counted(profiles['segment'].nunique(), 'kind')} of people.")
        if profiles["segment"].nunique() > 1:
            caption = "Bars are 90% intervals. segments.csv has each person's chance of belonging."
            parts.append(Panel("Kinds of people", plot_segments(fit), caption))
        parts.append(Table("Kinds of people", pd.DataFrame(describe_segments(profiles))))
    return Report(support=" ".join(sentences), sections=[Section("Groups and kinds of people", parts=parts)])


def describe_segments(profiles: pd.DataFrame) -> Iterator[dict[str, object]]:
    """Say for each segment its share, and the parameters in which it differs most clearly from everyone."""
    for segment, rows in profiles.groupby("segment"):
        clarity = rows["difference"] / (rows["difference_upper"] - rows["difference_lower"] + 1e-12)
        higher, lower = clarity[rows["difference_lower"] > 0], -clarity[rows["difference_upper"] < 0]
        sides = {
            side: ", ".join(map(str, rows.loc[clear.nlargest(3).index, "parameter"])) or "–"
            for side, clear in {"higher": higher, "lower": lower}.items()
        }
        yield {"segment": segment, "share": rows["share"].iloc[0], **sides}


def convergence_table(posterior: Posterior) -> Table:
    """The checks of the sampler, each beside what it needs."""
    found, sampling = posterior.convergence, posterior.convergence.sampling
    allowed = int(convergence.MOST_DIVERGENT * sampling["chains"] * sampling["draws"])
    checks = [
        ("largest R-hat of the population", f"{found.r_hat or np.nan:.3f}", f"≤ {convergence.MOST_R_HAT}"),
        ("its fewest bulk effective draws", f"{found.bulk_draws or 0:,}", f"≥ {convergence.FEWEST_DRAWS}"),
        ("its fewest tail effective draws", f"{found.tail_draws or 0:,}", f"≥ {convergence.FEWEST_DRAWS}"),
        ("its divergent trajectories", f"{found.divergences:,}", f"≤ {allowed:,}"),
        (
            "people whose chains agree",
            f"{found.people_settled or 0:.1%}",
            f"≥ {convergence.PERSON_SHARE:.0%}",
        ),
    ]
    note = f"The sampler {found.stop_reason}. R-hat is near 1 when chains that started apart agree."
    return Table("Convergence", pd.DataFrame(checks, columns=["check", "found", "needed"]), note)


def _reference(effects: pd.DataFrame) -> str:
    """Name the level that the others are compared with. Some saved fits do not hold it."""
    levels = effects["level"]
    return f"“{levels.cat.categories[0]}”" if levels.dtype == "category" else "the first level"


def _forest(table: pd.DataFrame, series: str, centre: str, lower: str, upper: str, title: str) -> Figure:
    """Draw a row for each parameter, the clearest if there are many. Unlike scales get an axis each."""
    widths = (table[upper] - table[lower]).groupby(table["parameter"], sort=False).max()
    clarity = (
        (table[centre].abs() / table["parameter"].map(widths)).groupby(table["parameter"], sort=False).max()
    )
    shown = widths.index[widths.index.isin(clarity.fillna(0).nlargest(_MOST_ROWS).index)]
    apart = len(shown) <= 10 and widths[shown].max() > 5 * widths[shown].min()
    groups, kinds = [[name] for name in shown] if apart else [list(shown)], table[series].unique()
    with new_figure(5.4, 1.5 + len(shown) * (0.14 + 0.12 * len(kinds) + 0.3 * apart)) as figure:
        for names, axes in zip(groups, figure.subplots(len(groups), squeeze=False)[:, 0], strict=True):
            for number, kind in enumerate(kinds):
                rows = table[(table[series] == kind) & table["parameter"].isin(names)]
                heights = pd.Index(names).get_indexer(rows["parameter"]) + 0.7 * (
                    (number + 0.5) / len(kinds) - 0.5
                )
                colour, marker = COLOURS[number % len(COLOURS)], "os"[number // len(COLOURS)]
                axes.hlines(heights, rows[lower], rows[upper], color=colour, linewidth=2)
                axes.plot(rows[centre], heights, marker, color=colour, label=plain(kind))
            _label_rows(axes, names)
        axes.set_xlabel(title)
        figure.legend(
            *axes.get_legend_handles_labels(),
            title=series.capitalize(),
            loc="outside upper center",
            ncols=min(len(kinds), 3),
        )
    return figure


def _label_rows(axes: Axes, names: list[str]) -> None:
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(names)), map(plain, names))
    axes.set_ylim(len(names) - 0.5, -0.5)
