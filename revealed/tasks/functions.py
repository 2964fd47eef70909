"""A task's verbs as plain functions, such as ``fit_shopping``, with their options spelled out.

Type checkers read the keywords from the settings class, and ``help()`` from the signature that ``takes`` makes.
"""

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol

from revealed.core.options import takes

Options = ParamSpec("Options")

_ARGUMENTS = {
    "log": "A log, a DataFrame, a path or a list of paths.",
    "cohort": "The simulated people.",
    "fit": "What the task's ``fit`` or ``load_fit`` returned.",
    "test": "The new log, a DataFrame or files.",
}


class Fitting(Protocol[Options]):
    def __call__(self, log: Any, *args: Options.args, **options: Options.kwargs) -> Any: ...


class Scoring(Protocol[Options]):
    def __call__(self, cohort: Any, fit: Any, *args: Options.args, **options: Options.kwargs) -> Any: ...


def as_function(verb: Any, settings: Callable[Options, Any], about: str = "") -> Callable[Options, Any]:
    """Return the method ``verb`` of a task as the function ``VERB_TASK``. ``about`` adds to its docstring."""

    def function(*arguments: Any, **options: Any) -> Any:
        return verb(*arguments, **options)

    task = verb.__self__
    function.__name__ = function.__qualname__ = f"{verb.__name__}_{task.name}"
    function.__module__, function.__doc__ = task.__module__, f"{verb.__doc__}\n\n{about}".strip()
    vars(function)["__wrapped__"] = verb
    return takes(settings, **_ARGUMENTS)(function)


def as_fitting(verb: Any, settings: Callable[Options, Any], about: str = "") -> Fitting[Options]:
    """The same for ``fit``, which takes the log first."""
    return as_function(verb, settings, about)


def as_scoring(verb: Any, settings: Callable[Options, Any], about: str = "") -> Scoring[Options]:
    """The same for ``score``, which takes the cohort and the fit first."""
    return as_function(verb, settings, about)
