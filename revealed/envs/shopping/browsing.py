"""The browsing reward: linear in named features of the session so far (docs/browsing.md, "The reward").

A click on page ``a`` pays ``log(K w[a])``, the shopper's own preference among the K pages, plus terms that the
whole site shares. Leaving pays terms of its own, against 0 for going on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from revealed.core.arrays import FloatArray
from revealed.core.checks import check_count, check_number
from revealed.envs.intents import Switching
from revealed.envs.shopping.browsing_features import LEAVE_TERMS, LINK_TERMS, Feature, Features, page_features
from revealed.envs.shopping.browsing_history import NOWHERE, History
from revealed.envs.shopping.task import MAX_STEPS, ShoppingTask

LEAST_WEIGHT = 1e-12
"""What a weight of 0 counts as, so that every reward is finite."""

INTENT_LEAVE_TERMS = ("leave", "leave: from page")
_NAMED = ("history", "links", "leave")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BrowsingReward:
    """A site's terms, in log odds. A term that is left out is 0, and one number stands for all of a term's."""

    pages: tuple[str, ...]
    """The names of the page types."""
    page: FloatArray | float = 0.0
    """Added to every click, indexed [page]. In a fit, preferences carry it: it averages 0 with what intents add."""
    entry: FloatArray | float = 0.0
    """Added to a session's first click, indexed [page]."""
    history: Mapping[str, FloatArray | float] = field(default_factory=dict)
    """The coefficients [page] of each page feature."""
    links: Mapping[str, FloatArray] = field(default_factory=dict)
    """The coefficients [source, page] of each link feature."""
    paths: Mapping[tuple[int, int], FloatArray] = field(default_factory=dict)
    """Added after the last two pages ``(previous, current)``, indexed [page]."""
    leave: Mapping[str, FloatArray] = field(default_factory=dict)
    """The coefficients [column] of each feature of leaving. With none, simulated shoppers never leave."""
    appeal: FloatArray | float = 0.0
    """What ``scaled`` has added to clicks against all else, leaving included. Indexed [source, page], with a last
    row for a session's first click."""
    longest: int = 100
    """The clicks after which a session ends if the shopper has not left."""
    features: Mapping[str, Feature] = field(default_factory=dict)
    """The user's own page features."""
    intents: FloatArray | float = 0.0
    """What each hidden intent adds to each action, indexed [intent, source, action]. The last source is a session's
    start, and the last action is leaving."""
    switching: Switching | None = None
    """How intents change at each page that is reached. By default they are equally common, and last."""

    def __post_init__(self) -> None:
        check_count("longest", self.longest)
        pages = ShoppingTask(self.pages).pages
        count, columns = len(pages), Features(len(pages)).columns
        shapes: dict[str, dict[Any, tuple[int, ...]]] = {
            "history": dict.fromkeys(page_features(self.features), (count,)),
            "links": dict.fromkeys(LINK_TERMS, (count, count)),
            "paths": dict.fromkeys(product(range(NOWHERE, count), range(count)), (count,)),
            "leave": {name: columns[name].shape for name in LEAVE_TERMS},
        }
        checked: dict[str, Any] = {
            name: _checked(name, getattr(self, name), (count,)) for name in ("page", "entry")
        }
        checked["appeal"] = _checked("appeal", self.appeal, (count + 1, count))
        intents = len(self.intents) if np.ndim(self.intents) else 1  # type: ignore[arg-type]
        checked["intents"] = _checked("intents", self.intents, (intents, count + 1, count + 1))
        if self.switching and self.switching.chances.shape != (count + 1, intents, intents):
            raise ValueError(
                f"switching must be of {intents} intents, with a place for each of the {count} pages."
            )
        for kind, known in shapes.items():
            if unknown := [name for name in getattr(self, kind) if name not in known]:
                raise ValueError(f"{kind} has no term {unknown[0]!r}; its terms are like {list(known)[:12]}.")
            checked[kind] = {
                name: _checked(name, values, known[name]) for name, values in getattr(self, kind).items()
            }
        vars(self).update(checked, pages=pages)

    def __repr__(self) -> str:
        terms = ", ".join([*self.history, *self.links, f"{len(self.paths)} paths", *self.leave])
        return f"<BrowsingReward on {len(self.pages)} page types: {terms}>"

    @cached_property
    def chain(self) -> Switching:
        """``switching``, or its default. Its length is the number of intents."""
        count = np.shape(self.intents)[0]
        return self.switching or Switching.of(1 / count, np.tile(np.eye(count), (len(self.pages), 1, 1)))

    @cached_property
    def _features(self) -> Features:
        return Features(len(self.pages), list(self.paths), self.features)

    @cached_property
    def coefficients(self) -> FloatArray:
        """All terms but ``appeal`` and ``intents``, indexed [column, action]. Actions are the pages, then leaving."""
        columns, count = self._features.columns, len(self.pages)
        table = np.zeros((self._features.width, count + 1))
        paths = np.reshape(list(self.paths.values()), (-1, count))
        for name, values in {"page": self.page, "entry": self.entry, "path": paths, **self.links}.items():
            table[columns[name], :-1] += values
        for terms, actions in (self.history, np.arange(count)), (self.leave, count):
            for name, values in terms.items():
                table[columns[name], actions] += values
        return table

    def model_matrix(self, history: History) -> csr_array:
        """Return the features that this site's terms read, indexed [shopper, column]."""
        return self._features(history, ["page", "entry", "path", *self.history, *self.links, *self.leave])

    def utilities(self, history: History, intents: Any = 0) -> FloatArray:
        """Return what each action pays apart from ``appeal`` and preferences, indexed [shopper, action].

        Here and below, ``intents`` is each shopper's, counted from 0.
        """
        utilities = np.asarray(self.model_matrix(history) @ self.coefficients)
        if np.any(self.intents):
            utilities += np.asarray(self.intents)[intents, history.current]
        return utilities

    def site_rewards(self, history: History, intents: Any = 0) -> FloatArray:
        """Return what each click pays apart from the shopper's preference, indexed [shopper, page]."""
        return np.asarray(self.utilities(history, intents)[:, :-1] + np.asarray(self.appeal)[history.current])

    def rewards(self, weights: FloatArray, history: History, intents: Any = 0) -> FloatArray:
        """Return what each click pays shoppers with preferences ``weights``, indexed [shopper, page]."""
        return self.site_rewards(history, intents) + log_preference(weights)

    def leave_rewards(
        self, history: History, weights: FloatArray | None = None, intents: Any = 0
    ) -> FloatArray:
        """Return what leaving pays, indexed [shopper]. It is the log odds that a shopper leaves.

        On a ``scaled`` site they fall by as much as the odds of all clicks together have risen. That depends on the
        shoppers' preferences ``weights``, which are even by default.
        """
        rewards = self.utilities(history, intents)[:, -1]
        if np.any(self.appeal):
            clicks = self.site_rewards(history, intents) + (0 if weights is None else log_preference(weights))
            unscaled = clicks - np.asarray(self.appeal)[history.current]
            rewards -= np.logaddexp.reduce(clicks, axis=1) - np.logaddexp.reduce(unscaled, axis=1)
        return rewards

    def scaled(self, page: str, factor: float, *, source: str | None = None) -> Self:
        """Multiply the odds of a click on ``page`` by ``factor``: everywhere, or only from ``source``.

        The odds are against everything else that the shopper could do, leaving included.
        """
        check_number("factor", factor)
        state = History.start(self.pages, 1)
        change = state.is_page(page)[0] * np.log(max(factor, LEAST_WEIGHT))
        if source is not None:
            change = np.outer(np.append(state.is_page(source)[0], False), change)
        return replace(self, appeal=self.appeal + change)

    def of_intent(self, intent: int) -> Self:
        """Return the site of people who only ever have this ``intent``, counted from 0."""
        page, entry, repeat, link, *leave = intent_terms(np.asarray(self.intents)[intent])
        added = BrowsingReward(
            pages=self.pages,
            page=page,
            entry=entry,
            history={"repeat": repeat},
            links={"link": link},
            leave=dict(zip(INTENT_LEAVE_TERMS, leave, strict=True)) if self.leave else {},
        )
        return replace(self.plus(added), intents=0.0, switching=None)

    def plus(self, other: "BrowsingReward", scale: float = 1.0) -> Self:
        """Return this site with ``scale`` times each of the terms of ``other`` added to its own."""
        terms: dict[str, Any] = {
            name: getattr(self, name) + scale * getattr(other, name) for name in ("page", "entry")
        }
        for kind in (*_NAMED, "paths"):
            ours, theirs = getattr(self, kind), getattr(other, kind)
            terms[kind] = {**ours, **{name: ours.get(name, 0.0) + scale * theirs[name] for name in theirs}}
        return replace(self, **terms, features={**other.features, **self.features})

    def to_dict(self) -> dict[str, Any]:
        """Return the terms in JSON's own types, which ``from_dict`` and ``gym.make(reward=...)`` take."""
        if self.features:
            raise ValueError("A reward with features of your own holds functions, which JSON cannot store.")
        return {
            "pages": list(self.pages),
            "longest": int(self.longest),
            **{name: np.asarray(getattr(self, name)).tolist() for name in ("page", "entry")},
            **{
                kind: {name: np.asarray(v).tolist() for name, v in getattr(self, kind).items()}
                for kind in _NAMED
            },
            "paths": [[list(path), values.tolist()] for path, values in self.paths.items()],
            **({"appeal": np.asarray(self.appeal).tolist()} if np.any(self.appeal) else {}),
            **(
                {"intents": np.asarray(self.intents).tolist()}
                if np.any(self.intents) or self.switching
                else {}
            ),
            **({"switching": self.switching.chances.tolist()} if self.switching else {}),
        }

    @classmethod
    def from_dict(cls, terms: Mapping[str, Any]) -> Self:
        """Undo ``to_dict``."""
        paths = {tuple(path): values for path, values in terms.get("paths", ())}
        switching = terms.get("switching")
        return cls(**{**terms, "paths": paths, "switching": switching and Switching(switching)})


def intent_terms(added: FloatArray) -> tuple[FloatArray, ...]:
    """Divide what an intent adds [..., source, action] among terms, in the form in which a fit reports them.

    They are ``page``, ``entry``, ``repeat``, ``link`` and ``INTENT_LEAVE_TERMS``.
    """
    link, exits = added[..., :-1, :-1], added[..., :-1, -1]
    page, elsewhere = 0 * exits, ~np.eye(exits.shape[-1], dtype=bool)
    for _ in range(10):  # until the links average 0 both ways
        link = link - link.mean(axis=-1, where=elsewhere, keepdims=True)
        common = link.mean(axis=-2, where=elsewhere)
        link, page = link - common[..., None, :], page + common
    entry, leave = added[..., -1, :-1] - page, exits.mean(axis=-1, keepdims=True)
    page, entry = (each - each.mean(axis=-1, keepdims=True) for each in (page, entry))
    return page, entry, link.diagonal(0, -2, -1), link * elsewhere, leave, exits - leave


def mean_page_term(added: FloatArray, shares: Any) -> FloatArray:
    """Average the ``page`` terms of intents [..., intent, source, action] by their ``shares`` of the clicks.

    That belongs to people's preferences, which are thus the same however the intents are numbered.
    """
    return np.asarray(np.asarray(shares) @ intent_terms(added)[0])


def _checked(name: object, coefficients: ArrayLike, shape: tuple[int, ...]) -> FloatArray:
    array = np.asarray(coefficients, dtype=float)
    if array.shape not in ((), shape) or not np.isfinite(array).all():
        raise ValueError(f"The term {name!r} must be one finite number, or finite numbers of shape {shape}.")
    return np.broadcast_to(array, shape).copy()


def log_preference(weights: FloatArray) -> FloatArray:
    """Return ``log(K w)``: what each click pays a shopper with ``weights`` [..., page], apart from the terms."""
    return np.asarray(np.log(np.shape(weights)[-1] * np.maximum(weights, LEAST_WEIGHT)))


def example_site(
    pages: Sequence[str], mean_steps: float, rng: np.random.Generator, intents: int = 1
) -> BrowsingReward:
    """Draw a site whose shoppers follow links and return to what they have seen, as real ones do.

    Sessions last about ``mean_steps`` clicks, and never more than ten times that. Each of the ``intents`` but the
    first is after one page, follows links of its own, leaves less, and may end when it reaches that page.
    """
    count = len(pages)
    entry, exits = rng.normal(0, [[0.7], [0.3]], (2, count))
    link, elsewhere = rng.normal(0, 0.7, (count, count)), ~np.eye(count, dtype=bool)
    for axis in (0, 1) * 10:  # links average 0 both ways, so that they hide no preference and no repeating
        link = elsewhere * (link - link.mean(axis=axis, where=elsewhere, keepdims=True))
    own, switch = np.zeros((intents, count + 1, count + 1)), np.zeros((count, intents, intents))
    for z in range(1, intents):
        wanted = (count - z) % count
        own[z, :, :-1] = rng.normal(0, 1, (count + 1, count)) + 1.5 * (np.arange(count) == wanted)
        own[z, :-1, -1] = -1
        switch[:, 0, z] = 0.02 / (intents - 1)
        switch[:, z, 0] = 0.02
        switch[wanted, z, 0] = 0.2
    switch += np.eye(intents) * (1 - switch.sum(axis=2, keepdims=True))
    first = np.append(0.75, np.full(intents - 1, 0.25) / (intents - 1))
    return BrowsingReward(
        intents=own,
        switching=Switching.of(first, switch) if intents > 1 else None,
        pages=tuple(pages),
        entry=entry - entry.mean(),
        history={"repeat": 0.8, "back": 0.5, "seen": 0.4, "recent": 0.2},
        links={"link": link},
        leave={
            "leave": -np.log([max(mean_steps - 1, LEAST_WEIGHT)]),
            "leave: from page": exits - exits.mean(),
        },
        longest=min(round(10 * mean_steps), MAX_STEPS),
    )
