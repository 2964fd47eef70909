"""What a log calls its actions and observations. Every table and figure uses these codes, and no numbers of ours."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from revealed.agents.belief.learner import Rules
from revealed.logs.events import KEYS, BeliefLog
from revealed.logs.outline import ReaderState
from revealed.logs.symbols import Coding


class Codes(NamedTuple):
    """The codes in the task's order."""

    actions: list[str]
    observations: list[str]

    @classmethod
    def of(cls, reader_state: ReaderState | None, rules: Rules) -> Self:
        """A log that was never read, such as a simulated one, has the task's numbers."""
        acting, observing = (
            reader_state.codings if reader_state else (Coding("action"), Coding("observation"))
        )
        amounts = rules.task is None and len(observing.numbers) != 2
        observations = ["low pay", "high pay"] if amounts else observing.labels(rules.observations)
        return cls(
            acting.labels(rules.actions), observations if rules.observations > 1 or rules.task else ["none"]
        )

    def places(self, axes: Sequence[Any], shape: Sequence[int]) -> Iterator[tuple[str, ...]]:
        """Label each entry of an array, in order: by an axis's own labels or the log's codes, or else by numbers."""
        codes = {"action": self.actions, "observation": self.observations}
        named = (axis if isinstance(axis, tuple) else codes.get(axis) for axis in axes)
        return product(*(own or map(str, range(size)) for own, size in zip(named, shape, strict=True)))

    def by_trial(self, log: BeliefLog, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """Put the keys of ``log`` and its ``action``, which is empty on a missed trial, before ``columns`` [event]."""
        numbers = pd.to_numeric(pd.Series(self.actions), errors="coerce", dtype_backend="numpy_nullable")
        codes = numbers.array if numbers.notna().all() else pd.Categorical(self.actions, self.actions)
        keys = log.table[list(KEYS)].assign(action=codes.take(log.actions, allow_fill=True))
        held = {f"held_{name}" if name in keys else name: column for name, column in columns.items()}
        return pd.concat([keys, pd.DataFrame(held, keys.index, copy=False)], axis=1)
