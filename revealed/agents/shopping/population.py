"""Who the simulated shoppers are: their weights, groups and rationality, and how much they shop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_count, check_number
from revealed.core.options import Settings, option
from revealed.envs.shopping.task import MAX_STEPS, ShoppingTask

if TYPE_CHECKING:  # --help loads this module, and should not wait for pandas
    import pandas as pd

PAPER_GROUPS = {"gender": ("female", "male"), "major": ("arts", "commerce", "engineering")}
BOT_SESSIONS = 25
"""A bot has this many times as many sessions as a person."""
MAX_CLICKS = 100_000_000
MAX_WEIGHTS = 200_000_000

Tastes = Callable[[int, np.random.Generator], FloatArray]
"""Draws the weights [person, page] of that many people."""


class PopulationSettings(Settings):
    """The simulated shoppers."""

    people: int = option(30, "The number of people.")
    sessions: int = option(4, "Sessions per person.")
    concentration: float | Sequence[float] = option(
        2.0, "Of the Dirichlet weights: more is more even.", float
    )
    rationality: float = option(3.0, "How strongly soft agents prefer what pays more.", high=1_000_000)
    taste_ratio: float = option(
        1.0, "The first page's concentration over the last one's.", low=0.001, high=1_000
    )
    minority: float = option(
        0.0, "The share of people with the opposite tastes. It needs a taste ratio.", high=0.5
    )
    bots: int = option(0, "So many of the people click at random, in 25 times as many sessions.", low=0)
    effect: float | Mapping[str, float] = option(
        0.0, "The distance between genders and between majors, as Cohen's d.", float
    )
    drift: float = option(0.0, "The share of a person's taste that changes between sessions.", high=1)
    rationality_spread: float = option(
        0.0, "How much rationality varies: its standard deviation over its mean.", high=3
    )
    sessions_spread: float = option(0.0, "The same for the number of sessions.", high=3)
    steps_spread: float = option(0.0, "The same for the length of sessions.", high=3)


class Population(PopulationSettings):
    """People with Dirichlet weights. The default is the paper's study: 30 people × 4 sessions.

    ``concentration`` is the Dirichlet parameter, for all pages or for each. ``taste_ratio`` tilts it geometrically,
    from the first page to the last, and a ``minority`` of this share has it in reverse order.

    Each label in ``groups`` splits the people into equal groups, independently of the other labels. Each group
    favours one page of its own, by so much that two groups of a label lie about ``effect`` standard deviations
    apart (a multivariate Cohen's d). ``effect`` is one number, or a number for each label.

    A ``*_spread`` is a standard deviation as a share of the mean: between people for ``rationality`` and
    ``sessions``, and between sessions for ``steps``. ``drift`` is the share of a person's taste that is drawn
    afresh between sessions, so weights in neighbouring sessions correlate at about ``1 - drift``.

    ``people`` counts the ``bots``, who click at random.
    """

    lapse: float = option(0.0, "The share of clicks made at random.", high=1)
    groups: Mapping[str, Sequence[str]] = field(default_factory=PAPER_GROUPS.copy)

    def check(self) -> None:
        for value in np.ravel(self.concentration).tolist():
            check_number("concentration", value, 0.02, 1_000_000)
        check_count("bots", self.bots, 0, self.people)
        if self.minority and self.taste_ratio == 1 and np.ndim(self.concentration) == 0:
            raise ValueError(
                "A minority's tastes can be opposite only if pages differ: give a taste_ratio too."
            )
        for label, names in self.groups.items():
            if label in {"person", "session", "step", "time", "page", "weight", "rationality"}:
                raise ValueError(f"{label!r} is a column of the log or the truth, so it cannot name a label.")
            check_count(
                f"The number of groups of {label!r}", 1 if isinstance(names, str) else len(set(names)), 2
            )
        for label, effect in self._effects().items():
            if label not in self.groups:
                raise ValueError(
                    f"effect names {label!r}, which is not among the labels {list(self.groups)}."
                )
            check_number("effect", effect, high=100)

    def draw_groups(self, pages: int, rng: np.random.Generator) -> tuple["pd.DataFrame", FloatArray]:
        """Return each person's labels, and their groups' Dirichlet concentration [person, page]."""
        import pandas as pd

        if np.shape(self.concentration) not in {(), (pages,)}:
            raise ValueError(f"concentration has {np.size(self.concentration)} values for {pages} pages.")
        # The root of a gamma variable has a standard deviation near 1/2, and two groups differ on two pages.
        tilted = np.asarray(self.concentration) * self.taste_ratio ** np.linspace(0.5, -0.5, pages)
        root = np.sqrt(np.where(self.in_minority()[:, None], tilted[::-1], tilted))
        favourites = rng.permutation(pages)
        labels = {}
        for label, names in self.groups.items():
            group = rng.permutation(self.people) % len(names)
            root[np.arange(self.people), favourites[group % pages]] += self._effects().get(label, 0) / 8**0.5
            favourites = np.roll(favourites, -len(names))
            labels[label] = pd.Categorical.from_codes(group, list(names))
        return pd.DataFrame(labels, index=range(self.people)), root**2

    def in_minority(self) -> BoolArray:
        """Return who has the opposite tastes. They are spread evenly among the others."""
        return np.asarray(np.diff(np.floor(np.arange(self.people + 1) * self.minority + 0.5)) > 0)

    def draw_sessions(self, steps: int, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        """Return the number of sessions [person], and their lengths [session], which average ``steps``."""
        counts = (
            spread_around(self.sessions, self.sessions_spread, self.people, rng).round().clip(1).astype(int)
        )
        counts[: self.bots] *= BOT_SESSIONS
        lengths = spread_around(steps, self.steps_spread, counts.sum(), rng)
        return counts, lengths.round().clip(1, MAX_STEPS).astype(int)

    def draw_weights(
        self, concentration: FloatArray, sessions: IntArray, rng: np.random.Generator
    ) -> FloatArray:
        """Return weights [session, page], for people with these numbers of sessions [person]."""
        taste = np.repeat(rng.gamma(concentration) + 1e-300, sessions, axis=0)
        first = np.cumsum(sessions) - sessions
        for session in range(1, sessions.max() if self.drift else 0):
            # Thinning a gamma variable and topping it up leaves every session's weights Dirichlet.
            rows, shape = first[sessions > session] + session, concentration[sessions > session]
            kept = rng.beta(shape * (1 - self.drift), shape * self.drift) if self.drift < 1 else 0
            taste[rows] = kept * taste[rows - 1] + rng.gamma(shape * self.drift) + 1e-300
        taste /= taste.sum(axis=1, keepdims=True)
        return taste

    def _effects(self) -> Mapping[str, float]:
        return self.effect if isinstance(self.effect, Mapping) else dict.fromkeys(self.groups, self.effect)


def check_size(task: ShoppingTask, population: Population) -> None:
    """Refuse a cohort that would not fit in memory."""
    sessions = (population.people + (BOT_SESSIONS - 1) * population.bots) * population.sessions
    if sessions * task.steps > MAX_CLICKS or sessions * len(task.pages) > MAX_WEIGHTS:
        raise ValueError(
            f"{sessions:,} sessions of {task.steps:,} clicks on {len(task.pages)} pages are too many: a cohort "
            f"has at most {MAX_CLICKS:,} clicks, and {MAX_WEIGHTS:,} sessions × pages."
        )


def spread_around(mean: float, spread: float, size: int, rng: np.random.Generator) -> FloatArray:
    """Draw log-normal values with this mean, and a standard deviation of ``spread * mean``."""
    variance = np.log1p(spread**2)
    return mean * rng.lognormal(-variance / 2, variance**0.5, size)
