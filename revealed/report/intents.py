"""What a report says of a fit's intents, and of their recovery, in any task."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from revealed.core.arrays import FloatArray, IntArray
from revealed.irl.fit import Fit
from revealed.irl.intents import Intents, count_name
from revealed.report.numbers import listed, percent
from revealed.report.page import Panel, Report, Section
from revealed.report.style import COLOURS, GREY, new_figure, plain
from revealed.report.tables import Table

RARE_SWITCHES = 0.02
"""With fewer switches a session, people are said hardly ever to switch."""
_SWITCHES_SHOWN, _WANTS_SHOWN = 6, 3
_STEPS, _SWITCHING_EXAMPLES, _SEARCHED_ROWS = 20, 2, 500_000


def intents_report(fit: Fit, chances: pd.DataFrame | None) -> Report:
    """Describe ``fit.intents``. ``chances`` is the fitted log's ``intents.csv``."""
    if (intents := fit.intents) is None:
        return Report()
    if len(intents) == 1:
        return Report(trust="The comparison of intents found one purpose." if intents.comparison else "")
    profiles, (switching, switches) = _profiles(intents, fit.event), _switches(intents)
    parts: list[Panel | Table] = [profiles, *switches]
    if chances is not None:
        caption = (
            "Each bar is a step, and its colours are the chances of the intents, from the steps up to that one. These "
            f"are clear examples and not typical ones, of at most {_STEPS} steps. intents.csv has every step."
        )
        beliefs = chances["chance"].to_numpy().reshape(-1, len(intents))
        parts.append(Panel("A few sessions, by intent", _plot_sessions(fit.log, beliefs, intents), caption))
    shares = listed(
        f"{_name(intents, number)} in {percent(share)}"
        for number, share in enumerate(intents.profiles["share"])
    )
    headline = f"People act on {len(intents)} hidden intents: {shares} of {fit.event}s."
    return Report(
        support=headline, sections=[Section("What people come for", switching, parts)], printed=[profiles]
    ) + _counts(intents, fit.event)


def intent_scores_report(scores: Mapping[str, float]) -> Report:
    """Show the results of ``score_intents``, if a validation's ``scores`` have them."""
    found, true = (round(scores.get(key, 1)) for key in ("intents_found", "intents_true"))
    support = f"The fit found {count_name(found)}, and the cohort has {true}." * (max(found, true) > 1)
    if "intent_accuracy" not in scores:
        return Report(support=support)
    rows = [
        (name, scores[f"intent_{key}"], scores.get(f"intent_{key}_{baseline}"))
        for name, key, baseline in (
            ("steps whose likeliest intent is right", "accuracy", "commonest"),
            ("log loss of the true intent", "log_loss", "commonest"),
            ("root mean squared error of the rewards", "reward_error", "one_reward"),
            ("true rewards inside their intervals", "coverage", ""),
        )
        if f"intent_{key}" in scores
    ]
    note = (
        "Fitted intents are matched to the true ones that they overlap most. The baseline knows how common each true "
        "intent is, always guesses the commonest, and gives them all the mean of the true rewards."
    )
    table = Table("Recovery of the intents", pd.DataFrame(rows, columns=["score", "fit", "baseline"]), note)
    return Report(support=support, checks=[table], printed=[table])


def _name(intents: Intents, number: int) -> str:
    wants = intents.wants[number] if intents.wants else ()
    return f"intent {number + 1}" + (f" (favouring “{wants[0]}”)" if len(wants) else "")


def _profiles(intents: Intents, event: str) -> Table:
    profiles = intents.profiles
    columns: dict[str, tuple[str, Any]] = {
        "wants": ("most after", lambda wants: list(wants[:_WANTS_SHOWN])),
        "share": (f"share of {event}s", percent),
        "run": (f"{event}s in a row", "{:,.1f}".format),
        "first": ("sessions that start with it", percent),
        "converts": ("of those, convert", percent),
        "conversions": ("conversions made under it", percent),
    }
    frame = {name: profiles[key].map(write) for key, (name, write) in columns.items() if key in profiles}
    note = (
        "An intent is inferred from what people did. A run of one ends at a switch, or when the session does."
    )
    return Table("The intents", pd.DataFrame(frame).reset_index(), note)


def _switches(intents: Intents) -> tuple[str, list[Table]]:
    switches = intents.switches
    rate = switches["count"].sum() / intents.totals[-1].sum()
    if rate < RARE_SWITCHES:
        return "People hardly ever switch: a session keeps the intent that it starts with.", []
    top = switches[switches["count"] >= switches["count"].max() / 100].head(_SWITCHES_SHOWN)
    frame = top.assign(chance=top["chance"].map(percent), count=top["count"].round().astype(int))
    frame = frame.set_axis(["on reaching", "from intent", "to intent", "chance", "times in the log"], axis=1)
    place, before, after, chance, _ = frame.iloc[0]
    text = (
        f"People switch intent {rate:.2f} times a session. The commonest switch is from intent {before} to {after} on "
        f"reaching “{place}”, where its chance is {chance}."
    )
    return text, [Table("Where people switch", frame)]


def _counts(intents: Intents, event: str) -> Report:
    if not (comparison := intents.comparison):
        return Report()
    chosen = count_name(len(intents))
    trust = f"The number of intents was chosen on {comparison.held_out}."
    if tied := comparison.tied(chosen):
        trust += f" The log cannot tell {chosen} from {' or '.join(tied)}."
    note = f"Nats a {event}; less is better."
    return Report(trust=trust, checks=[Table("How many intents", comparison.table, note)])


def _examples(positions: IntArray, places: IntArray, beliefs: FloatArray) -> list[slice]:
    """Return the rows of stretches of sessions: the clearest for each intent, and some that clearly switch.

    A step counts if it moves to another place, and by its chance to the fourth power, so doubtful ones add little.
    """
    starts = np.flatnonzero(positions % _STEPS == 0)
    moved = np.diff(places, prepend=-1) != 0
    sure = np.add.reduceat(np.nan_to_num(beliefs) ** 4 * moved[:, None], starts)
    second = np.sort(sure, axis=1)[:, -2]
    switching = [
        each for each in np.argsort(-second, kind="stable")[:_SWITCHING_EXAMPLES] if second[each] > 1
    ]
    ends = np.append(starts[1:], len(positions))
    return [slice(starts[each], ends[each]) for each in dict.fromkeys([*sure.argmax(axis=0), *switching])]


def _plot_sessions(log: Any, beliefs: FloatArray, intents: Intents) -> Figure:
    places = next(log.table[name] for name in ("page", "state", "action") if name in log.table)[
        :_SEARCHED_ROWS
    ]
    examples = _examples(log.positions[: len(places)], pd.factorize(places)[0], beliefs[: len(places)])
    with new_figure(9, 0.6 + 0.95 * len(examples)) as figure:
        for rows, axes in zip(examples, figure.subplots(len(examples), squeeze=False).flat, strict=True):
            own, steps = beliefs[rows], np.arange(rows.stop - rows.start)
            for number, colour in zip(range(len(intents)), cycle([*COLOURS, GREY, "black"])):
                label = plain(_name(intents, number), 40)
                axes.bar(steps, own[:, number], 0.92, own[:, :number].sum(axis=1), color=colour, label=label)
            labels = [plain(place, 14) for place in places.iloc[rows]]
            axes.set_xticks(steps, labels, rotation=30, ha="right", rotation_mode="anchor", fontsize=8)
            axes.set(xlim=(-0.5, _STEPS - 0.5), ylim=(0, 1), yticks=[], frame_on=False)
        figure.legend(handles=axes.containers, loc="outside upper center", ncols=3)
    return figure
