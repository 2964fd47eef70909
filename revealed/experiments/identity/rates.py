"""What counting shows of a person who chooses between a few actions."""

from typing import Any

import numpy as np
import pandas as pd

from revealed.core.arrays import IntArray
from revealed.logs.events import MISSED


def choice_rates(log: Any, outcomes: IntArray | None = None) -> pd.DataFrame:
    """Return each action's share of a person's trials, and how often they repeat one, indexed [person, rate].

    With ``outcomes`` [event] there is a rate of staying after each. For two, these are the usual lose-stay and
    win-stay rates.
    """
    person, actions = np.repeat(log.session_person, log.lengths), log.actions
    played, stayed = actions != MISSED, actions == np.roll(actions, 1)
    follows = played & np.roll(played, 1) & (log.positions > 0)

    def rate(hits: Any, among: Any) -> Any:
        return (np.bincount(person, hits & among) + 0.5) / (np.bincount(person, among) + 1)

    rates = {f"action {action}": rate(actions == action, played) for action in np.unique(actions[played])}
    if outcomes is None:
        rates["stay"] = rate(stayed, follows)
    else:
        for outcome in np.unique(outcomes[played]):
            rates[f"stay after {outcome}"] = rate(stayed, follows & (np.roll(outcomes, 1) == outcome))
    return pd.DataFrame(rates, log.people)
