"""A site and its population: what is needed to predict or to simulate people."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from scipy.special import logsumexp

from revealed.agents.shopping.browsing_policy import BrowsingPolicy
from revealed.agents.shopping.choice import softmax
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import in_threads
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_features import Feature
from revealed.envs.shopping.browsing_history import History
from revealed.irl.inference.labels import Levels
from revealed.irl.inference.marginal.choices import Choices, Past
from revealed.irl.inference.marginal.people import Posterior
from revealed.irl.inference.marginal.population import OUTLIER_SHARE, Mixture
from revealed.irl.inference.marginal.prediction import predict
from revealed.irl.shopping.browsing.layout import Layout
from revealed.irl.shopping.browsing.sessions import click_sequences, history_of
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import Sequences

Result = TypeVar("Result")

BATCH_CELLS = 300_000
PERSON_CLICKS = 40
"""The memory of a person's draws, in clicks."""


@dataclass(frozen=True, eq=False)
class BrowsingModel:
    """A preference is the softmax of the ``typical`` log preference, a label's effect, and a draw of ``tastes``."""

    layout: Layout
    table: FloatArray
    tastes: Mixture
    levels: Levels | None = None
    leave: Mapping[str, FloatArray] = field(default_factory=dict)
    longest: int = BrowsingReward.longest

    @cached_property
    def site(self) -> BrowsingReward:
        return replace(self.layout.reward(self.table), leave=self.leave, longest=self.longest)

    @cached_property
    def prior(self) -> Mixture:
        """Of one person's taste. It allows for outliers even if the log was too short to fit ``tastes`` with them."""
        return replace(self.tastes, outlier_share=OUTLIER_SHARE)

    @property
    def pages(self) -> tuple[str, ...]:
        return self.layout.pages

    @property
    def typical(self) -> FloatArray:
        """Indexed [page]."""
        return np.asarray(self.table[0])

    @property
    def effects(self) -> FloatArray:
        """Indexed [level, page], with a last row of zeros for a session whose level is not known."""
        return np.vstack([self.table[self.layout.rows["level"]], np.zeros(len(self.pages))])

    def draw(self, people: int, rng: np.random.Generator) -> FloatArray:
        """Return the preferences [person, page] of new people."""
        preference = self.typical + self.tastes.draw(people, rng)
        if self.levels:
            preference += self.effects[rng.choice(len(self.levels.names), people, p=self.layout.level_shares)]
        return softmax(preference, 1.0)

    def sequences(self, log: ShoppingLog) -> Sequences:
        return click_sequences(log.with_pages(self.pages), self.levels and self.levels.in_log(log))

    def usual_preference(self, sequences: Sequences) -> FloatArray:
        """Return the log preference of a typical person of each click's level, indexed [click, page]."""
        levels = sequences.columns.get("level", np.full(sequences.offsets[-1], -1))
        preference: FloatArray = (self.typical + self.effects).take(levels, axis=0)
        return preference

    def choices(self, sequences: Sequences) -> tuple[Choices, History]:
        """Return the clicks with their rewards in place, and the state before each."""
        history = history_of(sequences, self.pages)
        rewards = self._policy.rewards(history) + self.usual_preference(sequences)
        return Choices.of(rewards, sequences["choice"], sequences.bounds), history

    def probabilities(self, log: ShoppingLog) -> FloatArray:
        """Return p(page | the person's earlier clicks in ``log``, the session goes on), indexed [event, page]."""
        return self.follow(self.sequences(log), Past.empty(1, len(self.pages)), np.full(len(log.people), -1))

    def follow(self, sequences: Sequences, past: Past, known: IntArray) -> FloatArray:
        """Return the same for people whose earlier clicks are these ``known`` [person] rows of ``past``."""
        first, like = sequences.with_columns(known=known[sequences.event_person]).distinct()
        distinct = sequences.take(first)

        def work(people: IntArray, some: Sequences) -> FloatArray:
            return predict(self.choices(some)[0], past.take(known[first[people]]), self.prior)

        return np.concatenate(list(self.in_batches(distinct, work)))[distinct.events(like)]

    def evidence(self, sequences: Sequences) -> FloatArray:
        """Return the log probability of each new person's clicks."""

        def work(_: IntArray, some: Sequences) -> FloatArray:
            evidence = Posterior.of(self.choices(some)[0], self.prior).evidence
            return np.asarray(logsumexp(evidence, axis=1, b=self.prior.shares))

        return np.concatenate(list(self.in_batches(sequences, work)))

    def in_batches(
        self, sequences: Sequences, work: Callable[[IntArray, Sequences], Result]
    ) -> Iterator[Result]:
        """Yield ``work(people, their sequences)`` for each run of people, in order."""
        person = PERSON_CLICKS * len(self.prior.components) // 2
        batches = sequences.batches(BATCH_CELLS // len(self.pages), person)
        return in_threads(lambda people: work(people, sequences.take(people)), batches)

    def stored(self) -> dict[str, Any]:
        """Return the model as an ``Archive`` takes it. Features of one's own are kept by name only."""
        return {
            "layout": vars(self.layout) | {"own": list(self.layout.own), "rows": None},
            "levels": self.levels and vars(self.levels) | {"codes": np.empty(0, int)},
            "tastes": [self.tastes.free, self.tastes.outlier_share],
            **{name: getattr(self, name) for name in ("table", "leave", "longest")},
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any], features: Mapping[str, Feature]) -> Self:
        saved = stored["layout"]
        pages, paths = tuple(saved["pages"]), [(previous, current) for previous, current in saved["paths"]]
        if missing := [name for name in saved["own"] if name not in features]:
            raise ValueError(
                f"This fit has your own feature {missing[0]!r}, which a file cannot hold. "
                "Pass it again: load_fit(folder, features=...)."
            )
        own = {name: features[name] for name in saved["own"]}
        layout = Layout(pages, saved["links"], paths, own, saved["units"], saved["level_shares"])
        levels = stored["levels"] and Levels(**stored["levels"])
        free, outlier_share = stored["tastes"]
        tastes = Mixture(free, len(pages), outlier_share)
        return cls(layout, stored["table"], tastes, levels, stored["leave"], stored["longest"])

    @cached_property
    def _policy(self) -> BrowsingPolicy:
        return BrowsingPolicy(self.site)
