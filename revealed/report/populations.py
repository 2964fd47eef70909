"""What a report says of any pooled fit: the effects of a label, its segments, and its convergence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from revealed.core.intervals import bound_names, percentage
from revealed.irl.fit import Fit
from revealed.irl.inference import Posterior, convergence
from revealed.logs.events import counted
from revealed.report.charts import forest
from revealed.report.page import Panel, Report, Section
from revealed.report.style import plain
from revealed.report.tables import Table

_MOST_ROWS, _MOST_LISTED = 16, 5


def plot_effects(fit: Fit) -> Figure:
    """Each level's difference from the first, with its interval."""
    if fit.effects is None:
        raise ValueError("This fit has no effects. Fit the log with by= a label column.")
    title = f"Difference from {plain(_reference(fit.effects))}, by {plain(fit.effects['label'].iloc[0])}"
    return _clearest(fit.effects, "level", ["estimate", "lower", "upper"], title)


def plot_segments(fit: Fit) -> Figure:
    """How each segment's typical person differs from the mean of everyone, with intervals."""
    if (profiles := fit.segment_profiles) is None:
        raise ValueError('This fit has no segments. Fit the log with segments= a number or "auto".')
    named = profiles.assign(segment=[f"{row.segment} ({row.share:.0%})" for row in profiles.itertuples()])
    columns = ["difference", "difference_lower", "difference_upper"]
    return _clearest(named, "segment", columns, "Difference from the mean of everyone")


def population_report(fit: Fit) -> Report:
    """Say which effects are clear and how many kinds of people there are, where these were asked for, and show them."""
    sentences, parts, level = [], list[Panel | Table](), percentage(fit.interval)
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
            f"Effects of {label}, against {reference}: of {len(effects)} intervals of {level}, {len(clear)} "
            f"{'leaves' if len(clear) == 1 else 'leave'} out 0{listed and f' ({listed})'}."
        )
        caption = (
            f"{len(clear)} of these {len(effects)} intervals leave out 0. Each holds {level}, so about "
            f"{percentage(1 - fit.interval)} would do so with no effect at all. "
            f"Each level is compared with {reference}."
        )
        note = f"Each level less {reference}, estimated inside the population model. effects.csv has all."
        parts.append(Panel(f"Effects of {label}", plot_effects(fit), caption))
        parts.append(
            Table(
                f"Effects of {label}",
                effects.drop(columns="label").rename(columns=bound_names(fit.interval)),
                note,
            )
        )
    if (profiles := fit.segment_profiles) is not None:
        sentences.append(f"The fit has {counted(profiles['segment'].nunique(), 'kind')} of people.")
        if profiles["segment"].nunique() > 1:
            caption = f"Bars are {level} intervals. segments.csv has each person's chance of belonging."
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


def _clearest(table: pd.DataFrame, series: str, columns: list[str], xlabel: str) -> Figure:
    """Draw a row for each parameter, the clearest if there are many. Unlike scales get an axis each.

    ``columns`` are those of the estimate and of its interval's ends.
    """
    table = table.set_index("parameter")
    centre, lower, upper = (table[name] for name in columns)
    widths, sizes = (each.groupby("parameter", sort=False).max() for each in (upper - lower, centre.abs()))
    widths = widths[(sizes / widths).fillna(0).rank(method="first", ascending=False) <= _MOST_ROWS]
    apart = len(widths) <= 10 and widths.max() > 5 * widths.min()
    kinds = dict(list(table.groupby(series, observed=True, sort=False)[columns]))
    return forest(kinds, widths.index, xlabel, series.capitalize(), apart=apart)
