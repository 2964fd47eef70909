"""Policy files: a network's weights and the task it was trained for. Reading one runs no code from it."""

import warnings
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from revealed.core.caches import is_writable
from revealed.core.checks import raise_if_of_the_disk
from revealed.core.staging import staging

SAFE_TORCH = "2.10"
"""Before this version a crafted file could run code despite ``weights_only``."""


def load_or_train(
    network: torch.nn.Module,
    train: Callable[[], None],
    policy: str | PathLike[str] | None,
    trained_for: Mapping[str, Any],
) -> None:
    """Give ``network`` the weights in the file ``policy``. If there is none, ``train`` it and save it there."""
    if policy is None:
        return train()
    if torch.__version__ < SAFE_TORCH:  # an upgrade of revealed alone leaves an extra's packages as they were
        raise ImportError(
            f"Policy files are safe only with torch {SAFE_TORCH} or later, and this is {torch.__version__}. "
            'In your clone of revealed, run: pip install ".[deep]"'
        )
    path = Path(policy)
    if not path.exists():
        if not is_writable(path.parent):
            raise ValueError(f"Cannot save a policy at {path}: it is not in a writable folder.")
        train()
        with staging(path.parent) as staged:
            torch.save({"trained_for": dict(trained_for), "weights": network.state_dict()}, staged / "policy")
            if not path.exists():  # another process may have been quicker, and may be using its file
                (staged / "policy").replace(path)
    return _load(network, path, trained_for)


def _load(network: torch.nn.Module, path: Path, wanted: Mapping[str, Any]) -> None:
    advice = "Name a file that does not exist yet, to train a new policy."
    unreadable = f"{path} is not a policy that revealed saved, or is damaged. {advice}"
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = torch.load(path, map_location="cpu", weights_only=True)
        trained_for, weights = dict(saved["trained_for"]), saved["weights"]
    except Exception as error:  # torch raises many types on foreign bytes
        raise_if_of_the_disk(error)
        raise ValueError(unreadable) from error
    for name, value in wanted.items():
        if (found := trained_for.get(name)) != value:
            raise ValueError(
                f"{path} was trained for another task: it has {name} {found!r:.80}, not {value!r:.80}. {advice}"
            )
    try:
        network.load_state_dict(weights)
    except (RuntimeError, TypeError) as error:
        raise ValueError(unreadable) from error
