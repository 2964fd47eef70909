"""The summaries of behaviour that each task's papers show (docs/experiments.md, "Checks").

A statistic takes the table of trials that ``compare_behaviour`` describes. These return an outcome of 0 or 1, grouped:
by what names a curve, if there are several, and then by the place along it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Statistic = Callable[[pd.DataFrame], Any]
_SESSION = ["person", "session"]
_POINTS = 6


def stay(trials: pd.DataFrame) -> Any:
    """Whether the last choice for the same stimulus is repeated, by what came of it."""
    streams = trials.groupby([*_SESSION, *trials.columns.intersection(["stimulus"])], observed=True)
    last = streams[["choice", "observation"]].shift()
    repeated = _where(trials["choice"] == last["choice"], trials["choice"].notna())
    return repeated.groupby(last["observation"], observed=False)


def share(trials: pd.DataFrame) -> Any:
    """Whether each action is taken."""
    return _taken(trials).groupby(level=1, sort=False)


def go(trials: pd.DataFrame) -> Any:
    """The learning curve of each cue."""
    return trials["choice"].groupby([trials["stimulus"], _block(trials, "stimulus")], observed=True)


def deck(trials: pd.DataFrame) -> Any:
    """Each deck's share of the draws, block by block."""
    taken = _taken(trials.set_index(_block(trials)))
    return taken.groupby(level=[1, 0])


def better(trials: pd.DataFrame) -> Any:
    """The learning curve of each trained pair, in which the earlier symbol is the better."""
    trained = _pairs(trials)[trials["pay"].notna()]
    return (trained["chosen"] == trained["pair"].str[0]).groupby([trained["pair"], _block(trained, "pair")])


def transfer(trials: pd.DataFrame) -> Any:
    """In new pairs without feedback: choosing the best symbol, and avoiding the worst (Frank and others, 2004)."""
    tested = _pairs(trials)[trials["pay"].isna()]
    best, worst, *_ = sorted(set("".join(trials["stimulus"].cat.categories)))
    tested = tested[
        tested["pair"].str[0].isin([best, worst])
        & (tested["pair"] != best + worst)
        & tested["choice"].notna()
    ]
    symbol = tested["pair"].str[0]
    return ((tested["chosen"] == symbol) == (symbol == best)).groupby(
        symbol.map({best: f"choose {best}", worst: f"avoid {worst}"})
    )


def first_stay(trials: pd.DataFrame) -> Any:
    """Whether the first choice is repeated, by the last trial's pay and whether its transition was the common one."""
    sessions, first = [trials[key] for key in _SESSION], trials["observation"].cat.codes >= 2
    straight = _where(trials["observation"].cat.codes - 2 == trials["choice"], first)
    common = _where(straight == (straight.groupby(sessions, observed=True).transform("mean") >= 0.5), first)
    by_session = trials.assign(common=common).groupby(sessions, observed=True)
    earlier, paid = by_session[["choice", "common"]].shift(2), by_session["observation"].shift().cat.codes
    kind = 2 * (paid == 0) + (1 - earlier["common"].where(paid.isin([0, 1])))
    names = ["rewarded, common", "rewarded, rare", "unrewarded, common", "unrewarded, rare"]
    kinds = pd.Categorical.from_codes(kind.fillna(-1).astype(int), names)
    return _where(trials["choice"] == earlier["choice"], first).groupby(kinds, observed=False)


def gamble(trials: pd.DataFrame) -> Any:
    """Gambling by its lead in expected value, where it can lose and where it cannot."""
    lead = (trials["gain"] - abs(trials["loss"])) / 2 - trials["cert"]
    kind = np.where(trials["loss"], "may lose", "cannot lose")
    return trials["choice"].groupby([kind, lead.groupby(kind).transform(_binned)])


def later(trials: pd.DataFrame) -> Any:
    """Waiting by the length of the wait, for the smaller and the larger half of the premiums."""
    premium = trials["amount_later"] / trials["amount_sooner"]
    kind = np.where(premium > premium.median(), "large premium", "small premium")
    return trials["choice"].groupby([kind, _binned(trials["delay_later"] - trials["delay_sooner"])])


STANDARD: dict[str | None, dict[str, Statistic]] = {
    "go-nogo": {"go": go},
    "iowa": {"deck": deck},
    "selection": {"better": better, "transfer": transfer},
    "two-step": {"stay": first_stay},
    "risk": {"gamble": gamble},
    "discounting": {"later": later},
    "choice": {"share": share},
}


def _where(outcome: pd.Series, counts: pd.Series) -> pd.Series:
    return outcome.astype(float).where(counts)


def _taken(trials: pd.DataFrame) -> pd.Series:
    """Return whether each action was taken, indexed [(trial, action)]."""
    return pd.get_dummies(trials["action"].dropna(), dtype=float).rename(columns=str).stack(future_stack=True)


def _block(trials: pd.DataFrame, *keys: str) -> pd.Series:
    """Return how many trials of the same session and ``keys`` there have been, in a few blocks."""
    return _binned(trials.groupby([*_SESSION, *keys], observed=True).cumcount() + 1)


def _binned(values: pd.Series) -> pd.Series:
    """Give each value the median of its bin, among a few bins of equal size."""
    return values.groupby(np.ceil(values.rank(pct=True) * _POINTS)).transform("median").round(3)


def _pairs(trials: pd.DataFrame) -> pd.DataFrame:
    """Add the ``pair`` in alphabetical order, and the symbol ``chosen``."""
    shown = trials["stimulus"].astype(str)
    first, second = shown.str[0], shown.str[1]
    return trials.assign(
        pair=shown.where(first < second, second + first), chosen=first.where(trials["choice"] == 1, second)
    )
