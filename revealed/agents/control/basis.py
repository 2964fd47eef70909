"""Small networks whose last hidden layer is a basis for values (docs/control.md, "Successor features").

Each also clones the behaviour. Several are trained side by side, as one batch of matrix products.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import log_softmax

from revealed.agents.extras import require
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.storable import storable
from revealed.core.threads import pieces

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "deep")

HIDDEN = (64, 64, 64)
LEARNING_RATE, PRIOR_ROWS = 1e-2, 1_500
"""The weight decay is that of a prior worth so many rows, and so fades as the data grow."""
RAMPS, MOST_LEVELS = 8, 128
"""A column is cut at so many quantiles. One of so few whole numbers may be a code, and is cut at each of them."""
_ROWS_AT_ONCE = 2048
"""So many fit in the processor's cache."""


@storable()
@dataclass(frozen=True, eq=False)
class Encoder:
    """Standardises a state, and adds ramps that rise from −1 to 1 between two knots (Gorishniy and others, 2022)."""

    mean: FloatArray
    scale: FloatArray
    columns: IntArray
    """Of each ramp."""
    knots: Singles
    """Where each starts and ends, in standard units, indexed [side, ramp]."""

    @classmethod
    def of(cls, states: FloatArray) -> Self:
        mean, scale = states.mean(axis=0, dtype=float), states.std(axis=0, dtype=float)
        scale[np.ptp(states, axis=0) == 0] = np.inf
        ramps: list[tuple[float, float, float]] = []
        for at, column in enumerate(states.T):
            if len(knots := np.unique(column)) > MOST_LEVELS or (knots % 1).any():
                knots = np.unique(np.quantile(column, np.linspace(0, 1, RAMPS + 1), method="nearest"))
            if len(knots := np.unique(np.float32((knots - mean[at]) / scale[at]))) > 2:
                ramps += [(at, *ends) for ends in pairwise(knots)]
        table = np.reshape(ramps, (-1, 3)).T
        return cls(mean, scale, table[0].astype(int), table[1:].astype(np.float32))

    def __call__(self, states: FloatArray) -> "torch.Tensor":
        standard = torch.tensor((states - self.mean) / self.scale).float()
        starts, ends = torch.tensor(self.knots)
        ramps = standard[..., self.columns].sub_((starts + ends) / 2).mul_(2 / (ends - starts)).clamp_(-1, 1)
        return torch.cat([standard, ramps], dim=-1)

    def __len__(self) -> int:
        return len(self.mean) + len(self.columns)


@storable()
@dataclass(frozen=True, eq=False)
class Basis:
    """One trained network. ``layers`` are its weights and biases in turn, and end with those of the clone."""

    encoder: Encoder
    layers: Sequence[Singles]

    def __call__(self, states: FloatArray) -> FloatArray:
        """Return the basis [row, function] at ``states`` [row, component]. Its last function is the constant 1."""
        basis = np.ones((len(states), len(self.layers[-2]) + 1))
        layers = [torch.tensor(layer) for layer in self.layers[:-2]]
        for rows in pieces(len(states), _ROWS_AT_ONCE):
            basis[rows, :-1] = _hidden(self.encoder(states[rows]), layers).numpy()
        return basis

    def clone(self, basis: FloatArray) -> FloatArray:
        """Return the cloned policy's log chances [row, action]."""
        return np.asarray(log_softmax(basis @ np.vstack(self.layers[-2:]), axis=1))


class Networks:
    """Networks in training. For each action, each has a logit and ``targets`` further outputs."""

    def __init__(
        self, encoder: Encoder, count: int, actions: int, targets: int, rows: int, rng: np.random.Generator
    ) -> None:
        self.encoder, self.actions = encoder, actions
        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        sizes, self.layers = [len(encoder), *HIDDEN, actions * (1 + targets)], []
        gains, offsets = [*[1.5] * len(HIDDEN), 0.1], [1.0, *[0.1] * len(HIDDEN)]
        for inputs, outputs, gain, offset in zip(sizes, sizes[1:], gains, offsets, strict=False):
            for height, size in (inputs, gain / inputs**0.5), (1, offset):
                self.layers.append(
                    self._tensor(rng.normal(0, size, (count, height, outputs))).requires_grad_()
                )
        self.optimiser = torch.optim.AdamW(
            self.layers, betas=(0.9, 0.99), weight_decay=PRIOR_ROWS / (PRIOR_ROWS + rows), fused=True
        )

    def basis(self, member: int) -> Basis:
        """Return one network as it stands."""
        *hidden, weights, biases = (layer[member].numpy(force=True).copy() for layer in self.layers)
        return Basis(self.encoder, (*hidden, weights[:, : self.actions], biases[:, : self.actions]))

    def train(
        self, states: FloatArray, actions: IntArray, targets: FloatArray, rates: FloatArray, batch: int
    ) -> None:
        """Take a step at each share of the learning rate in ``rates``. Arrays are indexed [network, row, ...].

        The rows must be shuffled. The loss is the clone's cross-entropy, plus the squared error of the
        standardised targets of the action taken.
        """
        taken = torch.as_tensor(actions, device=self.device)
        spread = targets.std(axis=1, keepdims=True) + 1e-3 * np.abs(targets).mean(axis=1, keepdims=True)
        wanted = self._tensor((targets - targets.mean(axis=1, keepdims=True)) / (spread + 1e-30))
        with torch.enable_grad():
            for step, rate in enumerate(rates):
                rows = slice(first := step * batch % (len(taken[0]) - batch + 1), first + batch)
                inputs = self.encoder(states[:, rows]).to(self.device)
                outputs = _hidden(inputs, self.layers[:-2]) @ self.layers[-2] + self.layers[-1]
                logits, values = outputs.flatten(0, 1).tensor_split([self.actions], dim=1)
                chosen = taken[:, rows].flatten()
                values = values.view(len(chosen), self.actions, -1).take_along_dim(
                    chosen[:, None, None], dim=1
                )
                loss = torch.nn.functional.cross_entropy(logits, chosen)
                loss = loss + torch.nn.functional.mse_loss(values[:, 0], wanted[:, rows].flatten(0, 1))
                self.optimiser.param_groups[0]["lr"] = LEARNING_RATE * float(rate)
                self.optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                self.optimiser.step()

    def _tensor(self, array: Any) -> "torch.Tensor":
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


def _hidden(inputs: "torch.Tensor", layers: Sequence["torch.Tensor"]) -> "torch.Tensor":
    """The last layer is normalised, which bounds the basis in unusual states, and so keeps least squares stable."""
    for weights, biases in zip(layers[::2], layers[1::2], strict=True):
        inputs = torch.nn.functional.silu(inputs @ weights + biases)
    return torch.nn.functional.rms_norm(inputs, inputs.shape[-1:], eps=0.1)
