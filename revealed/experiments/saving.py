"""Opening a saved fit of any task (docs/files.md, "Saved fits")."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

from revealed.irl.archive import Archive, damaged

TASKS = ("shopping", "belief", "planning")
RESTORERS = {task: f"revealed.experiments.{task}.saving:restore" for task in TASKS}
RESTORERS["model"] = f"{__name__}:_restore_posterior"


def load_fit(
    folder: str | PathLike[str],
    *,
    model: Any = None,
    features: Mapping[str, Callable[..., Any]] | None = None,
) -> Any:
    """Open a saved fit, to predict, simulate and plot as with the original. It holds no copy of its log.

    Args:
        folder: The output folder of ``revealed fit``, the folder given to ``fit.save``, or the file ``fit.npz``.
        model: The model, if it is your own. A file holds no code, and opening one imports none.
        features: Your own page features, if a browsing fit has any.
    """
    return restore_fit(Archive.read(folder), folder, model=model, features=features)


def restore_fit(archive: Archive, place: str | PathLike[str], **given: Any) -> Any:
    """Make the fit that ``archive``, read from ``place``, holds. ``given`` is the user's own code."""
    if archive.task not in RESTORERS:
        raise ValueError(
            f"{place} holds a fit of the task {archive.task!r:.40}, which this release does not know."
        )
    restore = pkgutil.resolve_name(RESTORERS[archive.task])
    given = {name: value for name, value in given.items() if value is not None}
    if unwanted := given.keys() - inspect.signature(restore).parameters.keys():
        raise ValueError(f"{place} holds a {archive.task} fit, which takes no {unwanted.pop()}.")
    try:
        return restore(archive.content, **given)
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise damaged(place, error) from error


def _restore_posterior(content: Mapping[str, Any], model: Any = None) -> Any:
    from revealed.agents.model import Model, changed_parameter
    from revealed.irl.inference import Posterior

    if not isinstance(model, Model):
        raise ValueError(
            "This is a result of fit_model. Open it in Python, as load_fit(folder, model=YourModel())."
        )
    posterior = Posterior.restore(model, content)
    # Release 0.2.0 stored only the parameters' names.
    if "declared" in content and (change := changed_parameter(model.parameters, content["declared"])):
        raise ValueError(
            f"This is not the model that was fitted: {change}. Give that one, or fit the log again."
        )
    return posterior
