"""A model: how one person behaves, given named parameters (docs/inference.md, "Models").

A model knows no inference. It gives the likelihood and the probabilities of people's choices at their *positions*:
the unconstrained parameters, on which priors and populations are stated. Positions are indexed
[draw, person, parameter].
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit, softmax

from revealed.core.arrays import FloatArray
from revealed.core.plugins import check_name, load_plugin
from revealed.logs.sequences import Sequences

Likelihood: TypeAlias = Callable[[FloatArray], tuple[FloatArray, FloatArray | None]]
"""Takes positions. Returns the log-likelihood [draw, person], and its gradient in them if the model has one.

It may be called from several threads at once, and at any finite position. NaN counts as impossible.
"""

ROOT_SCALE = 4.0
"""A weight's unconstrained form is about this many times the root of its gamma variable.

At 2 the softplus would bend where many people lie, and chains would mix up to twenty times more slowly.
"""


@dataclass(frozen=True)
class Parameter:
    """A named parameter, with its range and its prior.

    Its unconstrained form x is the log odds of its place between ``low`` and ``high``, the logarithm of its distance
    from the one bound that it has, or else the value itself. People's x is normal about the population's mean.
    """

    name: str
    """What tables call it, and the attribute by which a ``Learner`` reads it."""
    typical: float
    """The value on which the prior is centred."""
    low: float = -math.inf
    high: float = math.inf
    _: KW_ONLY
    width: float = 1.5
    """The prior standard deviation of the population's mean of x, or of a shared parameter's x."""
    spread: float = 0.55
    """The prior median of the standard deviation of x between people."""
    spread_width: float = 0.6
    """The prior standard deviation of its logarithm. At 0.6 a factor of 2.7 either way holds 90%: a prior that lets
    people be all alike gives intervals that are too narrow."""
    first_spread: float | None = None
    """The spread at which chains start, where starting at a small ``spread`` could trap them."""
    shared: bool = False
    """Whether everybody has the same value."""

    def __post_init__(self) -> None:
        if not self.low < self.typical < self.high:
            raise ValueError(
                f"The typical value of {self.name!r} must lie strictly between {self.low} and {self.high}, "
                f"and is {self.typical}."
            )
        if not (0 < self.width < math.inf and 0 < self.spread < math.inf):
            raise ValueError(f"The width and the spread of {self.name!r} must be positive and finite.")

    def value(self, position: FloatArray) -> FloatArray:
        """Return the value at each unconstrained ``position``."""
        if math.isfinite(self.low) and math.isfinite(self.high):
            return np.asarray(self.low + (self.high - self.low) * expit(position))
        if math.isfinite(self.low):
            return self.low + np.exp(np.minimum(position, 100))
        return self.high - np.exp(np.minimum(-position, 100)) if math.isfinite(self.high) else position

    def slope(self, position: FloatArray) -> FloatArray:
        """Return the derivative of ``value`` at each unconstrained ``position``."""
        if math.isfinite(self.low) and math.isfinite(self.high):
            return np.asarray((self.high - self.low) * expit(position) * expit(-position))
        if math.isfinite(self.low):
            return self.value(position) - self.low
        return self.high - self.value(position) if math.isfinite(self.high) else np.ones_like(position)

    def score(self, value: FloatArray | float) -> FloatArray:
        """Return the unconstrained form of each ``value``."""
        if math.isfinite(self.low) and math.isfinite(self.high):
            return np.asarray(logit((value - self.low) / (self.high - self.low)))
        if math.isfinite(self.low):
            return np.asarray(np.log(value - self.low))
        return np.asarray(-np.log(self.high - value) if math.isfinite(self.high) else value)


@dataclass(frozen=True)
class Weight(Parameter):
    """One of a model's weights, which sum to 1. They have a Dirichlet population.

    The weights are gamma variables over their total, and each is ``(softplus(x) / 4)²`` for an unconstrained x.
    The square root stabilises the variance: x has a standard deviation near 2 at any concentration.

    The population has an x too, whose value is the concentration. ``typical`` is the prior's median
    concentration, ``width`` the scale of the part of that x that all weights share, and
    ``spread`` the scale of each weight's own part.
    """

    typical: float = 1.5
    low: float = 0.0
    _: KW_ONLY
    width: float = 3.0
    spread: float = 1.6

    def value(self, position: FloatArray) -> FloatArray:
        return (_softplus(position) / ROOT_SCALE) ** 2

    def slope(self, position: FloatArray) -> FloatArray:
        return np.asarray(2 * _softplus(position) * expit(position) / ROOT_SCALE**2)

    def score(self, value: FloatArray | float) -> FloatArray:
        root = ROOT_SCALE * np.sqrt(value)
        return np.asarray(root + np.log(-np.expm1(-root)))


def changed_parameter(parameters: Sequence[Parameter], stored: Sequence[Mapping[str, Any]]) -> str | None:
    """Say how ``parameters`` differ in their bounds or priors from the ``stored`` fields, if they do."""
    if (names := [item.name for item in parameters]) != (fitted := [then["name"] for then in stored]):
        return f"the fit has the parameters {fitted}, and this model has {names}"
    for item, then in zip(parameters, stored, strict=True):
        for key, was in then.items():
            if (now := getattr(item, key)) != was and (
                None in (now, was) or not np.isclose(now, was, 1e-9, 0)
            ):
                what = {"low": "lower bound", "high": "upper bound", "typical": "typical value"}.get(key, key)
                return f"the {what} of {item.name} was {was}, and is now {now}"
    return None


def model_name(model: object) -> str:
    """Return what tables and options call a model: its ``name``, or else its class's in lower case."""
    return str(getattr(model, "name", getattr(model, "__name__", type(model).__name__).lower()))


def find_model(choice: Any, known: Sequence[Any]) -> "Model":
    """Return the model that is given as itself, as its class, as ``package.module:Name``, or by its name in ``known``.

    None stands for the first of ``known``.
    """
    if isinstance(choice, str):
        check_name("model", choice, named := {model_name(model): model for model in known})
        choice = named.get(choice) or load_plugin(choice)
    found = known[0] if choice is None and known else choice
    found = found() if isinstance(found, type) else found
    if not isinstance(found, Model):
        raise ValueError(f"{choice!r:.80} is no model: make it a subclass of revealed.Model.")
    return found


def _softplus(x: FloatArray) -> FloatArray:
    """Return ``log(1 + exp(x))``, for x held to the range in which it is finite and can be squared."""
    return np.asarray(np.log1p(np.exp(x.clip(-299, 700))))


class Model:
    """How one person chooses. It both acts and is fitted, and everything else is the same for all models.

    List ``parameters`` and write ``preferences``. A model with a memory writes ``probabilities`` in its place, and
    ``likelihood`` is an optional speed-up.
    """

    parameters: Sequence[Parameter]
    """Any weights first, then the other personal parameters, then the shared ones."""
    alike: int = 0
    """So many of the first parameters are of one kind, as rewards are, and may well all rise together.

    Only these are then correlated between people.
    """
    concave: bool = False
    """Whether the log-likelihood has an exact gradient and is nearly concave, as that of a logit model is.

    Its curvature then comes from the gradient, which spares a model whose probabilities cost far more.
    """
    follows_rows: bool = False
    """Whether a person's parameters can change between two events without the model forgetting anything.

    Given the column ``row``, positions are then indexed [draw, row, parameter]. ``likelihood`` also takes ``loadings``
    [row, block], and its gradient [draw, person, block × parameter] is in moves of each row's position by those.
    """
    carries_over: bool = False
    """Whether a session goes on from the state in which the person's last one ended."""

    def preferences(self, events: Sequences, /, *args: Any, **values: Any) -> Sequence[FloatArray | float]:
        """Return one preference [draw, event] for each action. Its chance is in proportion to ``exp(preference)``.

        ``events`` has the log's columns [event], and each parameter comes by name, with its values [draw, event].
        """
        raise NotImplementedError(f"{type(self).__name__} needs the method preferences, or probabilities.")

    def sequences(self, log: Any) -> Sequences:
        """Return what the model needs of ``log``, with the column ``choice``: by default its actions and inputs."""
        inputs = {name: log.table[name].to_numpy() for name in getattr(log, "inputs", ())}
        return Sequences.of(log, **inputs, choice=log.actions)

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        """Return p(choice | the earlier events, the position), indexed [draw, event, choice]."""
        values = np.moveaxis(self.values(positions), 2, 0)[..., sequences.event_person]
        preferences = self.preferences(sequences, **dict(zip(self.names, values, strict=True)))
        each = [np.broadcast_to(preference, values.shape[1:]) for preference in preferences]
        return np.asarray(np.moveaxis(softmax(each, axis=0), 0, 2))

    def likelihood(self, sequences: Sequences) -> Likelihood:
        """Return the likelihood of each person's choices. Prepare here whatever does not depend on the positions."""
        made = np.flatnonzero(sequences["choice"] >= 0)
        shape = len(made), len(sequences)
        by_person = csr_array(
            (np.ones(len(made)), (np.arange(len(made)), sequences.event_person[made])), shape
        )

        def log_likelihood(positions: FloatArray) -> tuple[FloatArray, None]:
            with np.errstate(all="ignore"):
                return np.log(
                    self.probabilities(sequences, positions)[:, made, sequences["choice"][made]]
                ) @ by_person, None

        return log_likelihood

    def final_states(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        """Return what it takes to go on with each session, indexed [session, component].

        ``positions`` are indexed [person, parameter]. A fit keeps these in place of its log, and hands them back as
        ``Sequences.states``. A model with no memory needs none.
        """
        return np.empty((len(sequences.lengths), 0))

    def cost(self, sequences: Sequences) -> FloatArray:
        """Return the work of one likelihood, indexed [person], in units of about a nanosecond.

        Budgets are counted in work and not in time, so that a seed gives one result.
        """
        return 100.0 + 15.0 * sequences.sizes

    def softened(self, softness: float) -> Self:
        """Return a smoother model with the same parameters, for the warm-up to start on. At 0 it is this one.

        Only a model whose choices can be nearly certain needs it: its likelihood has walls that trap chains.
        """
        return self

    @property
    def names(self) -> list[str]:
        """The names of the parameters, in the order of a position."""
        return [parameter.name for parameter in self.parameters]

    @property
    def centre(self) -> FloatArray:
        """The position on which the prior is centred."""
        return np.array([parameter.score(parameter.typical) for parameter in self.parameters])

    def values(self, positions: FloatArray) -> FloatArray:
        """Return the parameters' values at ``positions`` [..., parameter]."""
        values = np.empty(positions.shape)
        weights = sum(isinstance(parameter, Weight) for parameter in self.parameters)
        if weights:
            values[..., :weights] = gammas = self.parameters[0].value(positions[..., :weights])
            values[..., :weights] /= gammas.sum(axis=-1, keepdims=True)
        for column in range(weights, len(self.parameters)):
            values[..., column] = self.parameters[column].value(positions[..., column])
        return values

    def unconstrained(self, values: FloatArray) -> FloatArray:
        """Undo ``values``. A value on one of its bounds is taken to lie just inside it."""
        inside = values + 1e-12 * (self.values(self.centre) - values)
        return np.stack([each.score(inside[..., at]) for at, each in enumerate(self.parameters)], axis=-1)
