"""Searching for intents, and choosing their number on held-out decisions (docs/planning.md, "How many intents")."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from revealed.agents.planning.planner import NoSolutionError
from revealed.irl.comparison import Comparison
from revealed.irl.held_out import Split, split_log
from revealed.irl.intents import count_name
from revealed.irl.planning.intent_filter import IntentFilter
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.prediction import explicit
from revealed.irl.planning.scoring import first_point
from revealed.irl.planning.settings import FitSettings
from revealed.irl.planning.sparse import IntentLikelihood, ModeSearch
from revealed.logs.planning import PlanningLog

_FIRST_STARTS, _MORE_STARTS = 3, 7
"""A number of intents is judged after the first starts, and gets more if it wins, and again if it is chosen."""
_GOAL, _SLIGHT = 3.0, 0.1
"""What an intent's goal is worth at a start, in nats for a typical feature; and if that reward has no plan."""
_BLENDS = np.linspace(0, 1, 5)
"""Where a person may lie between two intents."""
_PSEUDO_COUNTS = 0.3 * 4.0 ** np.arange(8)
"""The numbers of added decisions with which ``_corrected`` tries to smooth its counts."""


class IntentSearch:
    """Tries starts on three quarters of a sample of ``log``, and numbers of intents on the rest."""

    def __init__(
        self, log: PlanningLog, shared: SharedLikelihood, habits: tuple[str, ...], settings: FitSettings
    ) -> None:
        self.log, self.shared, self.settings = log, shared, settings
        self.rng, whole = np.random.default_rng([settings.seed, 7]), explicit(log, shared.planner)
        self.split = split_log(whole, whole.table["action"].notna().to_numpy(), "decision")
        self._given = shared.planner, habits, settings.discount
        self._sample = IntentLikelihood(self.split.train if self.split else log, *self._given)
        discount = 0.9 if settings.discount is None else settings.discount
        self._neutral = first_point(shared, discount).coefficients
        self._best: dict[int, ModeSearch] = {}
        self._highest: dict[int, float] = {}

    def choose(self, most: int) -> tuple[int, Comparison | None]:
        """Add intents for as long as one more clearly beats both one fewer, and people who each have one fewer."""
        count, comparison = 1, None
        if most > 1 and (split := self.split):
            chances = self._held_out(split, 1, 1)
            while count < most:
                more = self._held_out(split, count + 1, _FIRST_STARTS)
                comparison = Comparison.of(chances.join(more), split.test, split.description)
                if not all(
                    comparison.beats(more.columns[0], each) for each in (count_name(count), more.columns[1])
                ):
                    break
                count += 1
                chances = chances.join(self._held_out(split, count, _MORE_STARTS))
        return count, comparison

    def fit(self, count: int) -> ModeSearch:
        """Return the mode for the whole log."""
        mode = self._search(count, _MORE_STARTS)
        mode.likelihood = IntentLikelihood(self.log, *self._given)
        with threadpool_limits(1):
            return mode.climb(progress=self.settings.progress)

    def _search(self, count: int, starts: int) -> ModeSearch:
        """Take the best of so many more ``starts`` to its mode, and keep that if it is the best so far."""
        tried, stage = [], f"Trying {count_name(count)}"
        # The idle threads of NumPy's BLAS and of SciPy's would fight for the cores.
        with threadpool_limits(1):
            for done in range(starts):
                self.settings.progress(stage, done, starts)
                try:
                    tried.append(self._start(count, _GOAL))
                except NoSolutionError:
                    tried.append(self._start(count, _SLIGHT))
            best = max(tried, key=lambda mode: mode.log_posterior)
            if best.log_posterior > self._highest.get(count, -np.inf):
                self._highest[count], self._best[count] = best.log_posterior, best.climb()
        self.settings.progress(stage, starts, starts)
        return self._best[count]

    def _start(self, count: int, worth: float) -> ModeSearch:
        """Give each intent one term as its goal, drawn by how much of it people took, and climb a little way."""
        scales = self.shared.scales
        # SciPy sorts its argument in place, and the planner shares that array.
        met = self.shared.made @ abs(self.shared.task.features.copy()) / scales
        goals = np.resize(np.argsort(-met / self.rng.exponential(size=len(met))), count)
        added = (goals[:, None] == np.arange(len(met))) * self.rng.normal(worth, worth / 10, (count, 1))
        return ModeSearch(self._sample, self._neutral + added / scales, scales).begin()

    def _held_out(self, split: Split, count: int, starts: int) -> pd.DataFrame:
        """Return the chances [scored row, model] of the choices made, under the columns of ``_model_chances``."""
        estimate = self._search(count, starts).estimate()
        train, test = (
            IntentFilter(each, self.shared.planner, estimate) for each in (split.train, split.test)
        )
        seen, rows = _model_chances(train), test.offers.row[test.taken]
        chances = _model_chances(test).apply(lambda model: _corrected(test, model, train, seen[model.name]))
        return pd.DataFrame(chances[test.taken].set_axis(rows)[split.scored[rows]])


def _model_chances(filtered: IntentFilter) -> pd.DataFrame:
    """Return the chance of each offer; and with several intents, its chance if each person has one fewer.

    For such a person two intents are the same, and lie somewhere between those two. Which, and where, is learned
    from their earlier decisions. That fits people who differ from one another, but not one who switches.
    """
    chances, offers, count = filtered.chances, filtered.offers, len(filtered.chances)
    models = {count_name(count): filtered.predicted(chances)}
    if count > 1:
        kinds = []
        for (one, other), share in product(combinations(range(count), 2), _BLENDS):
            merged = chances.copy()
            merged[[one, other]] = filtered.normalised(chances[one] ** share * chances[other] ** (1 - share))
            kinds.append(filtered.predicted(merged))
        logs = pd.DataFrame(np.log(kinds).T[filtered.taken])
        earlier = logs.groupby(offers.person[filtered.taken]).cumsum() - logs
        weights = softmax(earlier.to_numpy(), axis=1)[filtered.decision]
        models[f"{count} intents, {count - 1} a person"] = np.vecdot(weights, np.transpose(kinds))
    return pd.DataFrame(models)


def _corrected(test: IntentFilter, chances: pd.Series, train: IntentFilter, seen: pd.Series) -> pd.Series:
    """Multiply each offer's chance by how often it was taken, over how often the model expected that.

    First that is in ``train``, where the model gave the chances ``seen``, and then in the person's own earlier
    decisions. So no model gains by what the features miss in a state, or by what one person always does there.
    """
    keys, own = (
        pd.DataFrame(vars(each.offers), columns=["goal", "step", "choice"]) for each in (train, test)
    )
    totals = keys.assign(taken=train.taken, expected=seen).groupby(list(keys)).sum()
    chances = _smoothed(test, chances, own.join(totals, on=list(keys)).fillna(0))
    counts = pd.DataFrame({"taken": 1.0 * test.taken, "expected": chances})
    return _smoothed(test, chances, counts.groupby([test.offers.person, *own.to_numpy().T]).cumsum() - counts)


def _smoothed(test: IntentFilter, chances: pd.Series, counts: pd.DataFrame) -> pd.Series:
    ratios = ((counts["taken"] + pseudo) / (counts["expected"] + pseudo) for pseudo in _PSEUDO_COUNTS)
    return max(
        (test.normalised(chances * each) for each in ratios), key=lambda each: np.log(each[test.taken]).sum()
    )
