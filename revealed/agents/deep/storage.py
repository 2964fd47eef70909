"""Policy files: a network's weights and the task it was trained for. Reading one runs no code from it."""

import warnings
from pathlib import Path
from typing import Any

import torch

from revealed.core.caches import is_writable
from revealed.core.checks import raise_if_of_the_disk
from revealed.core.staging import staging

SAFE_TORCH = "2.10"
"""Before this version a crafted file could run code despite ``weights_only``."""


def check_place(path: Path) -> None:
    """Refuse, before any training, a file that cannot be read safely or else be written."""
    if torch.__version__ < SAFE_TORCH:  # an upgrade of revealed alone leaves an extra's packages as they were
        raise ImportError(
            f"Policy files are safe only with torch {SAFE_TORCH} or later, and this is {torch.__version__}. "
            'In your clone of revealed, run: pip install ".[deep]"'
        )
    if not (path.exists() or is_writable(path.parent)):
        raise ValueError(f"Cannot save a policy at {path}: it is not in a writable folder.")


def save_policy(network: torch.nn.Module, path: Path, trained_for: dict[str, Any]) -> None:
    with staging(path.parent) as staged:
        torch.save({"trained_for": trained_for, "weights": network.state_dict()}, staged / "policy")
        if not path.exists():  # another process may have been quicker, and may be using its file
            (staged / "policy").replace(path)


def load_policy(network: torch.nn.Module, path: Path, wanted: dict[str, Any]) -> None:
    """Give ``network`` the weights in ``path``, if they were trained for the task that is ``wanted``."""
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
