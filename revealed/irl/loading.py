"""Opening a saved fit of any task (docs/files.md, "Saved fits")."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

from revealed.agents.model import Model, changed_parameter, model_name
from revealed.core.plugins import is_plugin, load_plugin
from revealed.core.registry import ANY_MODEL, BUILT_IN, find_task, installed_tasks
from revealed.irl.archive import DAMAGE, Archive, damaged


def load_fit(
    folder: str | PathLike[str],
    *,
    model: Any = None,
    features: Mapping[str, Callable[..., Any]] | None = None,
    task: Any = None,
) -> Any:
    """Open a saved fit, to predict, simulate and plot as with the original. It holds no copy of its log.

    Args:
        folder: The output folder of ``revealed fit``, the folder given to ``fit.save``, or the file ``fit.npz``.
        model: The model, if it is your own. A file holds no code, and opening one imports none.
        features: Your own page features, if a browsing fit has any.
        task: The task, if it is your own and no installed package lists it.
    """
    archive, asked = Archive.read(folder), []
    if task is None and archive.task not in (*BUILT_IN, ANY_MODEL, *installed_tasks()):
        raise ValueError(
            f"{folder} holds a fit of the task {archive.task!r:.40}, which this release does not know. If it is "
            "your own, give it with --task or task=."
        )
    task = find_task(task or archive.task)
    if task.name != archive.task:
        raise ValueError(f"{folder} holds a fit of the task {archive.task!r:.40}, and not of {task.name}.")

    def own_code(name: str, parameters: Sequence[Mapping[str, Any]] | None = None) -> Any:
        if parameters is None:
            return _own_feature(name, features or {})
        asked.append(name)
        known = {model_name(each): each for each in task.models}
        return _own_model(name, known.get(name) if model is None else model, parameters)

    for module in ("revealed.logs.reading", task.fit_module):  # they define the classes that a file may name
        importlib.import_module(module)
    try:
        fit = archive.decoded(own_code)
        if archive.format == 1:
            fit = importlib.import_module("revealed.irl.format_1").MIGRATIONS[task.name](fit, own_code)
        fit.origin.task = task
        fit.check_code()
    except DAMAGE as error:
        raise damaged(folder, error) from error
    if model is not None and not asked and model != fit.name:
        raise ValueError(
            f"{folder} holds a fit of the built-in model {fit.name}, so it takes no other model."
        )
    return fit


def _own_feature(name: str, features: Mapping[str, Any]) -> Any:
    if name not in features:
        raise ValueError(
            f"This fit has your own feature {name!r}, which a file cannot hold. "
            "Pass it again: load_fit(folder, features=...)."
        )
    return features[name]


def _own_model(name: str, model: Any, parameters: Sequence[Mapping[str, Any]]) -> Any:
    """Return ``model`` as an object. A ``Model`` must declare the ``parameters`` with which it was fitted."""
    if model is None:
        raise ValueError(
            f"This is a fit of your own model{name and f', {name}'}. Give it again, with --model or model=."
        )
    found = load_plugin(model) if is_plugin(model) else model() if isinstance(model, type) else model
    # The class may have moved to another module since it was fitted.
    if name.lower() not in ("", model_name(found).lower(), str(model).rpartition(":")[2].lower()):
        raise ValueError(
            f"This is a fit of {name}, and {model!r:.60} is not that model: it is another class."
        )
    if isinstance(found, Model) and (change := changed_parameter(found.parameters, parameters)):
        raise ValueError(
            f"This is not the model that was fitted: {change}. Give that one, or fit the log again."
        )
    return found
