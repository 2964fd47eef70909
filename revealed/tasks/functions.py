"""A task's verbs as plain functions, such as ``fit_shopping``, with their options spelled out.

Type checkers read the keywords from the settings class, and ``help()`` from the signature that ``takes`` makes.
"""

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar

from revealed.core.options import NoOptions, takes

Options = ParamSpec("Options")
Result = TypeVar("Result", covariant=True)

_ARGUMENTS = {
    "log": "A log, a DataFrame, a path or a list of paths.",
    "cohort": "The simulated people.",
    "fit": "What the task's ``fit`` or ``load_fit`` returned.",
    "test": "The new log, a DataFrame or files.",
}


class Fitting(Protocol[Options, Result]):
    def __call__(self, log: Any, *args: Options.args, **options: Options.kwargs) -> Result: ...


class Scoring(Protocol[Options, Result]):
    def __call__(self, cohort: Any, fit: Any, *args: Options.args, **options: Options.kwargs) -> Result: ...


def as_function(
    verb: Callable[..., Result], settings: Callable[Options, Any], about: str = ""
) -> Callable[Options, Result]:
    """Return the method ``verb`` of a task as the function ``VERB_TASK``. ``about`` adds to its docstring."""

    def function(*arguments: Any, **options: Any) -> Any:
        return verb(*arguments, **options)

    task = verb.__self__  # type: ignore[attr-defined]
    function.__name__ = function.__qualname__ = f"{verb.__name__}_{task.name}"
    function.__module__, function.__doc__ = task.__module__, f"{verb.__doc__}\n\n{about}".strip()
    vars(function)["__wrapped__"] = verb
    return takes(settings, **_ARGUMENTS)(function)


def as_fitting(
    verb: Callable[..., Result], settings: Callable[Options, Any], about: str = ""
) -> Fitting[Options, Result]:
    """The same for ``fit``, which takes the log first."""
    return as_function(verb, settings, about)


def as_scoring(
    verb: Callable[..., Result], settings: Callable[Options, Any], about: str = ""
) -> Scoring[Options, Result]:
    """The same for ``score``, which takes the cohort and the fit first."""
    return as_function(verb, settings, about)


def as_predicting(verb: Callable[Options, Result]) -> Callable[Options, Result]:
    """The same for ``predict``, which has no options."""
    return as_function(verb, NoOptions)  # type: ignore[arg-type]
