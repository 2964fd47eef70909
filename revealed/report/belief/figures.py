"""Figures of belief fits and of their validations."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from revealed.agents.belief.latent import BeliefModel
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.tabular import TabularFit
from revealed.logs.events import KEYS, MISSED, BeliefLog
from revealed.report.style import COLOURS, GREY, ORANGE, RED, check_drawn, new_figure, plain

MOST_ACTIONS, MOST_TRIALS = 4, 200
_SHADES = colormaps["Blues"].with_extremes(bad="#E4E4E4")


def plot_matrices(fit: TabularFit, truth: BeliefModel | None = None) -> Figure:
    """Each believed matrix beside the true one, or else beside the world's.

    Entries that the data do not identify are crossed, and beside the world they are also hidden.

    Args:
        fit: A fit of the model ``latent``.
        truth: The beliefs of the simulated agent, if they are known.
    """
    check_drawn(fit, TabularFit, "a fit of the model latent")
    task, known = fit.task, fit.identified().to_dict()
    reference = (truth or BeliefModel.of_world(task)).to_dict()
    actions = [f"action {plain(code, 12)}" for code in fit.codes().actions]
    shown_codes = [plain(code, 8) for code in fit.codes().observations]
    pairs = [
        (
            f"{name}, {actions[place[0]]}" if place else name,
            reference[name][place],
            table[place],
            known[name][place].astype(bool),
        )
        for name, table in fit.model.to_dict().items()
        for place in list(np.ndindex(table.shape[:-2]))[:MOST_ACTIONS]
    ]
    rows = -(-len(pairs) // 2)
    with new_figure(9, 2.35 * rows) as figure:
        grid = figure.subplots(rows, 4, squeeze=False)
        for (left, right), (title, given, found, shown) in zip(grid.reshape(-1, 2), pairs, strict=False):
            sides = {
                "True" if truth else "World": given,
                "Estimated": np.where(shown | bool(truth), found, np.nan),
            }
            for axes, (side, values) in zip((left, right), sides.items(), strict=True):
                image = axes.imshow(values, cmap=_SHADES, vmin=0, vmax=1, aspect="auto", interpolation="none")
                across = "Next state" if title.startswith("transition") else "Observation"
                axes.set(title=f"{side}\n{title}", xlabel=across, ylabel="State")
                for axis in (axes.xaxis, axes.yaxis):
                    axis.set_major_locator(MaxNLocator(6, integer=True))
                if across == "Observation":
                    step, long = -(-len(shown_codes) // 6), max(map(len, shown_codes)) > 3
                    axes.set_xticks(range(0, len(shown_codes), step), shown_codes[::step], rotation=45 * long)
            size = min(20, 900 / max(found.shape) ** 2)
            right.scatter(*np.nonzero(~shown.T), s=size, marker="x", color=RED, linewidths=0.3 + size / 40)
        for axes in grid.flat[2 * len(pairs) :]:
            axes.remove()
        figure.colorbar(image, ax=figure.axes, label="Probability", shrink=min(1, 1.6 / rows), aspect=25)
    return figure


def plot_beliefs(
    fit: BeliefFit, session: int = 0, truth: np.ndarray | None = None, log: BeliefLog | None = None
) -> Figure:
    """The inferred belief through the start of a session, or else the learner's values.

    Args:
        fit: What ``fit_belief`` returned.
        session: The session's place in the log.
        truth: The true belief or state at each event of the log, if it is known.
        log: The log to draw, if not the fitted one. A fit that was loaded needs one.
    """
    inferred, log = (fit.beliefs, fit.log) if log is None else (fit.infer(log), log)
    start, stop = log.offsets[session : session + 2]
    rows, about = np.arange(start, stop), ""
    if fit.posterior and getattr(fit.posterior.model, "apart", False):  # each stimulus has its own values
        shown = fit.sequences(log)["stimulus"]
        rows, about = rows[shown[rows] == shown[start]], ", among those with its first stimulus"
    rows = rows[:MOST_TRIALS]
    beliefs, (person, name) = inferred.iloc[rows].drop(columns=[*KEYS, "action"]), log.sessions.iloc[session]
    trials = np.arange(len(beliefs))
    with new_figure(9, 3) as figure:
        axes = figure.subplots()
        if "belief" in beliefs:
            _draw_belief(axes, fit, beliefs, log, rows)
        elif "state_0" in beliefs:
            image = axes.imshow(beliefs.T, cmap=_SHADES, vmin=0, vmax=1, aspect="auto")
            figure.colorbar(image, label="Probability")
            axes.set(ylabel="State")
            axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        else:
            values = beliefs if (values := beliefs.filter(regex="^value_")).empty else values
            for column in values.columns[: len(COLOURS)]:
                axes.plot(trials, values[column], label=plain(column))
            axes.set(ylabel="Held by the learner")
        if truth is not None:
            axes.plot(trials, truth[rows], ".", color=ORANGE, markersize=4, label="true")
        axes.set(xlabel=f"Trial of {plain(person)}, session {plain(name)}{about}")
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, borderaxespad=0)
    return figure


def _draw_belief(axes: Axes, fit: BeliefFit, beliefs: pd.DataFrame, log: BeliefLog, rows: np.ndarray) -> None:
    """Draw a belief that is one probability, and on two arms each choice with its outcome."""
    mean, deviation, trials = beliefs["belief"], beliefs["belief_sd"], np.arange(len(beliefs))
    axes.fill_between(trials, mean - deviation, mean + deviation, alpha=0.25, linewidth=0)
    axes.plot(trials, mean, label="inferred")
    about = "that the tiger is right"
    if fit.rules.actions == 2 and fit.rules.binary:
        actions, seen, codes = log.actions[rows], fit.sequences(log)["observation"][rows], fit.codes(log)
        heights, about = np.array([-0.07, 1.07]), f"that action {plain(codes.actions[1], 12)} is better"
        for number, (code, face) in enumerate(zip(codes.observations, ("none", GREY), strict=False)):
            marked, label = (seen == number) & (actions != MISSED), f"outcome {plain(code, 12)}"
            places = trials[marked], heights[actions[marked]]
            axes.scatter(*places, 11, face, edgecolors=GREY, linewidths=0.7, label=label)
        axes.secondary_yaxis("right").set_ticks(
            heights, [f"chose {plain(code, 12)}" for code in codes.actions]
        )
    axes.set(ylabel=f"Belief {about}" if fit.name == "bayes" else "Belief")


def plot_information(fit: BeliefFit) -> Figure:
    """The eigenvalues of the Fisher information, largest first."""
    information = fit.information
    values = information.eigenvalues[::-1][: information.rank]
    with new_figure(9, 2.6) as figure:
        axes = figure.subplots()
        axes.plot(np.arange(1, len(values) + 1), values, ".", markersize=4)
        axes.axhline(1, color=GREY, linestyle="--", label="as much as is known with no data")
        if information.rank < information.free:
            axes.axvspan(
                information.rank + 0.5, information.free + 0.5, color=ORANGE, alpha=0.4, label="flat"
            )
        axes.set(yscale="log", xlabel="Direction", ylabel="Information")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.legend(loc="outside upper right", ncols=2)
    return figure
