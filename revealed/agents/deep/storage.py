"""Policy files: a network's weights and the task it was trained for. Reading one runs no code from it."""

import tempfile
import warnings
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import torch


def load_or_train(
    network: torch.nn.Module,
    train: Callable[[], None],
    policy: str | PathLike[str] | None,
    trained_for: Mapping[str, Any],
) -> None:
    """Give ``network`` the weights in the file ``policy``. If there is none, ``train`` it and save it there."""
    if policy is None:
        return train()
    path = Path(policy)
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            staging = tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent)
        except OSError as error:
            raise ValueError(f"Cannot save a policy at {path}: {error.strerror}.") from error
        with staging as folder:
            train()
            partial = Path(folder, "policy")
            torch.save({"trained_for": dict(trained_for), "weights": network.state_dict()}, partial)
            if not path.exists():  # another process may have been quicker, and may be using its file
                partial.replace(path)
    return _load(network, path, trained_for)


def _load(network: torch.nn.Module, path: Path, wanted: Mapping[str, Any]) -> None:
    advice = "Name a file that does not exist yet, to train a new policy."
    unreadable = f"{path} is not a policy that revealed saved, or is damaged. {advice}"
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = torch.load(path, map_location="cpu", weights_only=True)
        trained_for, weights = dict(saved["trained_for"]), saved["weights"]
    except PermissionError:
        raise
    except Exception as error:  # torch raises many types on foreign bytes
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
